//! Runs one [`Member`]: feeds it the bucket and the namespace, and carries out what it asks for.
//!
//! One task owns the member and never waits for a server. The work that does runs beside it and reports back as an
//! [`Input`].

mod bucket;
mod conflicts;
mod input;
mod marks;
mod objects;
mod state;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{FutureExt, StreamExt, stream};
use kube::Client;
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

pub(crate) use self::bucket::Location;
use self::input::{Input, SaveError};
use self::objects::Objects;
use self::state::StateStore;
pub(crate) use self::state::{State, new_identity, read_identity};
use super::member::{Action, Config, Guard, Health, Ledger, Member, Notice, Now, Publish, Share, Summary};
use super::protocol::Kind;
use crate::api::Problem;
use crate::runtime::{propagate_panic, retry_delays};
use crate::store::{Bucket, ErrorKind};

/// How often the member is stepped when nothing arrives.
const TICK: Duration = Duration::from_millis(100);
/// How often its ledger is saved and its report made, if they have changed.
const REPORT_INTERVAL: Duration = Duration::from_millis(500);
/// How many inputs may wait, and be handled before the next step.
const BATCH: usize = 64;
/// How many writes that are not conditional on the lease may be in flight at once.
const PIPELINE: usize = 16;
/// How long a failed write stays in the report. One that keeps failing is retried sooner than this.
const SHOW_FAULT_FOR: Duration = Duration::from_secs(15);
/// How long a member that is stopping waits to save its ledger and hand on its lease.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// The current state of a running member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Report {
    pub(crate) summary: Summary,
    /// Whether it has ever read the bucket. Until then the counts in `summary` are not valid.
    pub(crate) has_read_bucket: bool,
    /// Whether it has been in step with the group since it last connected.
    pub(crate) joined: bool,
    /// A current failure of NATS or of the API server.
    pub(crate) fault: Option<Problem>,
}

/// Receives a driver's notices and reports.
pub(crate) trait Supervisor: Send + 'static {
    fn notice(&self, notice: Notice);
    fn report(&self, report: Report);
    fn share(&self, share: Share);
}

/// Everything that a driver starts from.
pub(crate) struct DriverConfig {
    pub(crate) client: Client,
    pub(crate) namespace: String,
    pub(crate) location: Location,
    pub(crate) config: Config,
    pub(crate) ledger: Ledger,
    pub(crate) store: StateStore,
}

/// Why a driver has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Stopped,
    /// Something else has written the member's Secret.
    SecretOverwritten,
}

/// Runs until `stop`, or until something else has written the member's Secret. A panic in any of its tasks ends
/// it too, and continues in the caller.
pub(crate) async fn run(driver_config: DriverConfig, supervisor: impl Supervisor, stop: CancellationToken) -> Exit {
    let DriverConfig { client, namespace, location, config, ledger, store } = driver_config;
    let (inputs, mut inbox) = mpsc::channel(BATCH);
    let mut tasks = JoinSet::new();
    tasks.spawn(conflicts::keep_sweeping(client.clone(), namespace.clone(), config.stamper.group.clone()));
    let (group_uid, stamper) = (config.group_uid.clone(), config.stamper.clone());
    let objects = Arc::new(Objects { client, namespace, group_uid, stamper });
    for kind in Kind::ALL {
        tasks.spawn(objects.clone().watch(kind, inputs.clone()));
    }
    let (ledgers, unsaved) = watch::channel(Vec::new());
    let mut saving = AbortOnDropHandle::new(tokio::spawn(keep_saving(store, unsaved, inputs.clone())));
    let started = Instant::now();
    let mut driver = Driver {
        member: Member::new(config, ledger, rand::make_rng(), now(started)),
        reader: tasks.spawn(bucket::read(location.clone(), None, inputs.clone())),
        // A replicated stream refuses a pinned write while another with the same pin is under way.
        fenced: publisher(1, &inputs, &mut tasks),
        unfenced: publisher(PIPELINE, &inputs, &mut tasks),
        bucket: None,
        feed_fault: None,
        write_fault: None,
        last_report: None,
        next_report: started,
        supervisor,
        location,
        objects,
        ledgers,
        inputs,
        tasks,
        started,
    };
    let exit = tokio::select! {
        exit = driver.serve(&mut inbox, &stop) => exit,
        // It ends before the driver only by a panic.
        joined = &mut saving => {
            propagate_panic(joined);
            return Exit::Stopped;
        }
    };
    drop(inbox);
    drop(
        tokio::time::timeout(SHUTDOWN_TIMEOUT, futures::future::join(driver.shut_down(), saving.map(propagate_panic)))
            .await,
    );
    exit
}

struct Driver<S> {
    member: Member,
    supervisor: S,
    location: Location,
    objects: Arc<Objects>,
    bucket: Option<Bucket>,
    reader: AbortHandle,
    fenced: Publisher,
    unfenced: Publisher,
    ledgers: watch::Sender<Vec<u8>>,
    inputs: mpsc::Sender<Input>,
    tasks: JoinSet<()>,
    started: Instant,
    feed_fault: Option<Problem>,
    write_fault: Option<(Problem, Instant)>,
    last_report: Option<Report>,
    next_report: Instant,
}

impl<S: Supervisor> Driver<S> {
    async fn serve(&mut self, inbox: &mut mpsc::Receiver<Input>, stop: &CancellationToken) -> Exit {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                () = stop.cancelled() => return Exit::Stopped,
                _ = inbox.recv_many(&mut batch, BATCH) => {}
                _ = ticks.tick() => {}
            }
            for input in batch.drain(..) {
                if matches!(input, Input::NotSaved(SaveError::SecretOverwritten)) {
                    return Exit::SecretOverwritten;
                }
                self.member.set_time(now(self.started));
                self.handle_input(input);
            }
            self.member.set_time(now(self.started));
            for action in self.member.step() {
                self.execute(action);
            }
            if Instant::now() >= self.next_report {
                self.next_report = Instant::now() + REPORT_INTERVAL;
                self.save();
                self.report();
            }
            while let Some(joined) = self.tasks.try_join_next() {
                propagate_panic(joined);
            }
        }
    }

    fn handle_input(&mut self, input: Input) {
        match input {
            Input::FeedOpened(bucket) => {
                (self.bucket, self.feed_fault) = (Some(bucket), None);
                self.member.feed_opened();
            }
            Input::Stored(stored) => self.member.receive(stored),
            Input::CaughtUp => self.member.caught_up(),
            Input::FeedFailed(problem) => {
                self.feed_fault = Some(problem);
                self.member.feed_closed();
            }
            Input::Published(key, outcome) => {
                self.member.published(&key, outcome.as_ref().ok().copied());
                let Err(error) = outcome else { return };
                debug!(%key, %error, "a write to the bucket failed");
                // A lost race needs no remedy, and a lost link shows in the feed.
                if !matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Unavailable) {
                    self.write_fault = Some((bucket::problem(&error), Instant::now()));
                }
            }
            Input::Observed(path, copy) => self.member.observe(&path, copy.map(|copy| *copy)),
            Input::Listed(kind) => self.member.listed(kind),
            Input::Written(path, outcome) => self.member.written(&path, outcome),
            Input::NotSaved(SaveError::Failed(problem)) => self.write_fault = Some((problem, Instant::now())),
            Input::NotSaved(SaveError::SecretOverwritten) => {}
        }
    }

    fn execute(&mut self, action: Action) {
        match (action, self.bucket.clone()) {
            (Action::Publish(publish), Some(bucket)) => {
                let publisher = if publish.guard == Guard::None { &self.unfenced } else { &self.fenced };
                drop(publisher.send((bucket, publish)));
            }
            (Action::Heartbeat(publish), Some(bucket)) => self.spawn(send(bucket, publish)),
            (Action::Publish(publish) | Action::Heartbeat(publish), None) => self.member.published(&publish.key, None),
            (Action::Write(write), _) => {
                let objects = self.objects.clone();
                self.spawn(async move { Input::Written(write.path.clone(), objects.write(&write).await) });
            }
            (Action::Resnapshot, bucket) => {
                self.reader.abort();
                let connection = bucket.map(|bucket| bucket.connection().clone());
                self.reader = self.tasks.spawn(bucket::read(self.location.clone(), connection, self.inputs.clone()));
            }
            (Action::Notify(notice), _) => self.supervisor.notice(notice),
            (Action::Share(share), _) => self.supervisor.share(share),
        }
    }

    fn spawn(&mut self, job: impl Future<Output = Input> + Send + 'static) {
        let inputs = self.inputs.clone();
        self.tasks.spawn(async move { drop(inputs.send(job.await).await) });
    }

    fn save(&mut self) {
        if let Some(ledger) = self.member.unsaved_ledger() {
            self.ledgers.send_replace(ledger.encode());
        }
    }

    fn report(&mut self) {
        let summary = self.member.summary();
        let (has_read_bucket, joined) =
            self.last_report.as_ref().map(|last| (last.has_read_bucket, last.joined)).unwrap_or_default();
        let write_fault = self.write_fault.as_ref().filter(|(_, at)| at.elapsed() < SHOW_FAULT_FOR);
        let report = Report {
            has_read_bucket: has_read_bucket || summary.health != Health::Disconnected,
            joined: summary.health == Health::InSync || (joined && summary.health == Health::CatchingUp),
            fault: self.feed_fault.clone().or_else(|| write_fault.map(|(problem, _)| problem.clone())),
            summary,
        };
        if self.last_report.as_ref() != Some(&report) {
            self.supervisor.report(report.clone());
            self.last_report = Some(report);
        }
    }

    async fn shut_down(mut self) {
        self.save();
        if let (Some(final_heartbeat), Some(bucket)) = (self.member.final_heartbeat(), self.bucket.clone()) {
            drop(self);
            send(bucket, final_heartbeat).await;
        }
    }
}

type Publisher = mpsc::UnboundedSender<(Bucket, Publish)>;

/// Starts a task that publishes in order, `concurrency` at a time. Its channel needs no bound, as the member limits its
/// writes in flight.
fn publisher(concurrency: usize, inputs: &mpsc::Sender<Input>, tasks: &mut JoinSet<()>) -> Publisher {
    let ((publisher, mut waiting), inputs) = (mpsc::unbounded_channel(), inputs.clone());
    tasks.spawn(async move {
        let sends =
            stream::poll_fn(|context| waiting.poll_recv(context)).map(|(bucket, publish)| send(bucket, publish));
        sends.buffered(concurrency).for_each(async |answer| drop(inputs.send(answer).await)).await;
    });
    publisher
}

async fn send(bucket: Bucket, publish: Publish) -> Input {
    let outcome = bucket::publish(&bucket, &publish).await;
    Input::Published(publish.key, outcome)
}

/// Saves the latest ledger whenever there is a new one, and ends after the last.
async fn keep_saving(mut store: StateStore, mut ledgers: watch::Receiver<Vec<u8>>, inputs: mpsc::Sender<Input>) {
    while ledgers.changed().await.is_ok() {
        for delay in retry_delays() {
            let ledger = ledgers.borrow_and_update().clone();
            let Err(error) = store.save(ledger).await else { break };
            if inputs.send(Input::NotSaved(error)).await.is_err() {
                return;
            }
            tokio::time::sleep(delay).await;
        }
    }
}

fn now(started: Instant) -> Now {
    Now { uptime: started.elapsed(), since_unix_epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() }
}
