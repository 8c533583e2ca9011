//! Asks the operator's own planner what it would do for each Record.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::buckets::{Address, Contents, Listing};
use super::change::{Action, Change, fields};
use crate::api::v1alpha1::{RemovalPolicy, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::cli::catalog::Catalog;
use crate::cli::fleet::Member;
use crate::cli::sources::Ingredients;
use crate::contract::parse_json;
use crate::lifecycle::{
    self, Author, Body, BucketId, Cause, Deletable, Desired, Digest, Goal, Instance, InstanceId, KeyLocation, KeyPair,
    LastWrite, Notice, Observed, OtherClaim, PersistedState, Plan, PlanInput, Progress, RecordId, SpecEntry, Step,
    WriterHeaders, WriterState,
};
use crate::operator::spec_entry;
use crate::record::stored::read_state;
use crate::record::{Definition, RecordObject, policy};

/// Stands for the instance id that the operator has yet to draw.
const UNDRAWN: InstanceId = InstanceId([0; 16]);

/// The cluster and the buckets, with the files' other objects applied.
pub(super) struct Outlook<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) spaces: &'a BTreeMap<ObjectName, Space>,
    pub(super) buckets: &'a BTreeMap<Address, Contents>,
    /// `None` with no cluster, where the marks in the bucket are all that is known of Records.
    pub(super) live: Option<&'a Live>,
    pub(super) before: &'a Ingredients,
    pub(super) after: &'a Ingredients,
    /// `None` if it is not known. Every mark is then taken to be this cluster's.
    pub(super) cluster_name: Option<Arc<str>>,
    /// The live Records' claims, and those of the Records forecast so far.
    pub(super) claims: HashMap<KeyLocation, Vec<OtherClaim>>,
}

/// The Records of some namespaces.
#[derive(Default)]
pub(super) struct Live {
    pub(super) namespaces: BTreeSet<String>,
    pub(super) members: BTreeMap<RecordId, Member>,
}

pub(super) fn row_of(member: &Member) -> PersistedState {
    read_state(&member.status, |_, bucket| bucket.starts_with("cotal_records_dev-"))
}

impl<'a> Outlook<'a> {
    pub(super) fn claim(&mut self, object: &RecordObject, state: &PersistedState) {
        for generation in state.instances() {
            let revision = generation.last_write().map(|last_write| last_write.revision);
            let rival = OtherClaim { record: object.id.clone(), uid: object.uid.clone(), revision };
            self.claims.entry(generation.location.clone()).or_default().push(rival);
        }
    }

    pub(super) fn forecast(&mut self, object: &RecordObject) -> Change {
        let id = &object.id;
        let mut change = Change {
            action: Action::Unchanged,
            kind: id.resource().to_owned(),
            namespace: id.namespace().to_owned(),
            name: id.name().to_owned(),
            key: None,
            note: None,
            fields: Vec::new(),
        };
        if let Err(problem) = self.fill_in(object, &mut change) {
            change.action = match problem.reason {
                Reason::Conflict => Action::Conflict,
                // The operator would wait for the kind, but nothing in the files or the cluster brings it.
                Reason::UnknownKind => Action::Stall,
                _ if problem.is_stalled() => Action::Stall,
                _ => Action::Wait,
            };
            change.note = Some(problem.message);
        }
        if let Some(member) = self.member(id).filter(|_| change.action == Action::Unchanged) {
            change.fields = fields(Some(&settings(&member.object)), Some(&settings(object)));
            change.action = if change.fields.is_empty() { Action::Unchanged } else { Action::Configure };
        }
        change
    }

    fn member(&self, id: &RecordId) -> Option<&'a Member> {
        self.live?.members.get(id)
    }

    fn fill_in(&mut self, object: &RecordObject, change: &mut Change) -> Result<(), Problem> {
        let kind = self.catalog.definition_of(object).ok_or_else(|| {
            Problem::new(
                Reason::UnknownKind,
                format!("there is no RecordKind {}: add it to the files", object.spec.kind),
            )
        })?;
        let allowed = self.spaces.get(&object.space()).map(|space| space.spec.allow_core_kinds.as_slice());
        kind.check_access(object.spec.observe_only, allowed.unwrap_or_default())?;
        if object.spec.observe_only {
            change.key = Some(kind.exact_key(&object.qualifiers())?.to_string());
            if self.live.is_some() && self.member(&object.id).is_none() {
                (change.action, change.note) = (Action::Create, Some("it only observes".to_owned()));
            }
            return Ok(());
        }

        let mut value = self.after.value_of(object)?;
        let key = kind.key(&object.qualifiers())?;
        kind.admit(object, &mut value)?;
        let desired = kind.desired(object, key, &value);
        let (me, state) = self.past(object, &kind);
        let replaced =
            state.current.as_ref().filter(|current| desired.replaces(current)).map(|old| old.location.clone());
        let kept = state.current.as_ref().filter(|_| replaced.is_none());
        let location = desired.location(kept.map_or(UNDRAWN, |current| current.id));
        let show_key = |location: &KeyLocation| Some(location.key.base().replace(&UNDRAWN.to_string(), "<instance>"));
        change.key = show_key(&location);
        change.fields = fields(self.value_at(replaced.as_ref().unwrap_or(&location), object).as_ref(), Some(&value));

        let plan = self.plan(object, me, desired, state);
        change.key = show_key(plan.state.current.as_ref().map_or(&location, |current| &current.location));
        self.claim(object, &plan.state);
        (change.action, change.note) = action(&plan)?;
        if let Some(old) = replaced {
            (change.action, change.note) = (Action::Replace, Some(retirement(object, &old, &location)));
        } else if change.action == Action::Adopt || change.action == Action::Unchanged {
            change.fields.retain(|_| matches!(plan.step, Step::Write { .. }));
        }
        Ok(())
    }

    /// Who the Record is to the planner, and what it remembers.
    fn past(&self, object: &RecordObject, kind: &Definition) -> (Author, PersistedState) {
        let member = self.member(&object.id);
        let uid = member.map_or_else(|| object.id.to_string().into(), |member| member.object.uid.clone());
        let cluster = self.cluster_name.clone().unwrap_or_default();
        let me = Author { cluster, record: object.id.clone(), uid, generation: i64::MAX };
        if self.live.is_some() {
            return (me, member.map(row_of).unwrap_or_default());
        }
        let last = self.signed(&object.id).last().and_then(|(location, listing, mark)| {
            let (revision, value) =
                (listing.entries.get(&location.key.spec())?.revision, self.value_at(&location, object)?);
            let last_write =
                LastWrite { bucket: listing.id.clone(), since: revision, revision, digest: Digest::of(&value) };
            let progress = Progress::Created(last_write);
            Some((mark.author.clone(), Instance { location, id: mark.instance, shape: kind.shape(&value), progress }))
        });
        let (author, current) = last.unzip();
        (author.unwrap_or(me), PersistedState { current, ..PersistedState::default() })
    }

    fn signed(&self, id: &RecordId) -> impl Iterator<Item = (KeyLocation, &'a Listing, &'a WriterHeaders)> {
        self.buckets.iter().flat_map(move |((space, mode), contents)| {
            let listing = if let Contents::Read(listing) = contents { Some(listing) } else { None };
            let keys = listing.and_then(|listing| Some((listing, listing.signed.get(id)?)));
            let keys = keys.into_iter().flat_map(|(listing, keys)| keys.iter().map(move |signed| (listing, signed)));
            keys.map(|(listing, (key, mark))| {
                (KeyLocation { space: space.clone(), mode: *mode, key: key.clone() }, listing, mark)
            })
        })
    }

    fn contents(&self, location: &KeyLocation) -> &'a Contents {
        self.buckets.get(&(location.space.clone(), location.mode)).unwrap_or(&Contents::Skipped)
    }

    fn value_at(&self, location: &KeyLocation, object: &RecordObject) -> Option<Value> {
        match self.contents(location) {
            Contents::Read(listing) => parse_json(listing.entries.get(&location.key.spec())?.value.as_deref()?).ok(),
            _ => self.before.value_of(&self.member(&object.id)?.object).ok(),
        }
    }

    fn plan(&self, object: &RecordObject, me: Author, desired: Desired, state: PersistedState) -> Plan {
        let claimed = state.instances().map(|generation| generation.location.clone());
        let locations =
            claimed.chain([desired.location(UNDRAWN)]).chain(self.signed(&object.id).map(|(location, ..)| location));
        let observed =
            Observed(locations.map(|location| (location.clone(), self.pair(&location, &me, &state))).collect());
        let mut input = PlanInput {
            me,
            goal: Goal::Present(desired),
            policy: policy(object),
            recorded: None,
            spare_instance: UNDRAWN,
        };
        // Recording a replacement and removing an old key first are steps on the way to the write that is of interest.
        input.policy.delete_first = false;
        let plan = lifecycle::plan(&input, state, &observed);
        if plan.step != Step::PersistStatus {
            return plan;
        }
        input.recorded = plan.state.current.as_ref().map(|current| current.id);
        Plan { notices: plan.notices, ..lifecycle::plan(&input, plan.state, &observed) }
    }

    fn pair(&self, location: &KeyLocation, me: &Author, state: &PersistedState) -> Result<KeyPair, Problem> {
        let (bucket, spec) = match self.contents(location) {
            Contents::Unusable(problem) => return Err(problem.clone()),
            Contents::Read(listing) => (listing.id.clone(), listing.entries.get(&location.key.spec()).map(spec_entry)),
            Contents::Skipped => {
                let last_write =
                    state.instances().filter(|held| held.location == *location).find_map(Instance::last_write);
                let entry =
                    |t: &LastWrite| SpecEntry { revision: t.revision, body: Body::Json(t.digest), writer: None };
                (
                    last_write.map_or_else(|| BucketId("".into()), |last_write| last_write.bucket.clone()),
                    last_write.map(entry),
                )
            }
        };
        let space = self.spaces.get(&location.space);
        let suspended = || Problem::new(Reason::Suspended, format!("the Space {} is suspended", location.space));
        let mark = spec.as_ref().and_then(|entry| entry.writer.as_deref());
        Ok(KeyPair {
            bucket,
            writer_state: mark.map_or(WriterState::Foreign, |mark| self.writer(&mark.author, space)),
            spec,
            status: None,
            other_claims: self
                .claims
                .get(location)
                .into_iter()
                .flatten()
                .filter(|rival| rival.record != me.record)
                .cloned()
                .collect(),
            verified: true,
            suspension: space.is_some_and(|space| space.spec.suspend).then(suspended),
            deletable: Deletable::Both,
        })
    }

    fn writer(&self, author: &Author, space: Option<&Space>) -> WriterState {
        if self.cluster_name.as_ref().is_some_and(|name| *name != author.cluster) {
            let inherited =
                space.is_some_and(|space| space.spec.take_over_from.iter().any(|from| **from == *author.cluster));
            return if inherited { WriterState::Gone } else { WriterState::Foreign };
        }
        let holds_on = |member: &Member| {
            member.object.uid == author.uid && member.status.retained_through < Some(author.generation)
        };
        // An object that cannot be seen must be assumed to exist.
        let seen = self.live.is_some_and(|live| live.namespaces.contains(author.record.namespace()));
        if !seen || self.member(&author.record).is_some_and(holds_on) { WriterState::Live } else { WriterState::Gone }
    }
}

/// All of the spec, with the qualifiers and the value that a [`RecordObject`] keeps apart.
fn settings(object: &RecordObject) -> Value {
    let mut spec = json!(object.spec);
    spec["qualifiers"] = json!(object.qualifiers());
    spec["value"] = object.value.as_deref().and_then(|text| parse_json(text.as_bytes()).ok()).unwrap_or_default();
    spec
}

fn action(plan: &Plan) -> Result<(Action, Option<String>), Problem> {
    let noted = |action, note: &str| Ok((action, Some(note.to_owned())));
    let takes_over = plan.notices.iter().any(|notice| matches!(notice, Notice::Adopted(_) | Notice::Reclaimed(_)));
    match plan.step {
        Step::Write { cause: Cause::Create, .. } => Ok((Action::Create, None)),
        Step::Write { cause: Cause::Update, .. } => Ok((Action::Update, None)),
        Step::Write { cause: Cause::Adopt, .. } => Ok((Action::Adopt, None)),
        Step::Write { cause: Cause::Revert | Cause::Overwrite, .. } => {
            noted(Action::Update, "over someone else's write")
        }
        _ if takes_over => noted(Action::Adopt, "the key holds this value, so nothing is written"),
        _ => plan.synced.clone().map(|()| (Action::Unchanged, None)),
    }
}

fn retirement(object: &RecordObject, old: &KeyLocation, new: &KeyLocation) -> String {
    let fate = match (object.spec.removal_policy, object.spec.delete_first) {
        (RemovalPolicy::Retain, _) => "is retained",
        (RemovalPolicy::Delete, true) => "is deleted first",
        (RemovalPolicy::Delete, false) => "is deleted once the new key is Ready",
    };
    let moves = (&old.space, old.mode) != (&new.space, new.mode);
    let there = if moves { format!(" in {} ({:?})", old.space, old.mode) } else { String::new() };
    format!("{}{there} {fate}", old.key)
}
