//! The stream behind a records bucket: how the contract wants it, and how the server says it is.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::contract::{BucketName, Revision};

/// What the contract leaves to whoever makes a bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BucketSettings {
    /// How many servers hold a copy.
    pub replicas: usize,
    /// How many revisions of each key are kept.
    pub history: i64,
    /// The stream's metadata.
    pub metadata: BTreeMap<String, String>,
    /// The revision of the first write, if not 1.
    pub first_sequence: Option<u64>,
}

impl Default for BucketSettings {
    fn default() -> Self {
        Self { replicas: 1, history: 1, metadata: BTreeMap::new(), first_sequence: None }
    }
}

impl BucketSettings {
    pub(super) fn stream_config(&self, bucket: &BucketName) -> Value {
        let chosen = [
            ("name", json!(bucket.stream())),
            ("discard", json!("new")),
            ("num_replicas", json!(self.replicas)),
            ("max_msgs_per_subject", json!(self.history)),
            ("metadata", json!(self.metadata)),
            ("first_seq", json!(self.first_sequence.unwrap_or_default())),
        ];
        hardened(bucket).into_iter().chain(chosen).collect()
    }
}

/// The settings under which nothing is evicted and no tombstone can be erased.
fn hardened(bucket: &BucketName) -> [(&'static str, Value); 12] {
    [
        ("subjects", json!([bucket.subject(">")])),
        ("storage", json!("file")),
        ("retention", json!("limits")),
        ("allow_direct", json!(true)),
        ("allow_rollup_hdrs", json!(false)),
        ("deny_delete", json!(true)),
        ("deny_purge", json!(true)),
        ("max_age", json!(0)),
        ("max_msgs", json!(-1)),
        ("max_bytes", json!(-1)),
        ("mirror", Value::Null),
        ("sources", Value::Null),
    ]
}

/// A bucket as the server describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BucketInfo {
    /// When it was made, in RFC 3339. Without an [`id`](Self::id) this is what tells it from an earlier bucket of its
    /// name, though nats-server 2.12 may change it when a stream is edited between two restarts.
    pub created: String,
    /// The stream's metadata, with the server's own `_nats.*` entries.
    pub metadata: BTreeMap<String, String>,
    /// The oldest revision that it holds.
    pub first_sequence: Revision,
    /// The latest revision that it has given out.
    pub last_sequence: Revision,
    /// How many servers hold a copy.
    pub replicas: usize,
    /// How many revisions of each key are kept; -1 for all.
    pub history: i64,
    /// The bucket's own limit on a value with its headers, if it has one.
    pub max_value_size: Option<usize>,
    /// How many bytes it holds, as the server counts them.
    pub bytes: u64,
    /// The most bytes that it may hold, if it has a limit.
    pub max_bytes: Option<u64>,
    weaknesses: Vec<Weakness>,
}

impl BucketInfo {
    /// The metadata entry that holds [`id`](Self::id).
    pub(crate) const ID: &str = "splitkey.dev/bucket-id";

    pub(super) fn new(bucket: &BucketName, StreamInfo { created, config, state }: StreamInfo) -> Self {
        fn setting<T: serde::de::DeserializeOwned>(config: &Map<String, Value>, name: &str) -> Option<T> {
            T::deserialize(config.get(name)?).ok()
        }
        // A size limit evicts nothing if the stream refuses new messages once it is reached.
        let refuses_when_full = config.get("discard") == Some(&json!("new"));
        let checked = hardened(bucket).into_iter().filter(|(setting, _)| *setting != "max_bytes" || !refuses_when_full);
        let weaknesses = checked.filter_map(|(setting, required)| {
            // The server leaves out a flag that is off.
            let unset = if required.is_boolean() { json!(false) } else { Value::Null };
            let actual = config.get(setting).cloned().unwrap_or(unset);
            (actual != required).then_some(Weakness { setting, actual, required })
        });
        Self {
            created,
            metadata: setting(&config, "metadata").unwrap_or_default(),
            first_sequence: state.first_seq,
            last_sequence: state.last_seq,
            replicas: setting(&config, "num_replicas").unwrap_or(1),
            history: setting(&config, "max_msgs_per_subject").unwrap_or(-1),
            max_value_size: setting(&config, "max_msg_size"),
            bytes: state.bytes,
            max_bytes: setting(&config, "max_bytes"),
            weaknesses: weaknesses.collect(),
        }
    }

    /// The id that the operator gave the bucket, if it made it. Unlike [`created`](Self::created) it never changes.
    pub fn id(&self) -> Option<&str> {
        self.metadata.get(Self::ID).map(String::as_str)
    }

    /// Each difference from the settings that the contract requires.
    pub fn weaknesses(&self) -> Vec<Weakness> {
        self.weaknesses.clone()
    }
}

/// A stream setting that differs from what the contract requires.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Weakness {
    /// The setting's name in the JetStream API.
    pub setting: &'static str,
    /// What the stream has.
    pub actual: Value,
    /// What it should have; null for nothing.
    pub required: Value,
}

impl fmt::Display for Weakness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { setting, actual, required } = self;
        match required {
            Value::Null => write!(f, "{setting} is set and should not be"),
            _ => write!(f, "{setting} is {actual} and should be {required}"),
        }
    }
}

/// The configuration stays untyped, so that an update hands back settings that this crate has never heard of.
#[derive(Debug, Deserialize)]
pub(super) struct StreamInfo {
    created: String,
    pub(super) config: Map<String, Value>,
    state: StreamState,
}

#[derive(Debug, Deserialize)]
struct StreamState {
    first_seq: Revision,
    last_seq: Revision,
    bytes: u64,
}
