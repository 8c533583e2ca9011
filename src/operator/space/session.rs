//! One Space's session with NATS: connect, find the bucket, take a snapshot, follow it, and start again on any doubt.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::listener::Listener;
use super::{bucket, holder};
use crate::api::v1alpha1::{BucketSpec, ProviderMode, Space, WatchMode};
use crate::api::{EventReason, ObjectName, Problem, Reason, annotation};
use crate::contract::Revision;
use crate::index::{BucketReport, BucketState, BucketView, Index, KeyEntry, SessionId, Wake};
use crate::lifecycle::BucketId;
use crate::operator::connections::{OpenBucket, SpaceConnection};
use crate::operator::enrollment;
use crate::operator::shared::Operator;
use crate::runtime::{Backoff, Identity, Login, contain_panic, nats_problem};
use crate::store::{self, Bucket, BucketInfo, Connection, Entry, FeedEvent, Tail};
use crate::trust::{Issuer, Signer, signature};

/// How often the bucket's identity, configuration and last revision are read back.
const INSPECT_EVERY: Duration = Duration::from_secs(5);
/// How long a snapshot waits for a revision that the leader has named. It never comes if it was purged.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(2);
/// A bucket that was followed for this long is retried at once, and not with the delay that earlier failures built up.
const SETTLED_AFTER: Duration = Duration::from_secs(10);

/// What a session is built on. A change starts a new one.
#[derive(Clone, PartialEq)]
pub(super) struct Settings {
    uid: Option<String>,
    login: Result<Login, Problem>,
    bucket: BucketSpec,
    watch: WatchMode,
    reconcile_at: Option<String>,
    signs: bool,
    pub(super) signer: Option<Arc<Signer>>,
    /// `None` unless devices are answered.
    issuer: Option<Result<Option<Issuer>, Problem>>,
}

impl Settings {
    pub(super) fn new(
        space: &Space,
        login: Result<Login, Problem>,
        signer: Option<Arc<Signer>>,
        issuer: Result<Option<Issuer>, Problem>,
    ) -> Self {
        let issuer = space.spec.enrollment.as_ref().map(|_| issuer);
        let reconcile_at = space.annotations().get(annotation::RECONCILE_AT).cloned();
        Self {
            uid: space.uid(),
            login,
            bucket: space.spec.bucket.clone(),
            watch: space.spec.watch,
            reconcile_at,
            signs: space.spec.signing.is_some(),
            signer,
            issuer,
        }
    }

    /// Whether a session with these settings may go on in place of one with `wanted`. It may if a Secret is gone, as
    /// when a namespace is deleted: the cleanup needs the connection that is open. But it must sign if that is wanted.
    pub(super) fn can_serve(&self, wanted: &Self) -> bool {
        let lacks_secret = self.login.is_ok() && wanted.login.is_err();
        self == wanted || (lacks_secret && (&self.uid, self.signs) == (&wanted.uid, wanted.signs))
    }
}

pub(super) struct Session {
    operator: Arc<Operator>,
    id: SessionId,
    settings: Settings,
    shared: Arc<SpaceConnection>,
    /// For specs, and for statuses.
    connections: tokio::sync::Mutex<Option<[Connection; 2]>>,
    presence_denial_reported: Arc<AtomicBool>,
}

/// Why a bucket is not being followed.
enum Failure {
    Problem(Problem),
    HeldBy(ObjectName),
    /// It was open, and its feed or its inspection raised a doubt.
    Interrupted(Problem),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        nats_problem(&error).into()
    }
}

struct Following {
    open: Arc<OpenBucket>,
    tail: Tail,
    read_to: Revision,
}

impl Session {
    pub(super) fn new(
        operator: Arc<Operator>,
        id: SessionId,
        settings: Settings,
        shared: Arc<SpaceConnection>,
    ) -> Self {
        Self {
            operator,
            id,
            settings,
            shared,
            connections: tokio::sync::Mutex::default(),
            presence_denial_reported: Arc::default(),
        }
    }

    pub(super) async fn run(self) {
        let rehearsal = async {
            self.shared.rehearsal_wanted.notified().await;
            self.keep_following(ProviderMode::Local).await;
        };
        // It has a task of its own, so that a flood of requests takes no turn from the feed.
        let _enrollment = self.enrollment_server().map(|server| AbortOnDropHandle::new(tokio::spawn(server.run())));
        tokio::join!(self.keep_following(ProviderMode::Live), rehearsal);
    }

    fn enrollment_server(&self) -> Option<enrollment::Server> {
        let Settings { login: Ok(login), signer: Some(signer), issuer: Some(Ok(issuer)), .. } = self.settings.clone()
        else {
            return None;
        };
        Some(enrollment::Server {
            operator: self.operator.clone(),
            space: self.id.space.clone(),
            login,
            signer,
            issuer,
        })
    }

    async fn keep_following(&self, mode: ProviderMode) {
        let (mut cause, mut backoff) = ("start", Backoff::default());
        loop {
            let began = Instant::now();
            let followed = contain_panic(Box::pin(self.follow_until_failure(mode, cause))).await;
            let Err(failure) = followed.unwrap_or_else(|panic| Err(panic.into()));
            let down = |problem: &Problem, held_by| BucketState::Down {
                problem: problem.clone(),
                held_by,
                since: Instant::now(),
            };
            let (state, problem) = match failure {
                Failure::Problem(problem) => (down(&problem, None), problem),
                Failure::HeldBy(holder) => {
                    let message =
                        format!("the Space {holder} serves this bucket already: use that Space, or another bucket");
                    let problem = Problem::new(Reason::BucketInUse, message);
                    (down(&problem, Some(holder)), problem)
                }
                Failure::Interrupted(why) => {
                    warn!(space = %self.id.space, "lost track of the bucket: {why}");
                    cause = "interrupted";
                    if began.elapsed() > SETTLED_AFTER {
                        backoff = Backoff::default();
                    }
                    (BucketState::Opening, why)
                }
            };
            self.operator.update(|index| index.set_bucket_state(&self.id, mode, state));
            timeout(backoff.delay_after(&problem), self.shared.retry.notified()).await.ok();
        }
    }

    /// Takes a snapshot, and then follows the bucket and listens for its workers' pings.
    async fn follow_until_failure(&self, mode: ProviderMode, cause: &str) -> Result<Infallible, Failure> {
        let following = self.open(mode, None).await?;
        let listener = Listener {
            operator: self.operator.clone(),
            session: self.id.clone(),
            mode,
            login: self.settings.login.clone()?,
            bucket: following.open.bucket.clone(),
            denial_reported: self.presence_denial_reported.clone(),
        };
        // It has a task of its own, so that a flood of pings takes no turn from the feed.
        let listener = AbortOnDropHandle::new(tokio::spawn(contain_panic(listener.run())));
        tokio::select! {
            failure = self.follow_and_resync(mode, following, cause) => failure,
            Ok(Err(panic)) = listener => Err(panic.into()),
        }
    }

    /// Takes a new snapshot every `--resync-interval`. The old view serves meanwhile.
    async fn follow_and_resync(
        &self,
        mode: ProviderMode,
        mut following: Following,
        mut cause: &str,
    ) -> Result<Infallible, Failure> {
        loop {
            self.operator.metrics.resyncs.with_label_values(&[cause]).inc();
            if let Ok(why) = timeout(self.operator.options.resync_interval, self.follow(mode, &mut following)).await {
                return Err(Failure::Interrupted(why));
            }
            self.operator.update(|index| index.begin_resync(&self.id.space, mode, &following.open.id));
            (following, cause) = (self.open(mode, Some(following)).await?, "periodic");
        }
    }

    /// A connection that is down is left to reconnect, which may reach servers that the Space does not list, while a
    /// new one is tried, whose failure says why.
    async fn connect(&self) -> Result<[Connection; 2], Problem> {
        let login = self.settings.login.as_ref().map_err(Clone::clone)?;
        let mut connections = self.connections.lock().await;
        if let Some(open) = connections.as_ref().filter(|open| open.iter().all(Connection::is_connected)) {
            return Ok(open.clone());
        }
        let main = login.connect(Identity::Main).await?;
        let status = if login.has_status_identity() { login.connect(Identity::Status).await? } else { main.clone() };
        Ok(connections.insert([main, status]).clone())
    }

    fn space(&self) -> Result<Arc<Space>, Problem> {
        let space = self.operator.read(|index| Some(index.session(&self.id.space)?.space().clone()));
        space.ok_or_else(|| Problem::new(Reason::SpaceNotFound, "the Space is no longer served"))
    }

    fn may_alter(&self, space: &Space) -> bool {
        !space.spec.suspend && self.operator.context.leadership.is_held()
    }

    async fn open(&self, mode: ProviderMode, previous: Option<Following>) -> Result<Following, Failure> {
        let connections = self.connect().await?;
        let space = self.space()?;
        let name = space.bucket_name(mode)?;
        let [bucket, status_bucket] = connections.map(|connection| Bucket::new(connection, name.clone()));
        let info = match bucket.info().await? {
            Some(info) => info,
            None => self.create(&bucket, &space).await?,
        };
        let id = bucket::identity(&bucket, &info);
        self.operator.read(|index| self.check_sole_user(index, &space, &id, &info))?;

        let _reserved =
            self.operator.budgets.snapshots.reserve(usize::try_from(info.bytes).unwrap_or(usize::MAX)).await;
        let mut tail = self.open_tail(&bucket).await?;
        // The last consumer is given up only once there is a new one. At an account's limit a device would take its place.
        let kept =
            previous.filter(|it| it.open.id == id && tail.is_polling() && !it.tail.is_polling()).map(|it| it.tail);
        let report = self.report(&bucket, &info, &space, kept.is_none() && tail.is_polling()).await;
        let mut view = BucketView::new(id.clone(), report);
        let take = |entry: &Entry| {
            let seen = KeyEntry::verified(entry, bucket.name(), self.settings.signer.as_deref());
            self.operator.read(|index| index.add_to_view(&mut view, (&self.id.space, mode), &entry.key, seen));
        };
        let read_to = snapshot(&mut tail, &info, take).await?;

        let open = Arc::new(OpenBucket { id, bucket, status_bucket });
        self.shared.buckets.lock().insert(mode, open.clone());
        self.operator.update_with(|index| match self.check_sole_user(index, &space, &open.id, &info) {
            Ok(()) => (Ok(()), index.set_bucket_state(&self.id, mode, BucketState::Open(view))),
            Err(failure) => (Err(failure), Wake::default()),
        })?;
        info!(space = %self.id.space, bucket = &*open.id.0, revision = read_to.get(), "following");
        Ok(Following { open, tail: kept.unwrap_or(tail), read_to })
    }

    /// Polls if the Space asks for that, or if NATS has no consumer to spare.
    async fn open_tail(&self, bucket: &Bucket) -> Result<Tail, store::Error> {
        if self.settings.watch == WatchMode::Poll {
            return Ok(Tail::poll(bucket));
        }
        match bucket.feed(">").await {
            Err(error) if error.is_consumer_limit() => Ok(Tail::poll(bucket)),
            feed => feed.map(Tail::from),
        }
    }

    async fn report(&self, bucket: &Bucket, info: &BucketInfo, space: &Space, polls: bool) -> BucketReport {
        let report = bucket::inspect(bucket, info, space, &self.operator.cluster, self.may_alter(space)).await;
        let signature = self.settings.signer.as_ref().map_or(0, |_| signature::HEADER_BYTES);
        let max_message = report.max_message.saturating_sub(signature);
        BucketReport { lacks_consumer: polls && self.settings.watch == WatchMode::Consumer, max_message, ..report }
    }

    async fn create(&self, bucket: &Bucket, space: &Space) -> Result<BucketInfo, Failure> {
        let missing = |why: &str| {
            Err(Problem::new(Reason::BucketNotFound, format!("the bucket {} does not exist, {why}", bucket.name()))
                .into())
        };
        if let Some(holder) = self.operator.read(|index| holder::of_lost_bucket(index, space)) {
            return Err(Failure::HeldBy(holder));
        }
        let is_unused = || self.operator.read(|index| index.records_of(&self.id.space).next().is_none());
        if space.metadata.deletion_timestamp.is_some() && is_unused() {
            return missing("and the Space is being deleted");
        }
        if !space.spec.bucket.create {
            return missing("and bucket.create is false: make it, or set that to true");
        }
        if !self.may_alter(space) {
            return missing("and the Space is suspended");
        }
        let info = bucket::create(bucket, space, &self.operator.cluster).await?;
        let message = format!("made the bucket {}", bucket.name());
        self.operator.context.events.publish(space.object_ref(&()), EventReason::BucketCreated, &message);
        Ok(info)
    }

    fn check_sole_user(&self, index: &Index, space: &Space, id: &BucketId, info: &BucketInfo) -> Result<(), Failure> {
        let holder = holder::of_bucket(index, space, id, info, &self.operator.cluster);
        holder.map_or(Ok(()), |holder| Err(Failure::HeldBy(holder)))
    }

    /// Keeps the view current, and returns why it no longer can. Reading and inspecting run side by side, so that on
    /// a slow link neither cuts the other short.
    async fn follow(&self, mode: ProviderMode, Following { open, tail, read_to }: &mut Following) -> Problem {
        let (space, read_to, polls) = (&self.id.space, Mutex::new(*read_to), tail.is_polling());
        let reading = async {
            loop {
                let entry = match tail.next().await {
                    Ok(FeedEvent::Entry(entry)) => entry,
                    Ok(FeedEvent::CaughtUp) => continue,
                    Err(error) => return nats_problem(&error),
                };
                *read_to.lock() = entry.revision;
                // The operator's own writes come back too, and need not be parsed a second time.
                let known = self.operator.read(|index| Some(index.view(space, mode)?.revision(&entry.key)));
                if known < Some(entry.revision) {
                    let seen = KeyEntry::verified(&entry, open.bucket.name(), self.settings.signer.as_deref());
                    self.operator.update(|index| index.key_changed(space, mode, &open.id, &entry.key, seen));
                }
            }
        };
        let inspecting = async {
            loop {
                sleep(INSPECT_EVERY).await;
                let read_to = *read_to.lock();
                match self.inspect(open, read_to, polls).await {
                    Ok(report) => self.operator.update(|index| index.bucket_inspected(space, mode, &open.id, report)),
                    Err(problem) => return problem,
                }
            }
        };
        tokio::select! {
            why = reading => why,
            why = inspecting => why,
        }
    }

    async fn inspect(&self, open: &OpenBucket, read_to: Revision, polls: bool) -> Result<BucketReport, Problem> {
        let (space, bucket) = (self.space()?, &open.bucket);
        let doubt = |why| Problem::new(Reason::NatsUnavailable, why);
        let info = bucket.info().await.map_err(|error| nats_problem(&error))?.ok_or_else(|| doubt("it was deleted"))?;
        if bucket::identity(bucket, &info) != open.id {
            return Err(doubt("it was replaced"));
        }
        if info.last_sequence < read_to {
            return Err(doubt("it has lost writes"));
        }
        if self.operator.read(|index| self.check_sole_user(index, &space, &open.id, &info)).is_err() {
            return Err(doubt("another Space serves it"));
        }
        Ok(self.report(bucket, &info, &space, polls).await)
    }
}

/// Reads up to the revision that the leader named, and returns how far it got. A consumer may be served by a
/// replica that lags, whose own snapshot would take statuses backwards.
async fn snapshot(tail: &mut Tail, info: &BucketInfo, mut take: impl FnMut(&Entry)) -> Result<Revision, store::Error> {
    let is_empty = info.first_sequence > info.last_sequence || info.last_sequence == Revision::NONE;
    let (mut read_to, mut caught_up) = (Revision::NONE, false);
    while !caught_up || (read_to < info.last_sequence && !is_empty) {
        let event = if caught_up { timeout(CATCH_UP_WITHIN, tail.next()).await.ok() } else { Some(tail.next().await) };
        match event.transpose()? {
            Some(FeedEvent::Entry(entry)) => {
                read_to = entry.revision;
                take(&entry);
            }
            Some(FeedEvent::CaughtUp) => caught_up = true,
            None => break,
        }
    }
    Ok(read_to)
}
