//! Fills an index with the cluster and the buckets as they would be once the files are applied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use super::buckets::{Address, Contents};
use super::fleets::Fleets;
use super::live::Live;
use crate::api::ObjectName;
use crate::api::v1alpha1::{BucketStatus, ProviderMode, Space, SpaceSpec, SpaceStatus};
use crate::cli::catalog::Catalog;
use crate::cli::records::ListedRecord;
use crate::contract::{Form, Part, RecordKey, parse_json};
use crate::index::{BucketReport, BucketState, BucketView, Config, Index, KeyEntry, KnownKind, Source, bucket_id};
use crate::lifecycle::{
    BucketId, Digest, Instance, KeyLocation, LastWrite, PersistedState, Progress, RecordId, WriterHeaders,
};
use crate::record::stored::{read_state, status_holding};
use crate::record::{CompactStatus, RecordObject, headers};
use crate::store::Entry;

/// Everything but the files' Records, with the files' other objects applied.
pub(super) struct Model<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) spaces: &'a BTreeMap<ObjectName, Space>,
    pub(super) fleets: &'a Fleets,
    /// The labels of guests' namespaces. A guest whose labels could not be read is taken to be allowed.
    pub(super) namespaces: &'a BTreeMap<String, Option<BTreeMap<String, String>>>,
    pub(super) buckets: &'a BTreeMap<Address, Contents>,
    /// `None` with no cluster, where the headers in the bucket are all that is known of Records.
    pub(super) live: Option<&'a Live>,
    /// The operator's cluster name, if it was given.
    pub(super) cluster_name: Option<&'a str>,
}

pub(super) fn state_of(status: &CompactStatus) -> PersistedState {
    read_state(status, |_, bucket| bucket.starts_with("cotal_records_dev-"))
}

/// All of a Record's spec, with the qualifiers and the value that a [`RecordObject`] keeps apart.
pub(super) fn settings(object: &RecordObject) -> Value {
    let mut spec = json!(*object.spec);
    spec["qualifiers"] = json!(object.qualifiers());
    spec["value"] = object.value.as_deref().and_then(|text| parse_json(text.as_bytes()).ok()).unwrap_or_default();
    spec
}

impl<'a> Model<'a> {
    pub(super) fn member(&self, id: &RecordId) -> Option<&'a ListedRecord> {
        self.live?.members.get(id)
    }

    /// The index with these Records applied, and the state that each of them starts from.
    pub(super) fn index(&self, records: &[&RecordObject]) -> (Index, Vec<PersistedState>) {
        let (cluster, now) = (self.cluster_name(), Instant::now());
        let seen = self.live.map(|live| live.namespaces.clone()).unwrap_or_default();
        let watches = Box::new(move |namespace: &str| seen.contains(namespace));
        let config = Config { cluster: cluster.clone().unwrap_or_default(), serves: Box::new(|_| true), watches };
        let mut index = Index::new(config);
        // Nothing has been reconciled yet, so what these transitions would wake is of no interest.
        for (name, declared) in self.catalog.all_declared() {
            let kind = KnownKind {
                definition: Ok(declared.definition.clone()),
                terminating: declared.terminating,
                pending: false,
            };
            drop(index.set_kind(name, Some(kind)));
        }
        for (name, labels) in self.namespaces {
            drop(index.set_namespace(name, Some(labels.clone().unwrap_or_default())));
        }
        for name in self.buckets.keys().map(|(space, _)| space).collect::<BTreeSet<_>>() {
            self.open_space(&mut index, name, cluster.is_some());
        }
        self.fleets.add_to(&mut index);

        let mut insert = |object: RecordObject, status: CompactStatus| {
            let (id, object) = (object.id.clone(), self.catalog.with_kind(object));
            drop(index.apply_record(object, String::new(), status, Source::List, now));
            index.trust_status(&id);
        };
        for member in self.live.into_iter().flat_map(|live| live.members.values()) {
            insert(member.object.clone(), member.status.clone().into());
        }
        let written = if self.live.is_none() { self.last_written() } else { BTreeMap::new() };
        let states = records.iter().map(|record| {
            let (object, status) = self.applied(record, written.get(&record.id));
            insert(object, status.clone());
            state_of(&status)
        });
        let states = states.collect();
        (index, states)
    }

    /// A Record as the API server would hold it, and its status.
    fn applied(&self, record: &RecordObject, written: Option<&Written<'_>>) -> (RecordObject, CompactStatus) {
        let mut object = record.clone().with_finalizer();
        if let Some(member) = self.member(&record.id) {
            let edited = Digest::of(&settings(&member.object)) != Digest::of(&settings(record));
            object.uid = member.object.uid.clone();
            object.generation = member.object.generation.map(|generation| generation + i64::from(edited));
            return (object, member.status.clone().into());
        }
        if let Some(written) = written {
            // With no cluster to ask, the Record is taken to be the one that last wrote under its name.
            let author = &written.writer.author;
            (object.uid, object.generation) = (author.uid.clone(), Some(author.generation.saturating_add(1)));
            let state = PersistedState { current: self.instance(record, written), ..PersistedState::default() };
            return (object, status_holding(&state));
        }
        // As long as a real UID, which counts towards the size of a write.
        (object.uid, object.generation) = (format!("{:036}", rand::random::<u64>()).into(), Some(1));
        (object, CompactStatus::default())
    }

    fn instance(&self, record: &RecordObject, written: &Written<'_>) -> Option<Instance> {
        let (value, revision) = (parse_json(written.entry.value.as_deref()?).ok()?, written.entry.revision);
        let last_write =
            LastWrite { bucket: written.bucket.clone(), since: revision, revision, digest: Digest::of(&value) };
        Some(Instance {
            location: written.location.clone(),
            id: written.writer.instance,
            replace_on: self.catalog.definition_of(record)?.replace_on_digests(&value),
            progress: Progress::Created(last_write),
        })
    }

    /// The live specs that an operator wrote.
    fn written(&self) -> impl Iterator<Item = Written<'a>> {
        let read = self.buckets.iter().filter_map(|(address, contents)| {
            if let Contents::Read(report, entries) = contents {
                Some((address, bucket_id(&report.status), entries))
            } else {
                None
            }
        });
        read.flat_map(|((space, mode), bucket, entries)| {
            entries.values().filter(|entry| entry.value.is_some()).filter_map(move |entry| {
                let (writer, part) = headers::decode(&entry.headers).filter(|(_, part)| *part != Part::Status)?;
                let form = if part == Part::Atomic { Form::Atomic } else { Form::Split };
                let key = RecordKey::from_base(entry.key.strip_suffix(part.suffix())?, form).ok()?;
                let location = KeyLocation { space: space.clone(), mode: *mode, key };
                Some(Written { location, bucket: bucket.clone(), entry, writer })
            })
        })
    }

    /// The newest spec under each Record's name.
    fn last_written(&self) -> BTreeMap<RecordId, Written<'a>> {
        let mut written: Vec<_> = self.written().collect();
        written.sort_by_key(|written| written.entry.revision);
        written.into_iter().map(|written| (written.writer.author.record.clone(), written)).collect()
    }

    /// The name that was given, or else the one under which a live Record's key was written.
    fn cluster_name(&self) -> Option<Arc<str>> {
        self.cluster_name.map(Arc::from).or_else(|| {
            let mut authors = self.written().map(|written| written.writer.author);
            Some(authors.find(|it| self.member(&it.record).is_some_and(|member| member.object.uid == it.uid))?.cluster)
        })
    }

    fn open_space(&self, index: &mut Index, name: &ObjectName, knows_cluster: bool) {
        let Some(mut space) = self.spaces.get(name).cloned().or_else(|| self.assumed_space(name)) else { return };
        space.status = Some(SpaceStatus { bucket: Some(BucketStatus::default()), ..SpaceStatus::default() });
        if self.namespaces.values().any(Option::is_none) && space.spec.allowed_namespaces.is_some() {
            space.spec.allowed_namespaces = Some(LabelSelector::default());
        }
        drop(index.set_space(name, Some(space.clone())));
        let session = index.start_session(name, &Arc::new(space));
        for mode in [ProviderMode::Live, ProviderMode::Local] {
            let state = match self.buckets.get(&(name.clone(), mode)) {
                Some(Contents::Read(report, entries)) => {
                    BucketState::Open(view_of(report, entries.values(), knows_cluster))
                }
                Some(Contents::Unusable(problem)) => {
                    BucketState::Down { problem: problem.clone(), since: Instant::now(), held_by: None }
                }
                Some(Contents::Skipped) | None => BucketState::Open(self.view_from_statuses(name, mode)),
            };
            drop(index.set_bucket_state(&session, mode, state));
        }
    }

    /// With no cluster, a Space that is not in the files is taken to exist, with default settings and any guest.
    fn assumed_space(&self, name: &ObjectName) -> Option<Space> {
        let spec = json!({"nats": {"servers": []}, "allowedNamespaces": {}});
        let spec: SpaceSpec = serde_json::from_value(spec).ok().filter(|_| self.live.is_none())?;
        Some(Space::new(&name.name, spec))
    }

    /// A bucket that was not read is taken to hold what the Records' statuses say.
    fn view_from_statuses(&self, space: &ObjectName, mode: ProviderMode) -> BucketView {
        let states: Vec<_> = self
            .live
            .iter()
            .flat_map(|live| live.members.values())
            .map(|it| state_of(&it.status.clone().into()))
            .collect();
        let instances = states.iter().flat_map(PersistedState::instances);
        let here = instances.filter(|it| (&it.location.space, it.location.mode) == (space, mode));
        let written: Vec<_> = here.filter_map(|it| Some((it.location.key.spec(), it.last_write()?))).collect();
        let id = written.first().map_or_else(|| BucketId("".into()), |(_, last_write)| last_write.bucket.clone());
        let mut view = BucketView::new(id, BucketReport { max_message: usize::MAX, ..BucketReport::default() });
        for (key, last_write) in written {
            view.advance(&key, KeyEntry::from_digest(last_write.revision, last_write.digest));
        }
        view
    }
}

struct Written<'a> {
    location: KeyLocation,
    bucket: BucketId,
    entry: &'a Entry,
    writer: WriterHeaders,
}

/// If the cluster's name is not known, every operator's write is taken to be this cluster's.
fn view_of<'a>(report: &BucketReport, entries: impl Iterator<Item = &'a Entry>, knows_cluster: bool) -> BucketView {
    let mut view = BucketView::new(bucket_id(&report.status), report.clone());
    for entry in entries {
        let mut writer = headers::decode(&entry.headers);
        if let Some((writer, _)) = writer.as_mut().filter(|_| !knows_cluster) {
            writer.author.cluster = Arc::default();
        }
        view.advance(&entry.key, KeyEntry::new(&entry.key, entry.revision, entry.value.as_deref(), writer));
    }
    view
}
