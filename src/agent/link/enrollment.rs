//! Gets the device a login of its own, keeps that on disk, and renews it.

use std::future;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use async_nats::ConnectOptions;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use crate::agent::config::Config;
use crate::agent::disk::StateDir;
use crate::agent::state::LOGIN;
use crate::store::{self, Bucket, Connection, DeviceLogin, ErrorKind};
use crate::text::printable;
use crate::trust::DeviceIdentity;

const VERSION: u32 = 1;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// The bucket, key and device that the login is for.
    subject: String,
    login: DeviceLogin,
}

pub(super) struct Enrollment {
    config: Arc<Config>,
    store: Arc<StateDir>,
    identity: DeviceIdentity,
    /// With the time to renew it, on the monotonic clock: a device's calendar may be wrong.
    login: Option<(DeviceLogin, Option<Instant>)>,
    /// When the operator first said no, since its last yes.
    refused_since: Option<Instant>,
}

/// Opens the configured bucket.
pub(super) async fn open(config: &Config, options: ConnectOptions) -> Result<Bucket, store::Error> {
    let (nats, options) = (&config.nats, options.name(format!("splitkey-agent {}", config.key)));
    let connection = Connection::open_explained(&nats.servers, options, nats.js_domain.as_deref()).await?;
    Ok(Bucket::new(connection, config.bucket.clone()))
}

fn is_refused(opened: &Result<Bucket, store::Error>) -> bool {
    opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::AuthenticationFailed)
}

/// A tenth of the time waited so far, so that a quick approval is noticed quickly and a slow one costs little.
fn pause_since(start: Instant) -> Duration {
    (start.elapsed() / 10).clamp(FIRST_PAUSE, LONGEST_PAUSE).mul_f64(rand::random_range(0.75..1.25))
}

impl Enrollment {
    pub(super) fn new(config: Arc<Config>, store: Arc<StateDir>, identity: DeviceIdentity) -> Self {
        let mut this = Self { config, store, identity, login: None, refused_since: None };
        // One that cannot be read is asked for again.
        let stored = this.store.read(LOGIN).ok().and_then(|bytes| serde_json::from_slice::<Stored>(&bytes).ok());
        let login = stored.filter(|it| it.version == VERSION && it.subject == this.subject()).map(|it| it.login);
        this.login = login.map(|login| (login.clone(), login.renew_in(SystemTime::now()).and_then(from_now)));
        this
    }

    /// Connects with the device's own login. If there is none that NATS accepts, it asks for one first.
    pub(super) async fn connect(&mut self) -> Result<Bucket> {
        if let Some((login, _)) = &self.login {
            let opened = open(&self.config, self.options(login)?).await;
            if !is_refused(&opened) {
                return Ok(opened?);
            }
        }
        let bootstrap = open(&self.config, self.config.nats.options()?).await;
        if is_refused(&bootstrap) {
            // A device that was enrolled beforehand may be listed by its NKey, and need no bootstrap login.
            return Ok(open(&self.config, self.options(&DeviceLogin::NKEY)?).await.or(bootstrap)?);
        }
        let login = self.request(&bootstrap?).await?;
        Ok(open(&self.config, self.options(&login)?).await?)
    }

    /// The pause before asking again, if the last request was answered with a no.
    pub(super) fn pause(&self) -> Option<Duration> {
        self.refused_since.map(pause_since)
    }

    /// Returns once there is a new login to connect with.
    pub(super) async fn renew(&mut self, bucket: &Bucket) {
        let Some((_, Some(due))) = self.login else { return future::pending().await };
        sleep_until(due).await;
        let mut logged = None;
        while let Err(error) = self.request(bucket).await {
            if logged.replace(error.kind()) != Some(error.kind()) {
                tracing::warn!("cannot renew the login: {}", printable(&error.to_string()));
            }
            sleep(pause_since(due)).await;
        }
    }

    async fn request(&mut self, bucket: &Bucket) -> Result<DeviceLogin, store::Error> {
        let answer = DeviceLogin::request(bucket, &self.config.key, &self.identity, &self.config.trust).await;
        let is_no = answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::FailedPrecondition);
        self.refused_since = is_no.then(|| self.refused_since.unwrap_or_else(Instant::now));
        let login = answer?;
        tracing::info!("received a login");
        self.login = Some((login.clone(), login.half_life().and_then(from_now)));
        let stored = Stored { version: VERSION, subject: self.subject(), login: login.clone() };
        if let Err(error) = self.store.replace(LOGIN, serde_json::json!(stored).to_string().as_bytes()) {
            tracing::warn!("cannot store the login, so a restart will need the operator: {error}");
        }
        Ok(login)
    }

    fn options(&self, login: &DeviceLogin) -> Result<ConnectOptions> {
        Ok(login.apply(&self.identity, self.config.nats.options_without_login()?))
    }

    fn subject(&self) -> String {
        format!("{} {} {}", self.config.bucket, self.config.key, self.identity.public_key().fingerprint())
    }
}

fn from_now(wait: Duration) -> Option<Instant> {
    Instant::now().checked_add(wait)
}
