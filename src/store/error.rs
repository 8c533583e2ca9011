use serde::Deserialize;

use crate::contract::{KeyError, KindError};

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A compare-and-set lost. Read the key again and decide again.
    Conflict,
    /// The record is in no state for the operation: it is deleted, or has a status and no spec.
    FailedPrecondition,
    /// A record's halves did not come to agree in time.
    DeadlineExceeded,
    /// NATS did not answer, or a feed broke. Time may mend it. A write may or may not have been stored.
    Unavailable,
    /// What is stored, or what the server sent, breaks the contract.
    Internal,
    /// The broker denied a subject, which the message names.
    PermissionDenied,
    /// The server refused the credentials.
    AuthenticationFailed,
    /// The server is older than the contract allows.
    ServerTooOld,
    /// The bucket does not exist.
    NoSuchBucket,
    /// A bucket of that name exists, with other settings.
    BucketExists,
    /// The value is larger than the server or the bucket takes.
    TooLarge,
    /// The call itself is wrong, and nothing was sent: a bad key, a bad status, a write that the kind forbids.
    Invalid,
    /// JetStream refused for another reason, which [`Error::broker_code`] gives.
    Broker,
}

impl ErrorKind {
    /// The code in the contract's catalogue, for the kinds that have one.
    pub fn code(self) -> Option<&'static str> {
        Some(match self {
            Self::Conflict => "conflict",
            Self::FailedPrecondition => "failed-precondition",
            Self::DeadlineExceeded => "deadline-exceeded",
            Self::Unavailable => "unavailable",
            Self::Internal => "internal",
            Self::PermissionDenied => "permission-denied",
            Self::AuthenticationFailed => "unauthenticated",
            Self::ServerTooOld => "unsupported-version",
            Self::NoSuchBucket => "not-found",
            Self::BucketExists => "already-exists",
            Self::TooLarge => "resource-exhausted",
            Self::Invalid | Self::Broker => return None,
        })
    }
}

/// A failure of the store. Its message is whole, cause included, and holds no credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    broker_code: Option<u32>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), broker_code: None }
    }

    pub(super) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// JetStream's `err_code`, if the error is its answer.
    pub fn broker_code(&self) -> Option<u32> {
        self.broker_code
    }

    /// Whether a write was refused for lack of room: in the bucket, the account or the server.
    pub fn is_store_full(&self) -> bool {
        match self.broker_code {
            Some(ACCOUNT_RESOURCES_EXCEEDED | INSUFFICIENT_RESOURCES) => true,
            // This one code stands for every failure to store, so only its text tells a limit from a fault.
            Some(STORE_FAILED) => ["maximum", "no space left"].iter().any(|text| self.message.contains(text)),
            _ => false,
        }
    }

    /// Whether a bucket was refused because its account requires a limit on its size, as hosted NATS does.
    pub fn needs_max_bytes(&self) -> bool {
        self.broker_code == Some(MAX_BYTES_REQUIRED)
    }

    /// Whether a feed was refused because the bucket or the account may have no more consumers.
    pub fn is_consumer_limit(&self) -> bool {
        self.broker_code == Some(TOO_MANY_CONSUMERS)
    }
}

impl From<KeyError> for Error {
    fn from(error: KeyError) -> Self {
        Self::new(ErrorKind::Invalid, error.to_string())
    }
}

impl From<KindError> for Error {
    fn from(error: KindError) -> Self {
        Self::new(ErrorKind::Invalid, error.to_string())
    }
}

/// The `error` member of an answer from JetStream.
#[derive(Debug, Deserialize)]
pub(super) struct Refusal {
    #[serde(default)]
    err_code: u32,
    #[serde(default)]
    description: String,
}

pub(super) const NO_MESSAGE_FOUND: u32 = 10037;
pub(super) const TOO_MANY_CONSUMERS: u32 = 10026;
const ACCOUNT_RESOURCES_EXCEEDED: u32 = 10002;
const CLUSTER_UNAVAILABLE: u32 = 10008;
const NOT_LEADER: u32 = 10009;
const INSUFFICIENT_RESOURCES: u32 = 10023;
const MESSAGE_TOO_LARGE: u32 = 10054;
const STREAM_NAME_IN_USE: u32 = 10058;
const STREAM_NOT_FOUND: u32 = 10059;
const WRONG_LAST_SEQUENCE: u32 = 10071;
const STORE_FAILED: u32 = 10077;
const HEADERS_TOO_LARGE: u32 = 10097;
const MAX_BYTES_REQUIRED: u32 = 10113;
const STREAM_OFFLINE: u32 = 10118;
/// A replicated stream's answer while the winning write is still on its way to the followers.
const WRONG_LAST_SEQUENCE_IN_FLIGHT: u32 = 10164;

impl Refusal {
    pub(super) fn into_error(self, subject: &str) -> Error {
        let Self { err_code, description } = self;
        let kind = match err_code {
            WRONG_LAST_SEQUENCE | WRONG_LAST_SEQUENCE_IN_FLIGHT => ErrorKind::Conflict,
            STREAM_NOT_FOUND => ErrorKind::NoSuchBucket,
            STREAM_NAME_IN_USE => ErrorKind::BucketExists,
            MESSAGE_TOO_LARGE | HEADERS_TOO_LARGE => ErrorKind::TooLarge,
            CLUSTER_UNAVAILABLE | NOT_LEADER | STREAM_OFFLINE => ErrorKind::Unavailable,
            _ => ErrorKind::Broker,
        };
        let message = format!("JetStream refused {subject}: {description} (error {err_code})");
        Error { kind, message, broker_code: Some(err_code) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_write_is_known_by_its_number_and_never_by_its_text() {
        let kind = |err_code| Refusal { err_code, description: "wrong last sequence".into() }.into_error("a").kind();
        assert_eq!([10071, 10164, 10077].map(kind), [ErrorKind::Conflict, ErrorKind::Conflict, ErrorKind::Broker]);
    }
}
