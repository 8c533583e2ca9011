//! What the groups share, which namespaces take it and which copies exist, and from that what each copy needs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use kube::api::ObjectMeta;
use sha2::{Digest as _, Sha256};

use super::selector::{InvalidSelector, Selector};
use crate::api::ObjectName;
use crate::replication::member::Share;
use crate::replication::protocol::metadata::{COPIED_AS, COPIED_BY, COPIED_FROM};
use crate::replication::protocol::{Content, Map, Path};

/// The prefix of the label by which a namespace takes copies from the namespace that follows it.
const ACCEPT: &str = "accept.splitkey.dev/";

/// Where a copy is, or would be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub(super) path: Path,
    pub(super) namespace: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.path)
    }
}

/// One group's copy in one place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CopyId {
    pub(super) group: ObjectName,
    pub(super) place: Place,
}

impl fmt::Display for CopyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.place, self.group)
    }
}

impl CopyId {
    /// Whether the object in this place is this copy. An edit may have removed its annotation, but labels alone prove
    /// nothing: another tool may have copied them.
    pub(super) fn owns(&self, metadata: &ObjectMeta, known_uid: Option<&str>) -> bool {
        self.is_named_in(metadata) || known_uid.is_some_and(|uid| metadata.uid.as_deref() == Some(uid))
    }

    pub(super) fn has_marks(&self, metadata: &ObjectMeta) -> bool {
        self.is_named_in(metadata) && labelled_group(metadata).as_ref() == Some(&self.group)
    }

    fn is_named_in(&self, metadata: &ObjectMeta) -> bool {
        metadata.annotations.as_ref().and_then(|annotations| annotations.get(COPIED_AS)) == Some(&self.to_string())
    }
}

/// The group that an object's labels say it is a copy from.
pub(super) fn labelled_group(metadata: &ObjectMeta) -> Option<ObjectName> {
    let labels = metadata.labels.as_ref()?;
    Some(ObjectName::new(labels.get(COPIED_FROM)?, labels.get(COPIED_BY)?))
}

/// Stands for a copy's content, so that 500 copies do not hold it 500 times. It never leaves the process.
pub(super) type Digest = [u8; 32];

/// The part of an object that its copies in other namespaces have. Their own `splitkey.dev/` keys are their users'.
#[derive(Debug)]
pub(super) struct Copied {
    pub(super) content: Content,
    pub(super) digest: Digest,
}

impl Copied {
    pub(super) fn of(mut content: Content) -> Self {
        for keys in [&mut content.labels, &mut content.annotations] {
            keys.retain(|key, _| !key.starts_with("splitkey.dev/"));
        }
        Self { digest: Sha256::digest(content.canonical()).into(), content }
    }
}

struct Shared {
    copied: Arc<Copied>,
    selector: Result<Selector, InvalidSelector>,
}

/// What a running member shares.
#[derive(Default)]
struct Group {
    /// `None` for an object that cannot be read.
    objects: BTreeMap<Path, Option<Shared>>,
    is_listed: bool,
}

/// A copy that exists.
pub(super) struct Existing {
    pub(super) group: ObjectName,
    pub(super) uid: Option<String>,
    /// `None` if an edit has removed one of its marks.
    pub(super) digest: Option<Digest>,
    pub(super) is_terminating: bool,
}

/// What to do in a place.
#[derive(Debug)]
pub(super) enum Step {
    /// It is as it should be, or too little is known to say otherwise.
    Leave,
    Create(Arc<Copied>),
    Update(Arc<Copied>),
    Delete,
}

#[derive(Default)]
pub(super) struct State {
    groups: HashMap<ObjectName, Group>,
    /// The labels of each namespace that is not being deleted.
    namespaces: BTreeMap<String, Map>,
    copies: BTreeMap<Place, Existing>,
    /// For copies that admission changes: the content that was written, and what the API server stored for it.
    admitted: HashMap<Place, (Digest, Digest)>,
}

impl State {
    pub(super) fn plan(&self, CopyId { group, place }: &CopyId) -> Step {
        let Some(labels) = self.namespaces.get(&place.namespace).filter(|_| place.namespace != group.namespace) else {
            return Step::Leave;
        };
        let existing = self.copies.get(place).filter(|copy| copy.group == *group);
        let unwanted = || existing.filter(|copy| !copy.is_terminating).map_or(Step::Leave, |_| Step::Delete);
        if !accepts(labels, group) {
            return unwanted();
        }
        // A group that is suspended, deleted or still starting changes nothing.
        let Some(group) = self.groups.get(group) else { return Step::Leave };
        let copied = match group.objects.get(&place.path) {
            Some(Some(Shared { copied, selector: Ok(selector) })) if selector.matches(labels) => copied,
            Some(Some(Shared { selector: Ok(_), .. })) => return unwanted(),
            None if group.is_listed => return unwanted(),
            Some(_) | None => return Step::Leave,
        };
        let is_current = |stored| stored == copied.digest || self.admitted.get(place) == Some(&(copied.digest, stored));
        match existing {
            None => Step::Create(copied.clone()),
            Some(copy) if copy.is_terminating || copy.digest.is_some_and(is_current) => Step::Leave,
            Some(_) => Step::Update(copied.clone()),
        }
    }

    /// Each of these changes returns the copies that it may bear on.
    pub(super) fn share(&mut self, name: &ObjectName, share: Share) -> BTreeSet<CopyId> {
        let group = self.groups.entry(name.clone()).or_default();
        let path = match share {
            Share::Content(path, content) => {
                let selector = content.copy_to().unwrap_or_default().parse();
                let copied = Arc::new(Copied::of(Content::clone(&content)));
                group.objects.insert(path.clone(), Some(Shared { copied, selector }));
                path
            }
            Share::Unknown(path) => {
                group.objects.insert(path, None);
                return BTreeSet::new();
            }
            Share::Nothing(path) => {
                if group.objects.remove(&path).flatten().is_none() && self.copies_of(&path).next().is_none() {
                    return BTreeSet::new();
                }
                path
            }
            Share::Listed => {
                group.is_listed = true;
                return self.existing().filter(|id| id.group == *name).collect();
            }
        };
        let accepting = self.namespaces.iter().filter(|(_, labels)| accepts(labels, name)).map(|(name, _)| name);
        let namespaces = accepting.chain(self.copies_of(&path));
        namespaces.map(|namespace| id(name, &path, namespace)).collect()
    }

    /// `labels` is `None` for a namespace that is gone or going.
    pub(super) fn set_namespace(&mut self, name: &str, labels: Option<Map>) -> BTreeSet<CopyId> {
        if self.namespaces.get(name) == labels.as_ref() {
            return BTreeSet::new();
        }
        let before = match labels {
            Some(labels) => self.namespaces.insert(name.to_owned(), labels),
            None => self.namespaces.remove(name),
        };
        let ever_accepted = |group| before.iter().chain(self.namespaces.get(name)).any(|labels| accepts(labels, group));
        let groups = self.groups.iter().filter(|(group, _)| ever_accepted(group));
        let shared = groups.flat_map(|(group, Group { objects, .. })| objects.keys().map(|path| id(group, path, name)));
        shared.chain(self.existing().filter(|id| id.place.namespace == name)).collect()
    }

    pub(super) fn set_copy(&mut self, place: &Place, copy: Option<Existing>) -> BTreeSet<CopyId> {
        let before = if let Some(copy) = copy {
            self.copies.insert(place.clone(), copy)
        } else {
            self.admitted.remove(place);
            self.copies.remove(place)
        };
        before.iter().chain(self.copies.get(place)).map(|copy| id(&copy.group, &place.path, &place.namespace)).collect()
    }

    pub(super) fn known_uid(&self, CopyId { group, place }: &CopyId) -> Option<String> {
        self.copies.get(place).filter(|copy| copy.group == *group)?.uid.clone()
    }

    pub(super) fn written(&mut self, place: &Place, sent: Digest, stored: Digest) {
        if sent == stored {
            self.admitted.remove(place);
        } else {
            self.admitted.insert(place.clone(), (sent, stored));
        }
    }

    pub(super) fn forget(&mut self, group: &ObjectName) {
        self.groups.remove(group);
    }

    /// Whether anything depends on the namespaces' labels.
    pub(super) fn needs_namespaces(&self) -> bool {
        !self.copies.is_empty() || self.groups.keys().any(|group| self.selectors(group).next().is_some())
    }

    /// The objects that a group shares, each with what is wrong with its `copy-to`.
    pub(super) fn selectors(&self, group: &ObjectName) -> impl Iterator<Item = (&Path, Option<&InvalidSelector>)> {
        let objects = self.groups.get(group).into_iter().flat_map(|group| &group.objects);
        objects.filter_map(|(path, shared)| Some((path, shared.as_ref()?.selector.as_ref().err())))
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &ObjectName> {
        self.groups.keys()
    }

    fn existing(&self) -> impl Iterator<Item = CopyId> {
        self.copies.iter().map(|(place, copy)| CopyId { group: copy.group.clone(), place: place.clone() })
    }

    fn copies_of(&self, path: &Path) -> impl Iterator<Item = &String> {
        let places =
            self.copies.range(Place { path: path.clone(), namespace: String::new() }..).map(|(place, _)| place);
        places.take_while(move |place| place.path == *path).map(|place| &place.namespace)
    }
}

fn accepts(labels: &Map, group: &ObjectName) -> bool {
    labels.get(&format!("{ACCEPT}{}", group.namespace)).is_some_and(|value| value == "true")
}

fn id(group: &ObjectName, path: &Path, namespace: &str) -> CopyId {
    CopyId { group: group.clone(), place: Place { path: path.clone(), namespace: namespace.to_owned() } }
}
