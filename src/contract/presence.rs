//! Presence: the ping by which a worker shows that it is online, and the core NATS subject that carries it.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::{BucketName, Form, RecordKey};

const SUBJECT_PREFIX: &str = "splitkey.alive.";
/// The intervals that a ping may announce.
const INTERVALS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_hours(1);
/// A longer payload is refused unread. This leaves room for members that a later version may add.
const MAX_PING_BYTES: usize = 1024;

/// The subject of the pings for a base key, or for every record under a prefix of whole tokens.
pub(crate) fn subject(bucket: &BucketName, key_or_prefix: &str) -> String {
    format!("{SUBJECT_PREFIX}{bucket}.{key_or_prefix}")
}

/// The subscription that receives every ping for a bucket.
pub(crate) fn filter(bucket: &BucketName) -> String {
    subject(bucket, ">")
}

/// A ping as it was received.
#[cfg_attr(not(feature = "kubernetes"), allow(dead_code, reason = "only the operator listens"))]
pub(crate) struct Ping {
    /// A base key, or a prefix of whole tokens.
    pub(crate) key: String,
    pub(crate) every: Duration,
}

#[cfg_attr(not(feature = "kubernetes"), allow(dead_code, reason = "only the operator listens"))]
impl Ping {
    /// `None` if the message is not a ping for this bucket.
    pub(crate) fn parse(bucket: &BucketName, subject: &str, payload: &[u8]) -> Option<Self> {
        Some(Self { every: parse_ping(payload)?, key: key_of(bucket, subject)?.to_owned() })
    }
}

/// The base key or prefix that a subject names, if it is well formed and belongs to this bucket.
fn key_of<'a>(bucket: &BucketName, subject: &'a str) -> Option<&'a str> {
    let key = subject.strip_prefix(SUBJECT_PREFIX)?.strip_prefix(bucket.as_str())?.strip_prefix('.')?;
    RecordKey::from_base(key, Form::Split).is_ok().then_some(key)
}

/// The nearest interval that a ping can announce, in whole seconds.
pub(crate) fn nearest_interval(wanted: Duration) -> Duration {
    Duration::from_secs(wanted.as_secs()).clamp(*INTERVALS.start(), *INTERVALS.end())
}

/// The payload of a ping.
pub(crate) fn ping(every: Duration) -> Vec<u8> {
    json!({"every": nearest_interval(every).as_secs()}).to_string().into_bytes()
}

/// The interval that a ping announces, or `None` if the payload is not a ping.
fn parse_ping(payload: &[u8]) -> Option<Duration> {
    #[derive(Deserialize)]
    struct Ping {
        every: f64,
    }

    // serde would also read the struct from an array.
    if payload.len() > MAX_PING_BYTES || !payload.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let Ping { every } = serde_json::from_slice(payload).ok()?;
    Duration::try_from_secs_f64(every).ok().filter(|every| INTERVALS.contains(every))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_names_a_key_of_its_own_bucket_only() {
        let bucket = BucketName::new("b").unwrap();
        assert_eq!(subject(&bucket, "a_door.3"), "splitkey.alive.b.a_door.3");
        assert_eq!(filter(&bucket), "splitkey.alive.b.>");
        assert_eq!(key_of(&bucket, "splitkey.alive.b.a_door.3"), Some("a_door.3"));
        for rest in ["b", "b.", "bb.a_door", "c.a_door", "b.a_door.*", "b.a_door..3", "b.tür"] {
            assert_eq!(key_of(&bucket, &format!("splitkey.alive.{rest}")), None, "{rest}");
        }
    }

    #[test]
    fn every_ping_that_is_sent_can_be_read() {
        for (wanted_ms, seconds) in [(0, 1), (1_900, 1), (30_000, 30), (u64::MAX, 3_600)] {
            assert_eq!(parse_ping(&ping(Duration::from_millis(wanted_ms))), Some(Duration::from_secs(seconds)));
        }
    }

    #[test]
    fn a_ping_is_a_short_object_with_an_interval_in_range() {
        assert_eq!(parse_ping(br#" {"later": [], "every": 30.0}"#), Some(Duration::from_secs(30)));
        let long = format!(r#"{{"every": 30, "more": "{}"}}"#, "x".repeat(MAX_PING_BYTES));
        let out_of_range = ["0", "0.5", "-1", "3601", "1e300", "\"30\"", "null"].map(|n| format!(r#"{{"every":{n}}}"#));
        for payload in ["", "30", "[30]", "{}", "{", &long].into_iter().chain(out_of_range.iter().map(String::as_str)) {
            assert_eq!(parse_ping(payload.as_bytes()), None, "{payload}");
        }
    }
}
