//! Turns what the operator would do for each Record into the change that `diff` shows.

use serde_json::Value;

use super::buckets::Contents;
use super::change::{Action, Change};
use super::model::{Model, settings, state_of};
use super::simulation::{Effects, Simulation};
use crate::api::v1alpha1::RemovalPolicy;
use crate::api::{Problem, Reason};
use crate::cli::fields::fields;
use crate::contract::parse_json;
use crate::lifecycle::{Cause, Instance, KeyLocation, PersistedState};
use crate::record::value::compose;
use crate::record::{RecordObject, ValueSources};

/// The change to each of these Records. `before` holds the cluster's sources, and `after` those with the files applied.
pub(super) fn forecast(
    model: &Model<'_>,
    records: &[&RecordObject],
    before: &ValueSources,
    after: &ValueSources,
) -> Vec<Change> {
    let (mut index, starting_states) = model.index(records);
    let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
    let effects = Simulation::run(&mut index, after, &ids);
    let change = |(record, was): (&&RecordObject, &PersistedState)| {
        let (effects, status) = (effects.get(&record.id)?, index.record(&record.id)?.status());
        let now = state_of(status);
        Some(Forecast { model, before, record, effects, was: was.current.as_ref(), now: now.current.as_ref() }.change())
    };
    records.iter().zip(&starting_states).filter_map(change).collect()
}

struct Forecast<'a> {
    model: &'a Model<'a>,
    before: &'a ValueSources,
    record: &'a RecordObject,
    effects: &'a Effects,
    /// The Record's current instance before the files are applied, and after.
    was: Option<&'a Instance>,
    now: Option<&'a Instance>,
}

impl Forecast<'_> {
    fn change(&self) -> Change {
        let (id, member) = (&self.record.id, self.model.member(&self.record.id));
        let (mut action, note) = self.action();
        let mut changed = match (action, &self.effects.wanted) {
            (Action::Unchanged, _) | (_, None) => Vec::new(),
            (Action::Adopt, _) if self.effects.written.is_none() => Vec::new(),
            (_, Some((_, value))) => fields(self.value_before().as_ref(), parse_json(value).ok().as_ref()),
        };
        if let Some(member) = member.filter(|_| action == Action::Unchanged) {
            changed = fields(Some(&settings(&member.object)), Some(&settings(self.record)));
            action = if changed.is_empty() { Action::Unchanged } else { Action::Configure };
        }
        let (kind, namespace, name) = (id.resource().to_owned(), id.namespace().to_owned(), id.name().to_owned());
        Change { action, kind, namespace, name, key: self.key(), note, fields: changed, rollout: None }
    }

    fn action(&self) -> (Action, Option<String>) {
        let noted = |action, note: &str| (action, Some(note.to_owned()));
        if let Some(problem) = &self.effects.problem {
            return noted(action_for(problem), &problem.message);
        }
        if self.record.spec.observe_only {
            let is_new = self.model.live.is_some() && self.model.member(&self.record.id).is_none();
            return if is_new { noted(Action::Create, "it only observes") } else { (Action::Unchanged, None) };
        }
        match (self.effects.written, self.replacement()) {
            (_, Some((old, new))) => noted(Action::Replace, &retirement(self.record, old, new)),
            (Some(Cause::Create), _) => (Action::Create, None),
            (Some(Cause::Update | Cause::Repair), _) => (Action::Update, None),
            (Some(Cause::Adopt), _) => (Action::Adopt, None),
            (Some(Cause::Revert | Cause::Overwrite), _) => noted(Action::Update, "over someone else's write"),
            (None, _) if self.effects.takes_over => {
                noted(Action::Adopt, "the key holds this value, so nothing is written")
            }
            (None, _) => (Action::Unchanged, None),
        }
    }

    /// The old key and the new, if the Record gets a new instance.
    fn replacement(&self) -> Option<(&KeyLocation, &KeyLocation)> {
        let (was, now) = self.was.zip(self.now)?;
        ((was.id, &was.location) != (now.id, &now.location)).then_some((&was.location, &now.location))
    }

    fn key(&self) -> Option<String> {
        if self.record.spec.observe_only {
            let kind = self.model.catalog.definition_of(self.record)?;
            return Some(kind.exact_key(&self.record.qualifiers()).ok()?.to_string());
        }
        let held = self.now.filter(|_| self.effects.problem.is_none()).map(|now| now.location.key.base());
        let key = held.or_else(|| Some(&self.effects.wanted.as_ref()?.0))?;
        Some(key.replace(&self.effects.undrawn.to_string(), "<instance>"))
    }

    /// What the Record's key holds now. If its bucket was not read, that is taken to be what the Record asks for now.
    fn value_before(&self) -> Option<Value> {
        let held = self.was.or(self.now).map(|instance| &instance.location);
        let address = held.map_or_else(
            || (self.record.space().clone(), self.record.spec.provider_mode),
            |it| (it.space.clone(), it.mode),
        );
        if let Some(Contents::Read(_, entries)) = self.model.buckets.get(&address) {
            let wanted = || Some(format!("{}.spec", self.effects.wanted.as_ref()?.0));
            let key = held.map(|location| location.key.spec()).or_else(wanted)?;
            return parse_json(entries.get(&key)?.value.as_deref()?).ok();
        }
        Some(compose(&self.model.member(&self.record.id)?.object, self.before).ok()?.value)
    }
}

fn action_for(problem: &Problem) -> Action {
    match problem.reason {
        Reason::Conflict => Action::Conflict,
        // The operator would wait for the kind, but nothing in the files or the cluster brings it.
        Reason::UnknownKind => Action::Stall,
        _ if problem.is_stalled() => Action::Stall,
        _ => Action::Wait,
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
