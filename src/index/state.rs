//! The index's state, and the questions that it answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::bucket::BucketView;
use super::elsewhere::Elsewhere;
use super::enrollments::{Enrollments, space_of};
use super::entry::RecordEntry;
use super::fleet_entry::{FleetEntry, FleetRefs, Rest};
use super::graph::Graph;
use super::session::{BucketState, SpaceSession};
use super::subscriptions::{Subscriptions, Topic};
use super::wake::{Wake, Work};
use crate::api::v1alpha1::{OrphanedKeys, ProviderMode, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::lifecycle::{Author, BucketId, RecordId};
use crate::record::{Definition, RecordObject};

const ORPHAN_EXAMPLES: usize = 10;

type ShardFilter = Box<dyn Fn(Option<&str>) -> bool + Send>;

/// Which operator the index belongs to.
pub(crate) struct Config {
    pub(crate) cluster: Arc<str>,
    /// Whether the Spaces of a shard are served. `None` is the default shard.
    pub(crate) serves: ShardFilter,
    /// Whether the Records of a namespace are watched.
    pub(crate) watches: Box<dyn Fn(&str) -> bool + Send>,
}

pub(crate) struct Index {
    pub(super) config: Config,
    /// This shard's, and those of other shards whose claims or dependencies count.
    /// Boxed, as up to half of a hash table's slots are empty.
    pub(super) records: HashMap<RecordId, Box<RecordEntry>>,
    pub(super) elsewhere: Elsewhere,
    pub(super) subscriptions: Subscriptions,
    pub(super) graph: Graph,
    pub(super) spaces: HashMap<ObjectName, Arc<Space>>,
    pub(super) sessions: HashMap<ObjectName, SpaceSession>,
    pub(super) sessions_started: u64,
    pub(super) kinds: HashMap<String, KnownKind>,
    pub(super) fleets: HashMap<ObjectName, FleetEntry>,
    pub(super) are_fleets_listed: bool,
    pub(super) enrollments: Enrollments,
    /// The labels of each namespace.
    pub(super) namespaces: HashMap<String, BTreeMap<String, String>>,
    /// The typed resources, by Kubernetes kind, that exist and are not being watched just now. Their objects are left
    /// alone, and are taken to exist.
    pub(super) paused_resources: Vec<String>,
}

/// A RecordKind as Records are served by it.
pub(crate) struct KnownKind {
    pub(crate) definition: Result<Arc<Definition>, Problem>,
    pub(crate) terminating: bool,
    /// Its deletion or its last edit is waiting, and a change to one of its Records may unblock it.
    pub(crate) pending: bool,
}

impl Index {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            records: HashMap::default(),
            elsewhere: Elsewhere::default(),
            subscriptions: Subscriptions::default(),
            graph: Graph::default(),
            spaces: HashMap::default(),
            sessions: HashMap::default(),
            sessions_started: 0,
            kinds: HashMap::default(),
            fleets: HashMap::default(),
            are_fleets_listed: false,
            enrollments: Enrollments::default(),
            namespaces: HashMap::default(),
            paused_resources: Vec::new(),
        }
    }

    // Records.

    pub(crate) fn record(&self, id: &RecordId) -> Option<&RecordEntry> {
        self.records.get(id).map(Box::as_ref)
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &RecordEntry> {
        self.records.values().map(Box::as_ref)
    }

    pub(super) fn subscribers(&self, topic: Topic<'_>) -> impl Iterator<Item = &RecordEntry> + use<'_> {
        self.subscriptions.subscribers(topic).filter_map(|id| self.record(id))
    }

    /// Those of stubs too.
    pub(crate) fn record_ids(&self) -> impl Iterator<Item = &RecordId> {
        self.records.keys().chain(self.elsewhere.iter().map(|(id, _)| id))
    }

    /// The UID of the Record of this name, in whichever shard.
    pub(crate) fn uid_of(&self, id: &RecordId) -> Option<&Arc<str>> {
        self.record(id).map(|entry| &entry.object.uid).or_else(|| Some(&self.elsewhere.get(id)?.uid))
    }

    pub(super) fn is_paused(&self, id: &RecordId) -> bool {
        self.paused_resources.iter().any(|paused| paused == id.resource())
    }

    /// Whether the index would hold this Record if it existed.
    pub(super) fn can_see(&self, id: &RecordId) -> bool {
        (self.config.watches)(id.namespace()) && !self.is_paused(id)
    }

    /// Whether the object that wrote an entry no longer exists.
    pub(super) fn is_gone(&self, author: &Author) -> bool {
        !self.is_paused(&author.record) && self.uid_of(&author.record) != Some(&author.uid)
    }

    pub(crate) fn is_config_map_read(&self, name: &ObjectName) -> bool {
        self.subscribers(Topic::ConfigMap(name)).next().is_some()
            || self.fleets.values().any(|fleet| fleet.refs.config_maps.contains(name))
    }

    // Kinds.

    pub(crate) fn knows_kind(&self, name: &str) -> bool {
        self.kinds.contains_key(name) || Definition::is_core(name)
    }

    pub(super) fn definition(&self, object: &RecordObject) -> Result<Arc<Definition>, Problem> {
        let name = &object.spec.kind;
        match self.kinds.get(name) {
            Some(kind) => kind.definition.clone(),
            None => Definition::core(name, &object.qualifiers()).map(Arc::new).ok_or_else(|| {
                let message = format!("there is no RecordKind {name}: create it, or correct spec.kind");
                Problem::new(Reason::UnknownKind, message)
            }),
        }
    }

    /// The live Records of a kind.
    pub(crate) fn records_of_kind(&self, name: &str) -> impl Iterator<Item = &RecordEntry> + use<'_> {
        self.subscribers(Topic::Kind(name)).filter(|entry| entry.is_live())
    }

    /// Their names, and those of the stubs of that kind.
    pub(crate) fn ids_of_kind(&self, name: &str) -> Vec<RecordId> {
        let whole = self.records_of_kind(name).map(|entry| &entry.object.id);
        let stubs = self.elsewhere.iter().filter(|(_, stub)| *stub.kind == name).map(|(id, _)| id);
        whole.chain(stubs).cloned().collect()
    }

    // Spaces and their buckets.

    pub(crate) fn space(&self, name: &ObjectName) -> Option<&Arc<Space>> {
        self.spaces.get(name)
    }

    pub(crate) fn spaces(&self) -> impl Iterator<Item = &Arc<Space>> {
        self.spaces.values()
    }

    pub(crate) fn session(&self, space: &ObjectName) -> Option<&SpaceSession> {
        self.sessions.get(space)
    }

    pub(crate) fn view(&self, space: &ObjectName, mode: ProviderMode) -> Option<&BucketView> {
        self.sessions.get(space)?.bucket(mode).view()
    }

    pub(super) fn views(&self) -> impl Iterator<Item = (&ObjectName, ProviderMode, &BucketView)> {
        self.sessions.iter().flat_map(|(space, session)| {
            let modes = [ProviderMode::Live, ProviderMode::Local].into_iter();
            modes.filter_map(move |mode| Some((space, mode, session.bucket(mode).view()?)))
        })
    }

    /// The Space, other than this one, that follows this bucket in this process.
    pub(crate) fn follower_of(&self, bucket: &BucketId, other_than: &ObjectName) -> Option<&ObjectName> {
        self.views().find(|(space, _, view)| *space != other_than && view.id() == bucket).map(|(space, ..)| space)
    }

    /// Whether some Space of this shard has still to hear from its NATS.
    pub(crate) fn is_any_opening(&self) -> bool {
        let mut served = self.spaces.iter().filter(|(_, space)| self.serves_space(space) && !space.is_finalized());
        served.any(|(name, _)| self.sessions.get(name).is_none_or(|it| matches!(it.live, BucketState::Opening)))
    }

    /// The live Records that claim a key in this Space.
    pub(crate) fn key_holders_in<'a>(&'a self, space: &'a ObjectName) -> impl Iterator<Item = &'a RecordEntry> {
        self.subscribers(Topic::Space(space)).filter(|entry| entry.is_live() && entry.holds_keys_in(space))
    }

    /// A Space's live Records. One of another namespace counts only if it holds a key, so that nobody can hold up the
    /// Space's deletion merely by naming it.
    pub(crate) fn records_of<'a>(&'a self, space: &'a ObjectName) -> impl Iterator<Item = &'a RecordEntry> {
        let is_local = move |object: &RecordObject| object.id.namespace() == space.namespace && object.space() == space;
        let live = self.subscribers(Topic::Space(space)).filter(|entry| entry.is_live());
        live.filter(move |entry| is_local(&entry.object) || entry.holds_keys_in(space))
    }

    /// Whether some Record's last write was refused by the Space's full store.
    pub(crate) fn is_store_full(&self, space: &ObjectName) -> bool {
        self.subscribers(Topic::FullStore(space)).any(RecordEntry::is_live)
    }

    /// Whether the Space's bucket holds a spec that this cluster wrote.
    pub(crate) fn holds_own_specs(&self, space: &ObjectName) -> bool {
        let mut specs = self.view(space, ProviderMode::Live).into_iter().flat_map(BucketView::operator_specs);
        specs.any(|(_, writer)| writer.author.cluster == self.config.cluster)
    }

    /// What this cluster's deleted Records have left in the bucket, and no Record claims or wants: whole records, by
    /// their base key, and the `.status` keys of workers that were offline when their spec was deleted.
    pub(crate) fn orphans(&self, space: &ObjectName) -> Option<OrphanedKeys> {
        let is_orphan = |base: &str, author: &Author| {
            author.cluster == self.config.cluster
                && !self.subscribers(Topic::Key(space, base)).any(|entry| entry.names_key(base))
        };
        let view = self.view(space, ProviderMode::Live)?;
        let specs =
            view.operator_specs().filter(|(key, it)| self.is_gone(&it.author) && is_orphan(key.base(), &it.author));
        let statuses = view.leftover_statuses().filter(|(base, deleter)| is_orphan(base, &deleter.author));
        let mut keys: Vec<String> = specs
            .map(|(key, _)| key.base().to_owned())
            .chain(statuses.map(|(base, _)| format!("{base}.status")))
            .collect();
        let count = i64::try_from(keys.len()).unwrap_or(i64::MAX);
        keys.sort_unstable();
        keys.truncate(ORPHAN_EXAMPLES);
        (count > 0).then_some(OrphanedKeys { count, examples: keys })
    }

    // Waking.

    pub(super) fn wake_topic(&self, topic: Topic<'_>, wake: &mut Wake) {
        wake.extend(self.subscribers(topic).map(|entry| Work::Reconcile(entry.target())));
    }

    pub(super) fn wake_record(&self, id: &RecordId, wake: &mut Wake) {
        wake.extend(self.record(id).map(|entry| Work::Reconcile(entry.target())));
    }

    /// Wakes the Records that a base key concerns, less the one that is dealing with it.
    pub(super) fn wake_key(&self, space: &ObjectName, base: &str, except: Option<&RecordId>, wake: &mut Wake) {
        let others = self.subscribers(Topic::Key(space, base)).filter(|entry| Some(&entry.object.id) != except);
        wake.extend(others.map(|entry| Work::Reconcile(entry.target())));
    }

    /// Wakes the Fleet of a Record that is a member.
    pub(super) fn wake_fleet_of(&self, object: &RecordObject, wake: &mut Wake) {
        self.wake_fleet_after(object, |rest| rest.for_answers, wake);
    }

    pub(super) fn wake_fleet_after(&self, member: &RecordObject, until: fn(Rest) -> Instant, wake: &mut Wake) {
        let fleet = member.fleet().and_then(|name| self.fleets.get_key_value(name));
        wake.extend(fleet.map(|(name, fleet)| Work::ReconcileFleet(name.clone(), fleet.rest.map(until))));
    }

    pub(super) fn wake_fleets(&self, is_concerned: impl Fn(&FleetRefs) -> bool, wake: &mut Wake) {
        let concerned = self.fleets.iter().filter(|(_, fleet)| is_concerned(&fleet.refs));
        wake.extend(concerned.map(|(name, _)| Work::ReconcileFleet(name.clone(), None)));
    }

    /// Wakes all that names a Space, and the Records' dependants, whose view of them includes their shard and their bucket.
    pub(super) fn wake_space_records(&self, space: &ObjectName, wake: &mut Wake) {
        self.wake_fleets(|fleet| fleet.space == *space, wake);
        self.wake_enrollments(|enrollment| space_of(enrollment) == *space, wake);
        for entry in self.subscribers(Topic::Space(space)) {
            wake.push(Work::Reconcile(entry.target()));
            self.wake_dependants_soon(&entry.object.id, wake);
        }
    }

    pub(super) fn wake_dependants_soon(&self, id: &RecordId, wake: &mut Wake) {
        wake.extend(self.subscribers(Topic::Record(id)).map(|entry| Work::ReconcileSoon(entry.target())));
    }
}
