//! An API server with one namespace, its users, and the checks on every write that a member makes to it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::replication::member::{Edit, Intent, LocalCopy, Mutation, Outcome, Stamp, Stamper, Write};
use crate::replication::protocol::{Content, Path, Version};

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub(super) content: Content,
    pub(super) labelled: bool,
    pub(super) stamp: Option<String>,
    pub(super) refused: Option<String>,
    intent: Intent,
    /// A user has changed it, and the member has not yet said that the group has that change.
    edited: bool,
    resource_version: u64,
}

pub(super) struct Cluster {
    pub(super) stamper: Stamper,
    pub(super) objects: BTreeMap<Path, Object>,
    /// What the watch has yet to deliver.
    pub(super) events: VecDeque<(Path, Option<LocalCopy>)>,
    /// How many writes the member has made.
    pub(super) writes: usize,
    /// Every version that the member has stamped on a copy, with the value that the copy held.
    pub(super) stamped: Vec<(Path, Version, String)>,
    /// Every object that the member has deleted.
    pub(super) deleted: Vec<Path>,
    /// Admission puts a new value in an annotation each time that the member writes.
    pub(super) mutates: bool,
    clock: u64,
}

impl Cluster {
    pub(super) fn new(stamper: Stamper) -> Self {
        let (objects, events) = (BTreeMap::new(), VecDeque::new());
        Self { stamper, objects, events, writes: 0, stamped: Vec::new(), deleted: Vec::new(), mutates: false, clock: 0 }
    }

    pub(super) fn value(&self, path: &Path) -> Option<&str> {
        Some(&self.objects.get(path)?.content.data["value"])
    }

    /// A user creates an object, or changes its value.
    pub(super) fn put(&mut self, path: &Path, value: &str) {
        self.edit(path, |object| drop(object.content.data.insert("value".to_owned(), value.to_owned())));
    }

    pub(super) fn edit(&mut self, path: &Path, change: impl FnOnce(&mut Object)) {
        let mut object = self.objects.get(path).cloned().unwrap_or_else(blank);
        change(&mut object);
        object.edited = true;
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
            intent: object.intent,
        })
    }

    pub(super) fn write(&mut self, Write { path, over, edit, .. }: Write) -> Outcome {
        let found = self.objects.get(&path).cloned();
        if over.is_none() && found.as_ref().is_some_and(|object| !object.labelled) {
            return Outcome::NotOwned;
        }
        if found.as_ref().map(|object| object.resource_version.to_string()) != over.map(|copy| copy.resource_version) {
            return Outcome::Stale;
        }
        self.writes += 1;
        let mut object = found.unwrap_or_else(blank);
        match edit {
            Edit::Put { content, stamp, refused } => {
                assert!(!object.edited || refused.is_some(), "an edit of {path} was overwritten in silence");
                (object.content, object.intent) = ((*content).clone(), Intent::Keep);
                self.annotate(&path, object, Some(stamp), refused)
            }
            Edit::Annotate { stamp, refused } => self.annotate(&path, object, stamp, refused),
            Edit::Delete => {
                self.deleted.push(path.clone());
                self.set(&path, None);
                Outcome::Done
            }
        }
    }

    fn annotate(&mut self, path: &Path, mut object: Object, stamp: Option<Stamp>, refused: Option<String>) -> Outcome {
        let mut outcome = Outcome::Done;
        if self.mutates {
            object.content.annotations.insert("modified".to_owned(), self.clock.to_string());
        }
        if let Some(Stamp::Synced { provenance, .. }) = &stamp {
            object.edited = false;
            self.stamped.push((path.clone(), provenance.version, object.content.data["value"].clone()));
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
        edited: false,
        resource_version: 0,
    }
}
