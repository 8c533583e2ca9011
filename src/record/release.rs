//! `splitkey.dev/release-after`, by which a person bounds a deletion that cannot go on.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::api::annotation::RELEASE_AFTER;
use crate::duration;

/// What the annotation asks of a blocked deletion.
#[derive(Debug, PartialEq)]
pub(crate) enum Release {
    /// Let the object go, and leave what it has in NATS.
    Now,
    In(Duration),
    Never,
    /// The annotation is no duration, for this reason. The deletion waits.
    Invalid(String),
}

impl Release {
    pub(crate) fn new(annotation: Option<&str>, deleted_at: Option<&Time>, now: Timestamp) -> Self {
        let Some((bound, deleted_at)) = annotation.zip(deleted_at) else { return Self::Never };
        let waited = Duration::try_from(now.duration_since(deleted_at.0)).unwrap_or_default();
        match duration::parse(bound.trim()).map(|bound| bound.saturating_sub(waited)) {
            Ok(Duration::ZERO) => Self::Now,
            Ok(left) => Self::In(left),
            Err(error) => Self::Invalid(format!("{RELEASE_AFTER} is ignored ({error})")),
        }
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        if let Self::In(left) = self { Some(*left) } else { None }
    }

    /// A message about the blocked deletion, with what is wrong with the annotation if anything is.
    pub(crate) fn explain(&self, message: String) -> String {
        if let Self::Invalid(why) = self { format!("{message}; {why}") } else { message }
    }
}
