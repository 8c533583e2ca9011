//! A KV bucket with a history of one.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::replication::member::{Guard, Publish, Stored};

#[derive(Clone, Default)]
pub(super) struct Broker {
    messages: BTreeMap<u64, Stored>,
    latest: BTreeMap<String, u64>,
    pub(super) sequence: u64,
    /// Takes every write, whatever its guard says.
    pub(super) ignores_guards: bool,
    /// Every message that it was ever given.
    pub(super) wire: Vec<Stored>,
}

impl Broker {
    pub(super) fn publish(&mut self, Publish { key, value, guard }: Publish) -> Option<u64> {
        let lease = self.latest.get("lease").copied().unwrap_or_default();
        (self.ignores_guards || guard == Guard::None || guard == Guard::Lease(lease))
            .then(|| self.store(&key.to_string(), value))
    }

    pub(super) fn store(&mut self, key: &str, value: Option<Bytes>) -> u64 {
        self.sequence += 1;
        if let Some(replaced) = self.latest.insert(key.to_owned(), self.sequence) {
            self.messages.remove(&replaced);
        }
        let stored = Stored { key: key.to_owned(), sequence: self.sequence, value };
        self.wire.push(stored.clone());
        self.messages.insert(self.sequence, stored);
        self.sequence
    }

    pub(super) fn get(&self, key: &str) -> Option<Bytes> {
        self.messages.get(self.latest.get(key)?)?.value.clone()
    }

    /// The keys that start with `prefix` and have a value.
    pub(super) fn keys(&self, prefix: &str) -> Vec<&str> {
        let keys = self.latest.keys().filter(|key| key.starts_with(prefix) && self.get(key).is_some());
        keys.map(String::as_str).collect()
    }

    pub(super) fn after(&self, sequence: u64) -> Option<&Stored> {
        self.messages.range(sequence + 1..).next().map(|(_, stored)| stored)
    }

    /// Loses a key without telling any reader.
    pub(super) fn lose(&mut self, key: &str) {
        self.messages.remove(&self.latest.remove(key).unwrap());
    }

    pub(super) fn empty(&mut self) {
        self.messages.clear();
        self.latest.clear();
    }
}
