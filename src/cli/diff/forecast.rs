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
    self, Author, Body, BucketId, Cause, Deletable, Desired, Digest, Generation, Goal, InstanceId, Mark, Notice,
    Observed, Pair, Place, Plan, Progress, RecordId, Rival, Row, SpecEntry, Step, Tenure, Wish, Writer,
};
use crate::operator::spec_entry;
use crate::record::stored::read_row;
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
    pub(super) claims: HashMap<Place, Vec<Rival>>,
}

/// The Records of some namespaces.
#[derive(Default)]
pub(super) struct Live {
    pub(super) namespaces: BTreeSet<String>,
    pub(super) members: BTreeMap<RecordId, Member>,
}

pub(super) fn row_of(member: &Member) -> Row {
    read_row(&member.status, |_, bucket| bucket.starts_with("cotal_records_dev-"))
}

impl<'a> Outlook<'a> {
    pub(super) fn claim(&mut self, object: &RecordObject, row: &Row) {
        for generation in row.generations() {
            let revision = generation.tenure().map(|tenure| tenure.revision);
            let rival = Rival { record: object.id.clone(), uid: object.uid.clone(), revision };
            self.claims.entry(generation.place.clone()).or_default().push(rival);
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
        let (me, row) = self.past(object, &kind);
        let replaced = row.current.as_ref().filter(|current| desired.replaces(current)).map(|old| old.place.clone());
        let kept = row.current.as_ref().filter(|_| replaced.is_none());
        let place = desired.place(kept.map_or(UNDRAWN, |current| current.instance));
        let show_key = |place: &Place| Some(place.key.base().replace(&UNDRAWN.to_string(), "<instance>"));
        change.key = show_key(&place);
        change.fields = fields(self.value_at(replaced.as_ref().unwrap_or(&place), object).as_ref(), Some(&value));

        let plan = self.plan(object, me, desired, row);
        change.key = show_key(plan.row.current.as_ref().map_or(&place, |current| &current.place));
        self.claim(object, &plan.row);
        (change.action, change.note) = action(&plan)?;
        if let Some(old) = replaced {
            (change.action, change.note) = (Action::Replace, Some(retirement(object, &old, &place)));
        } else if change.action == Action::Adopt || change.action == Action::Unchanged {
            change.fields.retain(|_| matches!(plan.step, Step::Write { .. }));
        }
        Ok(())
    }

    /// Who the Record is to the planner, and what it remembers.
    fn past(&self, object: &RecordObject, kind: &Definition) -> (Author, Row) {
        let member = self.member(&object.id);
        let uid = member.map_or_else(|| object.id.to_string().into(), |member| member.object.uid.clone());
        let cluster = self.cluster_name.clone().unwrap_or_default();
        let me = Author { cluster, record: object.id.clone(), uid, generation: i64::MAX };
        if self.live.is_some() {
            return (me, member.map(row_of).unwrap_or_default());
        }
        let last = self.signed(&object.id).last().and_then(|(place, listing, mark)| {
            let (revision, value) = (listing.entries.get(&place.key.spec())?.revision, self.value_at(&place, object)?);
            let tenure = Tenure { bucket: listing.id.clone(), since: revision, revision, digest: Digest::of(&value) };
            let progress = Progress::Created(tenure);
            Some((
                mark.author.clone(),
                Generation { place, instance: mark.instance, shape: kind.shape(&value), progress },
            ))
        });
        let (author, current) = last.unzip();
        (author.unwrap_or(me), Row { current, ..Row::default() })
    }

    fn signed(&self, id: &RecordId) -> impl Iterator<Item = (Place, &'a Listing, &'a Mark)> {
        self.buckets.iter().flat_map(move |((space, mode), contents)| {
            let listing = if let Contents::Read(listing) = contents { Some(listing) } else { None };
            let keys = listing.and_then(|listing| Some((listing, listing.signed.get(id)?)));
            let keys = keys.into_iter().flat_map(|(listing, keys)| keys.iter().map(move |signed| (listing, signed)));
            keys.map(|(listing, (key, mark))| {
                (Place { space: space.clone(), mode: *mode, key: key.clone() }, listing, mark)
            })
        })
    }

    fn contents(&self, place: &Place) -> &'a Contents {
        self.buckets.get(&(place.space.clone(), place.mode)).unwrap_or(&Contents::Skipped)
    }

    fn value_at(&self, place: &Place, object: &RecordObject) -> Option<Value> {
        match self.contents(place) {
            Contents::Read(listing) => parse_json(listing.entries.get(&place.key.spec())?.value.as_deref()?).ok(),
            _ => self.before.value_of(&self.member(&object.id)?.object).ok(),
        }
    }

    fn plan(&self, object: &RecordObject, me: Author, desired: Desired, row: Row) -> Plan {
        let claimed = row.generations().map(|generation| generation.place.clone());
        let places = claimed.chain([desired.place(UNDRAWN)]).chain(self.signed(&object.id).map(|(place, ..)| place));
        let observed = Observed(places.map(|place| (place.clone(), self.pair(&place, &me, &row))).collect());
        let mut wish =
            Wish { me, goal: Goal::Present(desired), policy: policy(object), recorded: None, spare_instance: UNDRAWN };
        // Recording a replacement and removing an old key first are steps on the way to the write that is of interest.
        wish.policy.delete_first = false;
        let plan = lifecycle::plan(&wish, row, &observed);
        if plan.step != Step::Record {
            return plan;
        }
        wish.recorded = plan.row.current.as_ref().map(|current| current.instance);
        Plan { notices: plan.notices, ..lifecycle::plan(&wish, plan.row, &observed) }
    }

    fn pair(&self, place: &Place, me: &Author, row: &Row) -> Result<Pair, Problem> {
        let (bucket, spec) = match self.contents(place) {
            Contents::Unusable(problem) => return Err(problem.clone()),
            Contents::Read(listing) => (listing.id.clone(), listing.entries.get(&place.key.spec()).map(spec_entry)),
            Contents::Skipped => {
                let tenure = row.generations().filter(|held| held.place == *place).find_map(Generation::tenure);
                let entry = |t: &Tenure| SpecEntry { revision: t.revision, body: Body::Json(t.digest), mark: None };
                (tenure.map_or_else(|| BucketId("".into()), |tenure| tenure.bucket.clone()), tenure.map(entry))
            }
        };
        let space = self.spaces.get(&place.space);
        let suspended = || Problem::new(Reason::Suspended, format!("the Space {} is suspended", place.space));
        let mark = spec.as_ref().and_then(|entry| entry.mark.as_deref());
        Ok(Pair {
            bucket,
            writer: mark.map_or(Writer::Stranger, |mark| self.writer(&mark.author, space)),
            spec,
            status: None,
            rivals: self
                .claims
                .get(place)
                .into_iter()
                .flatten()
                .filter(|rival| rival.record != me.record)
                .cloned()
                .collect(),
            verified: true,
            hold: space.is_some_and(|space| space.spec.suspend).then(suspended),
            deletable: Deletable::Both,
        })
    }

    fn writer(&self, author: &Author, space: Option<&Space>) -> Writer {
        if self.cluster_name.as_ref().is_some_and(|name| *name != author.cluster) {
            let inherited =
                space.is_some_and(|space| space.spec.take_over_from.iter().any(|from| **from == *author.cluster));
            return if inherited { Writer::Gone } else { Writer::Stranger };
        }
        let holds_on = |member: &Member| {
            member.object.uid == author.uid && member.status.retained_through < Some(author.generation)
        };
        // An object that cannot be seen must be assumed to exist.
        let seen = self.live.is_some_and(|live| live.namespaces.contains(author.record.namespace()));
        if !seen || self.member(&author.record).is_some_and(holds_on) { Writer::Live } else { Writer::Gone }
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

fn retirement(object: &RecordObject, old: &Place, new: &Place) -> String {
    let fate = match (object.spec.removal_policy, object.spec.delete_first) {
        (RemovalPolicy::Retain, _) => "is retained",
        (RemovalPolicy::Delete, true) => "is deleted first",
        (RemovalPolicy::Delete, false) => "is deleted once the new key is Ready",
    };
    let moves = (&old.space, old.mode) != (&new.space, new.mode);
    let there = if moves { format!(" in {} ({:?})", old.space, old.mode) } else { String::new() };
    format!("{}{there} {fate}", old.key)
}
