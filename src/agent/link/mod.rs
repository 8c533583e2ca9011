//! Follows the spec and stores answers, while the driver is busy with commands or the disk. It never gives up on NATS.

mod downloads;
mod enrollment;
mod news;

use std::future;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;

use self::downloads::Downloads;
pub(super) use self::downloads::Wanted;
use self::enrollment::Enrollment;
pub(super) use self::news::{Fetched, News, Record, id_of};
use super::answer::Answer;
use super::config::Config;
use super::disk::StateDir;
use super::state::COUNTERS;
use crate::store::{Artifacts, Bucket, Connection, ErrorKind, Spec, Worker, WorkerEvent};
use crate::text::printable;
use crate::trust::DeviceIdentity;

/// The least pause before the login's files are read again. Up to as much again is added at random.
const LOGIN_RETRY: Duration = Duration::from_secs(3);

/// How long the client may reconnect in vain before it is replaced, in case its certificate has been renewed.
const RECONNECT_PATIENCE: Duration = Duration::from_mins(1);

const OLDER_SPEC: &str = "the device keeps its files, as this spec is older than one that it has accepted: \
    after a restore, apply the current manifests, or for a Fleet run `splitkey rollout retry`";

/// The link's ends of its channels to the driver.
pub(super) struct Channels {
    pub(super) news: watch::Sender<News>,
    pub(super) answers: watch::Receiver<Option<Answer>>,
    pub(super) wanted: watch::Receiver<Option<Wanted>>,
}

struct Link {
    config: Arc<Config>,
    news: watch::Sender<News>,
    answers: watch::Receiver<Option<Answer>>,
    /// The last trouble that was logged, so that it is logged once.
    trouble: Option<String>,
}

pub(super) async fn run(config: Arc<Config>, store: Arc<StateDir>, identity: Option<DeviceIdentity>, ends: Channels) {
    let Channels { news, answers, wanted } = ends;
    let retry_after = downloads::RETRY_AFTER.min(config.limits.every);
    let downloads = Downloads { state_dir: store.path().to_owned(), retry_after, wanted, news: news.clone() };
    let mut enrollment = identity.filter(|_| config.enroll).map(|it| Enrollment::new(config.clone(), store, it));
    let mut link = Link { config, news, answers, trouble: None };
    loop {
        if let Err(error) = link.connection(enrollment.as_mut(), &downloads).await {
            link.log_trouble(&error);
            let usual = || LOGIN_RETRY.mul_f64(rand::random_range(1.0..2.0));
            tokio::time::sleep(enrollment.as_ref().and_then(Enrollment::pause).unwrap_or_else(usual)).await;
        }
    }
}

impl Link {
    /// Serves the key over one client. It succeeds when a renewed login calls for another.
    async fn connection(
        &mut self,
        mut enrollment: Option<&mut Enrollment>,
        downloads: &Downloads,
    ) -> anyhow::Result<()> {
        let bucket = match &mut enrollment {
            Some(enrollment) => enrollment.connect().await?,
            None => enrollment::open(&self.config, self.config.nats.options()?).await?,
        };
        let renewed = async {
            match enrollment {
                Some(enrollment) => enrollment.renew(&bucket).await,
                None => future::pending().await,
            }
        };
        let worker = self.worker(bucket.clone())?;
        tokio::select! {
            error = self.serve(worker) => Err(error),
            () = stays_down(bucket.connection()) => anyhow::bail!("the connection to NATS is down"),
            () = renewed => Ok(()),
            never = downloads.run(Artifacts::of(&bucket)) => never,
        }
    }

    fn worker(&self, bucket: Bucket) -> anyhow::Result<Worker> {
        let Config { kind, key, presence, trust, state_dir, .. } = &*self.config;
        let qualifiers: Vec<_> = key.base().split('.').skip(1).collect();
        let mut worker = Worker::for_record(bucket, kind.clone(), &qualifiers)?.reporting_every_deletion();
        if !trust.is_empty() {
            worker =
                worker.trusting(trust.iter().copied()).counting_in(state_dir.join(COUNTERS)).answering_older_specs();
        }
        Ok(presence.iter().copied().fold(worker, Worker::with_presence))
    }

    /// Returns when the login is refused, since its files may have been replaced by then.
    async fn serve(&mut self, mut worker: Worker) -> anyhow::Error {
        let (mut spec, mut unstored, mut is_refusing) = (None, None, false);
        loop {
            // An answer that was withdrawn must not be written, so that comes first.
            let step = tokio::select! {
                biased;
                Ok(()) = self.answers.changed(), if !is_refusing => {
                    unstored = self.offer(&mut worker, spec.as_ref()).await;
                    Ok(None)
                }
                step = worker.step() => step,
            };
            if let Some(answer) = unstored.take_if(|_| worker.is_answered(&self.config.key)) {
                tracing::info!("answered revision {} with {}", answer.spec.revision, summary(&answer));
                self.trouble = None;
                self.news.send_modify(|news| news.stored = Some(answer));
            }
            match step {
                Ok(None) => {}
                // Without an answer its Record would stay Ready by the one that was restored along with the spec.
                Ok(Some(WorkerEvent::Spec(older))) if worker.is_older(&older) => {
                    (spec, unstored, is_refusing) = (None, None, true);
                    if let Err(error) = worker.answer(&older, &json!({"state": "failed", "error": OLDER_SPEC})).await {
                        self.log_trouble(&error);
                    }
                }
                Ok(Some(WorkerEvent::Spec(latest))) => {
                    self.news.send_modify(|news| news.record = Record::Live(latest.clone()));
                    self.answers.mark_changed();
                    (spec, unstored, is_refusing) = (Some(latest), None, false);
                }
                Ok(Some(WorkerEvent::Deleted(_))) => {
                    (spec, unstored, is_refusing) = (None, None, false);
                    self.news.send_modify(|news| news.record = Record::Deleted);
                    self.news.subscribe().wait_for(|news| news.record != Record::Deleted).await.ok();
                }
                Err(error) if error.kind() == ErrorKind::AuthenticationFailed => return error.into(),
                Ok(Some(WorkerEvent::Waiting(error))) | Err(error) => self.log_trouble(&error),
            }
        }
    }

    /// Gives the worker the driver's latest answer, and returns it if it is for `spec`.
    async fn offer(&mut self, worker: &mut Worker, spec: Option<&Spec>) -> Option<Answer> {
        let answer = self.answers.borrow_and_update().clone();
        self.news.send_modify(|news| drop(news.stored.take_if(|stored| Some(&*stored) != answer.as_ref())));
        let Some((spec, answer)) = spec.zip(answer).filter(|(spec, answer)| id_of(spec) == answer.spec) else {
            worker.withdraw_answer(&self.config.key);
            return None;
        };
        let mut result = worker.answer(spec, &answer.to_status()).await;
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::TooLarge) {
            tracing::warn!("the report is too large for the bucket, and is left out");
            result = worker.answer(spec, &Answer { report: None, ..answer.clone() }.to_status()).await;
        }
        if let Err(error) = result {
            self.log_trouble(&error);
        }
        Some(answer)
    }

    fn log_trouble(&mut self, error: &dyn std::fmt::Display) {
        let trouble = printable(&error.to_string());
        if self.trouble.as_ref() != Some(&trouble) {
            tracing::warn!("waiting for NATS: {trouble}");
            self.trouble = Some(trouble);
        }
    }
}

async fn stays_down(connection: &Connection) {
    let mut link = connection.link_changes();
    while link.wait_for(|link| !link.connected).await.is_ok() {
        if tokio::time::timeout(RECONNECT_PATIENCE, link.wait_for(|link| link.connected)).await.is_err() {
            return;
        }
    }
}

fn summary(answer: &Answer) -> serde_json::Value {
    Answer { report: None, ..answer.clone() }.to_status()
}
