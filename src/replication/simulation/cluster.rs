//! An API server with one namespace, its users, and the checks on every write that a member makes to it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::replication::member::{Edit, Intent, LocalCopy, Mutation, Outcome, Stamp, Stamper, Write};
use crate::replication::protocol::{Content, HelmRelease, Map, Path, Version};

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub(super) content: Content,
    pub(super) labelled: bool,
    pub(super) stamp: Option<String>,
    pub(super) refused: Option<String>,
    pub(super) helm: Option<HelmRelease>,
    pub(super) intent: Intent,
    /// The keys that a user has changed, of which the member has not yet said that the group has the change.
    edited: BTreeSet<String>,
    resource_version: u64,
}

pub(super) struct Cluster {
    pub(super) stamper: Stamper,
    pub(super) objects: BTreeMap<Path, Object>,
    /// What the watch has yet to deliver.
    pub(super) events: VecDeque<(Path, Option<LocalCopy>)>,
    /// How many writes the member has made.
    pub(super) writes: usize,
    /// Every version that the member has stamped on a copy, with the data that the copy held.
    pub(super) stamped: Vec<(Path, Version, Map)>,
    /// Every object that the member has deleted.
    pub(super) deleted: Vec<Path>,
    /// The losing side of each conflict.
    pub(super) kept: BTreeMap<Path, Content>,
    /// The users' values that the member has replaced without a word, and the values that it has got from the group.
    pub(super) overwritten: Vec<(Path, String, String)>,
    pub(super) received: BTreeSet<(Path, String, String)>,
    /// The namespace is being deleted.
    pub(super) terminating: bool,
    /// Admission puts a new value in an annotation each time that the member writes.
    pub(super) mutates: bool,
    clock: u64,
}

impl Cluster {
    pub(super) fn new(stamper: Stamper) -> Self {
        Self {
            stamper,
            objects: BTreeMap::new(),
            events: VecDeque::new(),
            writes: 0,
            stamped: Vec::new(),
            deleted: Vec::new(),
            kept: BTreeMap::new(),
            overwritten: Vec::new(),
            received: BTreeSet::new(),
            terminating: false,
            mutates: false,
            clock: 0,
        }
    }

    pub(super) fn value(&self, path: &Path) -> Option<&str> {
        self.objects.get(path)?.content.data.get("value").map(String::as_str)
    }

    /// A user creates an object, or changes its value.
    pub(super) fn put(&mut self, path: &Path, value: &str) {
        self.put_key(path, "value", value);
    }

    pub(super) fn put_key(&mut self, path: &Path, key: &str, value: &str) {
        self.edit(path, |object| {
            object.content.data.insert(key.to_owned(), value.to_owned());
            object.edited.insert(key.to_owned());
        });
    }

    pub(super) fn annotate(&mut self, path: &Path, key: &str, value: &str) {
        self.edit(path, |object| drop(object.content.annotations.insert(key.to_owned(), value.to_owned())));
    }

    pub(super) fn edit(&mut self, path: &Path, change: impl FnOnce(&mut Object)) {
        let mut object = self.objects.get(path).cloned().unwrap_or_else(blank);
        change(&mut object);
        self.set(path, Some(object));
    }

    pub(super) fn delete_everywhere(&mut self, path: &Path) {
        if self.objects.contains_key(path) {
            self.edit(path, |object| object.intent = Intent::DeleteEverywhere);
        }
    }

    pub(super) fn set(&mut self, path: &Path, object: Option<Object>) {
        self.clock += 1;
        match object {
            Some(object) => self.objects.insert(path.clone(), Object { resource_version: self.clock, ..object }),
            None => self.objects.remove(path),
        };
        self.events.push_back((path.clone(), self.copy(path)));
    }

    pub(super) fn copy(&self, path: &Path) -> Option<LocalCopy> {
        let object = self.objects.get(path).filter(|object| object.labelled)?;
        Some(LocalCopy {
            uid: String::new(),
            resource_version: object.resource_version.to_string(),
            content: Arc::new(object.content.clone()),
            fingerprint: self.stamper.fingerprint(path, &object.content),
            stamp: object.stamp.as_ref().and_then(|annotation| self.stamper.decode(path, annotation)),
            refused: object.refused.clone(),
            helm: object.helm.clone(),
            intent: object.intent,
        })
    }

    pub(super) fn write(&mut self, Write { path, over, edit, keep_in, .. }: Write) -> Outcome {
        let found = self.objects.get(&path).cloned();
        if matches!(edit, Edit::ConfirmDeletion) {
            return if self.terminating || self.copy(&path).is_some() { Outcome::Stale } else { Outcome::Deleted };
        }
        if over.is_none() && found.as_ref().is_some_and(|object| !object.labelled) {
            return Outcome::NotOwned;
        }
        if found.as_ref().map(|object| object.resource_version.to_string()) != over.map(|copy| copy.resource_version) {
            return Outcome::Stale;
        }
        self.writes += 1;
        let mut object = found.unwrap_or_else(blank);
        self.kept.extend(keep_in.map(|name| (name, object.content.clone())));
        match edit {
            Edit::Put { content, stamp, refused, helm } => {
                let lost = |(key, value): &(&String, &String)| {
                    refused.is_none() && object.edited.contains(*key) && content.data.get(*key) != Some(value)
                };
                let owned = |(key, value): (&String, &String)| (path.clone(), key.clone(), value.clone());
                self.overwritten.extend(object.content.data.iter().filter(lost).map(owned));
                let is_new = |(key, value): &(&String, &String)| object.content.data.get(*key) != Some(value);
                self.received.extend(content.data.iter().filter(is_new).map(owned));
                object.edited.retain(|key| object.content.data.get(key) == content.data.get(key));
                object.content = Content { lineage: None, ..Content::clone(&content) };
                (object.intent, object.helm) = (Intent::Keep, helm);
                self.stamp(&path, object, Some(stamp), refused)
            }
            Edit::Annotate { stamp, refused } => self.stamp(&path, object, stamp, refused),
            Edit::CancelDeletion { refused } => {
                self.stamp(&path, Object { intent: Intent::Keep, ..object }, None, refused)
            }
            Edit::ConfirmDeletion => unreachable!("it is answered above"),
            Edit::Delete => {
                self.deleted.push(path.clone());
                self.set(&path, None);
                Outcome::Done
            }
        }
    }

    fn stamp(&mut self, path: &Path, mut object: Object, stamp: Option<Stamp>, refused: Option<String>) -> Outcome {
        let mut outcome = Outcome::Done;
        if self.mutates {
            object.content.annotations.insert("modified".to_owned(), self.clock.to_string());
        }
        if let Some(Stamp::Synced { provenance, .. }) = &stamp {
            object.edited.clear();
            self.stamped.push((path.clone(), provenance.version, object.content.data.clone()));
            if self.mutates {
                let fingerprint = self.stamper.fingerprint(path, &object.content);
                outcome = Outcome::Mutated(Mutation { version: provenance.version, fingerprint });
            }
        }
        object.stamp = stamp.map(|stamp| self.stamper.encode(path, stamp)).or(object.stamp);
        object.refused = refused;
        self.set(path, Some(object));
        outcome
    }
}

fn blank() -> Object {
    let content = Content::default();
    Object {
        content,
        labelled: true,
        stamp: None,
        refused: None,
        intent: Intent::Keep,
        helm: None,
        edited: BTreeSet::new(),
        resource_version: 0,
    }
}
