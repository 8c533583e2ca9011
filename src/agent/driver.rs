//! Carries out the machine's actions, and tells it what happened.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::answer::Answer;
use super::command::{self, Outcome};
use super::config::Config;
use super::disk::{self, Copies, StateDir};
use super::link::{self, Channels, Fetched, News, Record, Wanted, id_of};
use super::machine::{Action, Hook, Machine, Side};
use super::plan::{Contents, Plan, Planned, plan};
use super::redact::KnownSecrets;
use super::render::Format;
use super::state::{Change, FileSet, Phase, SECRETS, SpecId, State};
use super::systemd;
use crate::store::Spec;
use crate::trust::DeviceIdentity;

/// How long a command may go on once the agent is told to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Serves the configured key until SIGTERM or SIGINT.
pub(super) async fn serve(config: Arc<Config>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // With a handler, a write past the file size limit is an error instead of the end of the process.
    let _file_too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
    let (store, mut state) = StateDir::open(&config.state_dir, config.key.base())
        .with_context(|| format!("cannot use the state directory {}", config.state_dir.display()))?;
    state.retain_paths(|path| config.files.iter().any(|file| file.path == path));
    tracing::info!("serving {} in the bucket {}", config.key, config.bucket);

    let identity = (!config.trust.is_empty()).then(|| disk::identity(store.path())).transpose()?;
    let (store, (news, answers, wanted)) =
        (Arc::new(store), <(watch::Sender<_>, watch::Sender<_>, watch::Sender<_>)>::default());
    let ends = Channels { news: news.clone(), answers: answers.subscribe(), wanted: wanted.subscribe() };
    let link = tokio::spawn(link::run(config.clone(), store.clone(), identity.clone(), ends));
    let stored_secrets = || serde_json::from_slice(&identity.as_ref()?.open_copy(&store.read(SECRETS).ok()?)?).ok();
    let mut driver = Driver {
        config: &config,
        store: &store,
        copies: Copies::new(store.path(), identity.clone()),
        identity: identity.as_ref(),
        secrets: stored_secrets().unwrap_or_default(),
        machine: Machine::new(config.limits, state, Duration::ZERO),
        started: Instant::now(),
        record: Record::Unknown,
        contents: Contents::new(),
        awaited: None,
        news,
        answers,
        wanted,
        is_ready: false,
    };
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        systemd::notify("STOPPING=1");
    };
    tokio::select! {
        biased;
        () = driver.run(stop) => Ok(()),
        ended = link => ended.context("the link to NATS has ended"),
        never = systemd::feed_watchdog() => never,
    }
}

struct Driver<'a> {
    config: &'a Config,
    store: &'a StateDir,
    copies: Copies,
    identity: Option<&'a DeviceIdentity>,
    secrets: KnownSecrets,
    machine: Machine,
    started: Instant,
    /// What the machine was last told about the Record, and the bytes of its files.
    record: Record,
    contents: Contents,
    awaited: Option<Awaited>,
    news: watch::Sender<News>,
    wanted: watch::Sender<Option<Wanted>>,
    answers: watch::Sender<Option<Answer>>,
    is_ready: bool,
}

/// A spec with artifacts. The machine hears of it only when they are here, or cannot be had.
struct Awaited {
    spec: SpecId,
    plan: Plan,
    contents: Contents,
    told: Option<Result<(), String>>,
}

impl Driver<'_> {
    async fn run(&mut self, stop: impl Future<Output = ()>) {
        let (stop, mut news) = (stop.shared(), self.news.subscribe());
        loop {
            if news.has_changed().unwrap_or_default() {
                let latest = news.borrow_and_update().clone();
                self.hear(latest);
            }
            match self.machine.next(self.started.elapsed()) {
                Action::Save(state) => self.save(&state),
                Action::Stage { files, known } => {
                    self.machine.staged(disk::stage(&self.copies, &files, &self.contents, &known));
                }
                Action::Install(files, side) => self.install(&files, side),
                Action::Tidy { good, earlier } => {
                    let artifacts = self.config.files.iter().filter(|file| file.format == Format::Artifact);
                    let kept: Vec<_> = good.values().chain(artifacts.filter_map(|it| earlier.get(&it.path))).collect();
                    let paths = self.config.files.iter().map(|file| file.path.as_path());
                    if let Err(error) = disk::tidy(&self.copies, paths, &kept) {
                        tracing::warn!("cannot remove a staged file or an old copy: {error}");
                    }
                }
                Action::Answer(answer) => drop(self.answers.send_replace(answer)),
                Action::ConfirmDeletion => self.news.send_modify(|news| news.record = Record::Unknown),
                // Any other command is already recorded as started, so it runs even if the agent is stopping.
                Action::Run(Hook::Check) | Action::Wait(_) if stop.clone().now_or_never().is_some() => return,
                Action::Run(hook) => {
                    self.announce_readiness();
                    let grace = if hook == Hook::Check { Duration::ZERO } else { STOP_GRACE };
                    let Outcome { result, report } = tokio::select! {
                        outcome = self.run_hook(hook) => outcome,
                        () = stop.clone().then(|()| sleep(grace)) => return,
                    };
                    // A shutdown ends commands too, and that is no fault of the change.
                    if result.is_err() && stop.clone().now_or_never().is_some() {
                        return;
                    }
                    self.machine.ran(hook, result, report, self.started.elapsed());
                }
                Action::Wait(until) => {
                    self.announce_readiness();
                    tokio::select! {
                        () = sleep_until(self.started + until) => {}
                        _ = news.changed() => news.mark_changed(),
                        () = stop.clone() => {}
                    }
                }
            }
        }
    }

    fn hear(&mut self, News { record, stored, fetched }: News) {
        if let Some(answer) = &stored {
            self.machine.answer_stored(answer);
        }
        if record != self.record {
            match &record {
                Record::Unknown => {}
                Record::Deleted => {
                    self.awaited = None;
                    self.wanted.send_replace(Some(Wanted { spec: None, artifacts: Vec::new() }));
                    self.machine.spec_deleted();
                }
                Record::Live(spec) => self.receive(spec),
            }
            self.record = record;
        }
        if let Some((awaited, Fetched { spec, result })) = self.awaited.as_mut().zip(fetched)
            && awaited.spec == spec
            && awaited.told.replace(result.clone()).as_ref() != Some(&result)
        {
            self.contents.clone_from(&awaited.contents);
            self.machine.spec_arrived(spec, result.map(|()| awaited.plan.clone()));
        }
    }

    fn receive(&mut self, spec: &Spec) {
        tracing::info!("received revision {}", spec.revision());
        let (planned, spec) = (plan(self.config, self.identity, spec.bytes()), id_of(spec));
        let artifacts = planned.as_ref().map(|planned| planned.artifacts.clone()).unwrap_or_default();
        self.wanted.send_replace(Some(Wanted { spec: Some(spec), artifacts }));
        self.awaited = None;
        let Planned { plan, contents, artifacts, secrets } = match planned {
            Ok(planned) => planned,
            Err(error) => return self.machine.spec_arrived(spec, Err(error)),
        };
        self.remember(secrets);
        if artifacts.is_empty() {
            self.contents = contents;
            self.machine.spec_arrived(spec, Ok(plan));
        } else {
            self.awaited = Some(Awaited { spec, plan, contents, told: None });
        }
    }

    /// Stores the secrets sealed, since after a restart commands run before any spec has arrived.
    fn remember(&mut self, secrets: Vec<String>) {
        if self.secrets.add(secrets)
            && let Some(sealed) = self.identity.and_then(|it| it.seal_copy(&serde_json::to_vec(&self.secrets).ok()?))
            && let Err(error) = self.store.replace(SECRETS, &sealed)
        {
            tracing::warn!("cannot store {SECRETS}: {error}");
        }
    }

    fn save(&mut self, state: &State) {
        if let Some(Change { phase: Phase::RollingBack { error }, spec, .. }) = &state.change {
            tracing::warn!("rolling back revision {}: {error}", spec.revision);
        }
        self.machine.saved(self.store.save(state).inspect_err(|error| tracing::error!("{error}")));
    }

    fn install(&mut self, files: &FileSet, side: Side) {
        let replaced = disk::install(&self.copies, files, side, &self.contents);
        match &replaced {
            Ok(paths) => paths.iter().for_each(|path| tracing::info!("replaced {}", path.display())),
            Err(error) => tracing::error!("{error}"),
        }
        self.machine.installed(replaced.map(|paths| !paths.is_empty()));
    }

    async fn run_hook(&self, hook: Hook) -> Outcome {
        let Config { apply, check, once, teardown, .. } = self.config;
        let configured = match hook {
            Hook::Apply => apply.as_ref().map(|command| ("apply".to_owned(), command)),
            Hook::Check => check.as_ref().map(|command| ("check".to_owned(), command)),
            Hook::Once(index) => once.get(index).map(|once| (format!("once for {}", once.when), &once.command)),
            Hook::Teardown => teardown.as_ref().map(|command| ("teardown".to_owned(), command)),
        };
        let Some((name, command)) = configured else { return Outcome { result: Ok(()), report: None } };
        // Checks are frequent, and those that matter are logged with their answers.
        if hook == Hook::Check {
            return command::run(&name, command, &self.secrets).await;
        }
        tracing::info!("running {name}");
        let outcome = command::run(&name, command, &self.secrets).await;
        if let Err(error) = &outcome.result {
            tracing::warn!("{error}");
        }
        outcome
    }

    /// The files are whole by now. This comes before any command, which may wait for a unit that waits for the agent.
    fn announce_readiness(&mut self) {
        if !std::mem::replace(&mut self.is_ready, true) {
            systemd::notify("READY=1");
        }
    }
}
