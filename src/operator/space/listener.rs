//! Listens for the presence pings of one bucket's workers, and tells the index when their silence counts.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kube::Resource;
use tokio::time::sleep;
use tracing::warn;

use crate::api::v1alpha1::ProviderMode;
use crate::api::{EventReason, Problem};
use crate::contract::presence::Ping;
use crate::index::{Now, SessionId};
use crate::operator::shared::Operator;
use crate::runtime::{Identity, Login, nats_problem};
use crate::store::{self, Bucket, ErrorKind, PingCheck, Pings};

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The server logs each subscription that it denies, so one is tried again only this often.
const RETRY_EVERY: Duration = Duration::from_mins(1);

pub(super) struct Listener {
    pub(super) operator: Arc<Operator>,
    pub(super) session: SessionId,
    pub(super) mode: ProviderMode,
    pub(super) login: Login,
    pub(super) bucket: Bucket,
    /// Shared by a session's listeners, so that a denial is reported once.
    pub(super) denial_reported: Arc<AtomicBool>,
}

impl Listener {
    pub(super) async fn run(self) -> Infallible {
        loop {
            self.operator.update(|index| index.pings_interrupted(&self.session, self.mode));
            let Err(error) = self.listen().await;
            self.report(&error);
            sleep(RETRY_EVERY).await;
        }
    }

    /// Listens on the Space's connection until a ping comes, and from then on on a connection of its own, where a flood
    /// holds up no delivery. So a Space whose workers never ping takes no more of its account's connections.
    async fn listen(&self) -> Result<Infallible, store::Error> {
        let mut shared = Pings::subscribe(self.bucket.clone()).await?;
        self.take(&self.judge_during(shared.check(), shared.next()).await?);
        let subscribing = self.subscribe_apart(shared.check());
        let mut own = tokio::select! {
            biased;
            error = self.judge_during(shared.check(), self.read(&mut shared)) => return error,
            own = subscribing => own,
        };
        drop(shared);
        self.judge_during(own.check(), self.read(&mut own)).await
    }

    /// Returns once the new subscription is in place, and all that was sent before that has reached the old one.
    async fn subscribe_apart(&self, mut shared: PingCheck) -> Pings {
        let own = loop {
            match self.connect_and_subscribe().await {
                Ok(own) => break own,
                Err(problem) => warn!(space = %self.session.space, "pings share the Space's connection: {problem}"),
            }
            sleep(RETRY_EVERY).await;
        };
        if !(own.check().none_missed().await && shared.none_missed().await) {
            self.operator.update(|index| index.pings_interrupted(&self.session, self.mode));
        }
        own
    }

    async fn connect_and_subscribe(&self) -> Result<Pings, Problem> {
        let bucket = Bucket::new(self.login.connect(Identity::Presence).await?, self.bucket.name().clone());
        Pings::subscribe(bucket).await.map_err(|error| nats_problem(&error))
    }

    async fn read(&self, pings: &mut Pings) -> Result<Infallible, store::Error> {
        loop {
            self.take(&pings.next().await?);
        }
    }

    fn take(&self, pings: &[Ping]) {
        self.operator.update(|index| index.pings_received(&self.session, self.mode, pings, Now::from_clocks()));
    }

    /// Judges silence until `reading` ends. That is polled first, so no ping that has arrived is still unread.
    async fn judge_during<T>(&self, mut check: PingCheck, reading: impl Future<Output = T>) -> T {
        let (operator, session, mode) = (&self.operator, &self.session, self.mode);
        let judging = async {
            loop {
                sleep(CHECK_EVERY).await;
                if operator.read(|index| index.expects_pings(&session.space, mode)) {
                    let asked = Instant::now();
                    if check.none_missed().await {
                        operator.update(|index| index.pings_complete(session, mode, asked));
                    } else {
                        operator.update(|index| index.pings_interrupted(session, mode));
                    }
                }
            }
        };
        tokio::select! {
            biased;
            read = reading => read,
            never = judging => never,
        }
    }

    fn report(&self, error: &store::Error) {
        let space = &self.session.space;
        if error.kind() != ErrorKind::PermissionDenied {
            warn!(%space, "cannot listen for presence pings: {error}");
        } else if let Some(reference) = self.operator.read(|index| Some(index.space(space)?.object_ref(&())))
            && !self.denial_reported.swap(true, Ordering::Relaxed)
        {
            let message = format!("{error}, so no Record shows Online: `splitkey grants` prints what the login needs");
            self.operator.context.events.publish(reference, EventReason::PresenceDenied, &message);
        }
    }
}
