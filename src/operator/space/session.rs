//! One Space's session with NATS: connect, find the bucket, take a snapshot, follow it, and start again on any doubt.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::bucket::{self, Handle};
use super::holder;
use super::tail::Tail;
use crate::api::v1alpha1::{BucketSpec, ProviderMode, Space, WatchMode};
use crate::api::{EventReason, ObjectName, Problem, Reason, annotation};
use crate::contract::Revision;
use crate::lifecycle::BucketId;
use crate::operator::Operator;
use crate::operator::world::{LinkId, Reach, Seen, View, World};
use crate::runtime::{Identity, Login, nats_problem, retry_delays};
use crate::store::{self, Bucket, BucketInfo, Connection, Entry, FeedEvent};

/// How often the bucket's identity, configuration and last revision are read back.
const INSPECT_EVERY: Duration = Duration::from_secs(5);
/// How long a snapshot waits for a revision that the leader has named. It never comes if it was purged.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(2);
/// A bucket that was followed for this long is retried at once, and not with the delay that earlier failures built up.
const SETTLED_AFTER: Duration = Duration::from_secs(10);

/// What a session is built on. A change starts a new one.
#[derive(Clone, PartialEq)]
pub(in crate::operator) struct Settings {
    pub(super) uid: Option<String>,
    pub(super) login: Result<Login, Problem>,
    bucket: BucketSpec,
    watch: WatchMode,
    reconcile_at: Option<String>,
}

impl Settings {
    pub(super) fn new(space: &Space, login: Result<Login, Problem>) -> Self {
        let reconcile_at = space.annotations().get(annotation::RECONCILE_AT).cloned();
        Self { uid: space.uid(), login, bucket: space.spec.bucket.clone(), watch: space.spec.watch, reconcile_at }
    }
}

pub(super) async fn run(operator: Arc<Operator>, id: LinkId, settings: Settings, rehearsal_wanted: Arc<Notify>) {
    let session = Session { operator, id, settings, connections: tokio::sync::Mutex::default() };
    let rehearsal = async {
        rehearsal_wanted.notified().await;
        session.keep_following(ProviderMode::Local).await;
    };
    tokio::join!(session.keep_following(ProviderMode::Live), rehearsal);
}

struct Session {
    operator: Arc<Operator>,
    id: LinkId,
    settings: Settings,
    /// For specs, and for statuses.
    connections: tokio::sync::Mutex<Option<[Connection; 2]>>,
}

enum Failure {
    Problem(Problem),
    HeldBy(ObjectName),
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
    handle: Arc<Handle>,
    tail: Tail,
    read_to: Revision,
}

impl Session {
    async fn keep_following(&self, mode: ProviderMode) {
        let (mut cause, mut delays) = ("start", retry_delays());
        loop {
            let began = Instant::now();
            let reach = match self.open(mode).await {
                Ok(following) => {
                    self.operator.metrics.resyncs.with_label_values(&[cause]).inc();
                    // The old view serves until the next snapshot is whole.
                    let Ok(why) = timeout(self.operator.options.resync_interval, self.follow(mode, following)).await
                    else {
                        cause = "periodic";
                        continue;
                    };
                    warn!(space = %self.id.space, "lost track of the bucket: {why}");
                    cause = "interrupted";
                    if began.elapsed() > SETTLED_AFTER {
                        delays = retry_delays();
                    }
                    Reach::Opening
                }
                Err(failure) => down(failure),
            };
            self.operator.world.lock().set_reach(&self.id, mode, reach);
            sleep(delays.next().unwrap_or(SETTLED_AFTER)).await;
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
        let space = self.operator.world.lock().link(&self.id.space).map(|link| link.space.clone());
        space.ok_or_else(|| Problem::new(Reason::SpaceNotFound, "the Space is no longer served"))
    }

    fn may_alter(&self, space: &Space) -> bool {
        !space.spec.suspend && self.operator.context.fence.is_open()
    }

    async fn open(&self, mode: ProviderMode) -> Result<Following, Failure> {
        let connections = self.connect().await?;
        let space = self.space()?;
        let name = space.bucket_name(mode)?;
        let [bucket, status_bucket] = connections.map(|connection| Bucket::new(connection, name.clone()));
        let info = match bucket.info().await? {
            Some(info) => info,
            None => self.create(&bucket, &space).await?,
        };
        let id = bucket::identity(name.as_str(), &info.created);
        self.check_sole_user(&self.operator.world.lock(), &space, &id, &info)?;

        let inspection = bucket::inspect(&bucket, &info, &space, &self.operator.cluster, self.may_alter(&space)).await;
        let mut tail = Tail::open(&bucket, self.settings.watch).await?;
        let handle = Handle { id, bucket, status_bucket, inspection: Mutex::new(inspection) };
        let mut view = View::new(Arc::new(handle));
        let take = |entry: &Entry| {
            let seen = Seen::of(entry);
            view.advance(&entry.key, self.operator.world.lock().trimmed(&self.id.space, &entry.key, seen));
        };
        let read_to = snapshot(&mut tail, &info, take).await?;

        let handle = view.handle.clone();
        let mut world = self.operator.world.lock();
        self.check_sole_user(&world, &space, &handle.id, &info)?;
        info!(space = %self.id.space, bucket = &*handle.id.0, revision = read_to.get(), "following");
        world.set_reach(&self.id, mode, Reach::Open(view));
        Ok(Following { handle, tail, read_to })
    }

    async fn create(&self, bucket: &Bucket, space: &Space) -> Result<BucketInfo, Failure> {
        let missing = |why: &str| {
            Err(Problem::new(Reason::BucketNotFound, format!("the bucket {} does not exist, {why}", bucket.name()))
                .into())
        };
        {
            let world = self.operator.world.lock();
            if let Some(holder) = holder::of_lost_bucket(&world, space) {
                return Err(Failure::HeldBy(holder));
            }
            if space.metadata.deletion_timestamp.is_some() && world.records_of(&self.id.space).next().is_none() {
                return missing("and the Space is being deleted");
            }
        }
        if !space.spec.bucket.create {
            return missing("and bucket.create is false: make it, or set that to true");
        }
        if !self.may_alter(space) {
            return missing("and the Space is suspended");
        }
        let info = bucket::create(bucket, space, &self.operator.cluster).await?;
        let (events, message) = (&self.operator.context.events, format!("made the bucket {}", bucket.name()));
        events.publish(kube::Resource::object_ref(space, &()), EventReason::BucketCreated, &message);
        Ok(info)
    }

    fn check_sole_user(&self, world: &World, space: &Space, id: &BucketId, info: &BucketInfo) -> Result<(), Failure> {
        let holder = holder::of_bucket(world, space, id, info, &self.operator.cluster);
        holder.map_or(Ok(()), |holder| Err(Failure::HeldBy(holder)))
    }

    /// Keeps the view current, and returns why it no longer can. Reading and inspecting run side by side, so that on
    /// a slow link neither cuts the other short.
    async fn follow(&self, mode: ProviderMode, Following { handle, mut tail, read_to }: Following) -> String {
        let read_to = Mutex::new(read_to);
        let reading = async {
            loop {
                match tail.next().await {
                    Ok(FeedEvent::Entry(entry)) => {
                        *read_to.lock() = entry.revision;
                        let seen = Seen::of(&entry);
                        self.operator.world.lock().feed(&self.id, mode, &handle.id, &entry.key, seen);
                    }
                    Ok(FeedEvent::CaughtUp) => {}
                    Err(error) => return error.to_string(),
                }
            }
        };
        let inspecting = async {
            loop {
                sleep(INSPECT_EVERY).await;
                let read_to = *read_to.lock();
                if let Err(problem) = self.inspect(&handle, read_to).await {
                    return problem.message;
                }
            }
        };
        tokio::select! {
            why = reading => why,
            why = inspecting => why,
        }
    }

    async fn inspect(&self, handle: &Handle, read_to: Revision) -> Result<(), Problem> {
        let (space, bucket) = (self.space()?, &handle.bucket);
        let doubt = |why| Problem::new(Reason::NatsUnavailable, why);
        let info = bucket.info().await.map_err(|error| nats_problem(&error))?.ok_or_else(|| doubt("it was deleted"))?;
        if bucket::identity(bucket.name().as_str(), &info.created) != handle.id {
            return Err(doubt("it was replaced"));
        }
        if info.last_sequence < read_to {
            return Err(doubt("it has lost writes"));
        }
        if self.check_sole_user(&self.operator.world.lock(), &space, &handle.id, &info).is_err() {
            return Err(doubt("another Space serves it"));
        }
        let inspection = bucket::inspect(bucket, &info, &space, &self.operator.cluster, self.may_alter(&space)).await;
        if std::mem::replace(&mut *handle.inspection.lock(), inspection.clone()) != inspection {
            self.operator.queues.spaces.push(self.id.space.clone());
        }
        Ok(())
    }
}

fn down(failure: Failure) -> Reach {
    let (problem, held_by) = match failure {
        Failure::Problem(problem) => (problem, None),
        Failure::HeldBy(holder) => {
            let message = format!("the Space {holder} serves this bucket already: use that Space, or another bucket");
            (Problem::new(Reason::BucketInUse, message), Some(holder))
        }
    };
    Reach::Down { problem, held_by, since: Instant::now() }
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
