//! Enrolment on core NATS: the device's side, and the operator's.

use std::future::ready;
use std::time::{Duration, Instant, SystemTime};

use async_nats::{AuthError, ConnectOptions, HeaderMap, Subscriber};
use futures::StreamExt;
use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use super::connection::permission_denied;
use super::error::{Error, ErrorKind};
use crate::contract::{RecordKey, subjects};
use crate::trust::enrollment::{Credential, Message, Reply, Request};
use crate::trust::signature::HEADER;
use crate::trust::{DeviceIdentity, TrustedKey};

const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

/// What an approved device logs in with. It holds no secret, and may be stored as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::unsafe_derive_deserialize, reason = "the lint sees into tokio's select!")]
pub struct DeviceLogin {
    /// `None` if the Space has no issuer, and the server's configuration lists the device's NKey.
    credential: Option<Credential>,
}

impl DeviceLogin {
    /// Asks the operator, once, for a login that serves `key`. Use the bootstrap login, or the one to be renewed.
    ///
    /// # Errors
    /// [`FailedPrecondition`](ErrorKind::FailedPrecondition) while the device is not approved,
    /// [`Unavailable`](ErrorKind::Unavailable) if no reply is signed by a `trusted` key within 5 s, or
    /// [`PermissionDenied`](ErrorKind::PermissionDenied).
    pub async fn request(
        bucket: &Bucket,
        key: &RecordKey,
        identity: &DeviceIdentity,
        trusted: &[TrustedKey],
    ) -> Result<Self, Error> {
        let (nonce, fingerprint) = (rand::random(), identity.public_key().fingerprint());
        let mut replies = Subscription::open(bucket, subjects::enrollment_reply(bucket.name(), &fingerprint)).await?;
        let request = Request::sign(identity, bucket.name(), key, nonce);
        let denial = bucket.connection().denial_of(&request.subject);
        replies.send(request).await?;
        let verified = async {
            loop {
                if let Some(reply) = Reply::verify(trusted, &replies.next().await?, nonce) {
                    return Ok::<_, Error>(reply);
                }
            }
        };
        let reply = tokio::select! {
            reply = verified => reply?,
            error = denial => return Err(error),
            () = tokio::time::sleep(REPLY_TIMEOUT) => {
                let checks = "check that the operator runs, that its Space has enrollment, and the trusted keys";
                return Err(Error::new(ErrorKind::Unavailable, format!("no reply to the enrolment request: {checks}")));
            }
        };
        let why = match reply {
            Reply::Approved { login } => return Ok(Self { credential: login }),
            Reply::Pending => format!("the device awaits `splitkey enrollment approve {fingerprint}`"),
            Reply::Refused { reason } => format!("the enrolment is refused: {reason}"),
        };
        Err(Error::new(ErrorKind::FailedPrecondition, why))
    }

    /// The login of a device that a server's configuration lists by its NKey.
    #[cfg(feature = "agent")]
    pub(crate) const NKEY: Self = Self { credential: None };

    /// Adds this login, and the inbox prefix that it is granted, to options that have no login yet.
    pub fn apply(&self, identity: &DeviceIdentity, options: ConnectOptions) -> ConnectOptions {
        let key = identity.nats_key().clone();
        let options = options.custom_inbox_prefix(identity.public_key().inbox_prefix());
        match &self.credential {
            Some(Credential { jwt, .. }) => {
                options.jwt(jwt.clone(), move |nonce| ready(key.sign(&nonce).map_err(AuthError::new)))
            }
            // Only a key without its private half has no seed.
            None => options.nkey(key.seed().unwrap_or_default()),
        }
    }

    /// Half its life, after which it should be renewed. `None` if it does not expire.
    pub fn half_life(&self) -> Option<Duration> {
        let Credential { issued_at, expires_at, .. } = self.credential.as_ref()?;
        Some(Duration::from_secs(expires_at.saturating_sub(*issued_at)) / 2)
    }

    /// What is left of [`half_life`](Self::half_life) at `now`, for a login that was stored.
    pub fn renew_in(&self, now: SystemTime) -> Option<Duration> {
        let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let age = now.saturating_sub(Duration::from_secs(self.credential.as_ref()?.issued_at));
        Some(self.half_life()?.saturating_sub(age))
    }
}

/// Receives one side's messages, and sends the other's. A message's reply subject is never looked at.
pub(crate) struct Subscription {
    bucket: Bucket,
    subject: String,
    messages: Subscriber,
    since: Instant,
}

impl Subscription {
    pub(crate) async fn open(bucket: &Bucket, subject: String) -> Result<Self, Error> {
        let since = Instant::now();
        bucket.connection().check_link()?;
        let messages = bucket.connection().client().subscribe(subject.clone()).await.map_err(unavailable)?;
        Ok(Self { bucket: bucket.clone(), subject, messages, since })
    }

    /// After an error no more will come: the broker has denied the subscription, or the connection is closed.
    pub(crate) async fn next(&mut self) -> Result<Message, Error> {
        let monitor = self.bucket.connection().monitor();
        let message = tokio::select! {
            biased;
            _ = monitor.subscription_denial(|denied| denied.subject == self.subject && denied.at >= self.since) => {
                return Err(permission_denied("subscribe", &self.subject));
            }
            message = self.messages.next() => message.ok_or_else(|| unavailable("the connection to NATS is closed"))?,
        };
        let signature = message.headers.as_ref().and_then(|headers| headers.get(HEADER)).map(ToString::to_string);
        let subject = message.subject.to_string();
        Ok(Message { subject, signature: signature.unwrap_or_default(), payload: message.payload })
    }

    pub(crate) async fn send(&self, Message { subject, signature, payload }: Message) -> Result<(), Error> {
        let mut headers = HeaderMap::new();
        headers.insert(HEADER, signature);
        self.bucket.connection().client().publish_with_headers(subject, headers, payload).await.map_err(unavailable)
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot enrol: {cause}"))
}
