//! Follows the spec and stores answers, while the driver is busy with commands. It never gives up on NATS.

use std::time::Duration;

use tokio::sync::watch;

use super::answer::Answer;
use super::config::Config;
use super::state::SpecId;
use crate::store::{Bucket, Connection, ErrorKind, Spec, Worker, WorkerEvent};
use crate::text::printable;

/// The least pause before the login's files are read again. Up to as much again is added at random.
const LOGIN_RETRY: Duration = Duration::from_secs(3);

/// How long the client may reconnect in vain before it is replaced, in case its certificate has been renewed.
const RECONNECT_PATIENCE: Duration = Duration::from_mins(1);

/// What the link has to tell. Only the latest of each matters.
#[derive(Clone, Debug, Default)]
pub(super) struct News {
    pub(super) record: Record,
    pub(super) stored: Option<Answer>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Record {
    #[default]
    Unknown,
    Live(Spec),
    /// The link leaves the status alone until the driver has set this back to `Unknown`.
    Deleted,
}

pub(super) fn id_of(spec: &Spec) -> SpecId {
    SpecId::new(spec.revision(), spec.bytes())
}

pub(super) struct Link<'a> {
    config: &'a Config,
    news: watch::Sender<News>,
    answers: watch::Receiver<Option<Answer>>,
    /// The last trouble that was logged, so that it is logged once.
    trouble: Option<String>,
}

impl<'a> Link<'a> {
    pub(super) fn new(config: &'a Config, news: watch::Sender<News>, answers: watch::Receiver<Option<Answer>>) -> Self {
        Self { config, news, answers, trouble: None }
    }

    pub(super) async fn run(mut self) -> ! {
        loop {
            let error = match self.connect().await {
                Ok((worker, connection)) => tokio::select! {
                    error = self.serve(worker) => error,
                    () = stays_down(&connection) => anyhow::anyhow!("the connection to NATS is down"),
                },
                Err(error) => error,
            };
            self.log_trouble(&error);
            tokio::time::sleep(LOGIN_RETRY.mul_f64(rand::random_range(1.0..2.0))).await;
        }
    }

    async fn connect(&self) -> anyhow::Result<(Worker, Connection)> {
        let Config { nats, bucket, kind, key, presence, .. } = self.config;
        let options = nats.options()?.name(format!("splitkey-agent {key}"));
        let connection = Connection::open_explained(&nats.servers, options, nats.js_domain.as_deref()).await?;
        let qualifiers: Vec<_> = key.base().split('.').skip(1).collect();
        let worker = Worker::for_record(Bucket::new(connection.clone(), bucket.clone()), kind.clone(), &qualifiers)?;
        Ok((presence.iter().copied().fold(worker.reporting_every_deletion(), Worker::with_presence), connection))
    }

    /// Returns when the login is refused, since its files may have been replaced by then.
    async fn serve(&mut self, mut worker: Worker) -> anyhow::Error {
        let (mut spec, mut unstored) = (None, None);
        loop {
            // An answer that was withdrawn must not be written, so that comes first.
            let step = tokio::select! {
                biased;
                Ok(()) = self.answers.changed() => {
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
                Ok(Some(WorkerEvent::Spec(latest))) => {
                    self.news.send_modify(|news| news.record = Record::Live(latest.clone()));
                    self.answers.mark_changed();
                    (spec, unstored) = (Some(latest), None);
                }
                Ok(Some(WorkerEvent::Deleted(_))) => {
                    (spec, unstored) = (None, None);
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
