//! Who a Fleet's new revision would change, how, and in which step.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::live::Live;
use crate::api::v1alpha1::FleetSpec;
use crate::api::{Problem, Reason};
use crate::cli::catalog::Catalog;
use crate::cli::fields::{Field, fields, summary};
use crate::cli::fleets::describe_step;
use crate::cli::output::{counted, examples, sections, table};
use crate::cli::records::ListedRecord;
use crate::fleet::{Candidate, Content, Policy, assign_steps, rollout_order};
use crate::record::{RecordObject, Summary, ValueSources, final_value, rank_of};

/// The most groups that a table lists.
const GROUPS_SHOWN: usize = 12;

#[derive(Serialize)]
pub(super) struct Rollout {
    /// How many members the Fleet has, those that would not change included.
    total: usize,
    steps: Vec<Step>,
    /// The members that would change alike, the largest group first.
    groups: Vec<Group>,
}

#[derive(Serialize)]
struct Step {
    takes: String,
    members: Vec<String>,
    /// How many of them could not be written now.
    away: usize,
}

#[derive(Serialize)]
struct Group {
    fields: Vec<Field>,
    members: Vec<String>,
}

pub(super) struct Proposal<'a> {
    pub(super) spec: &'a FleetSpec,
    pub(super) policy: &'a Policy,
    /// The stable revision, and the new one.
    pub(super) contents: [&'a Arc<Content>; 2],
    pub(super) catalog: &'a Catalog,
    /// What members' bindings are bound to.
    pub(super) sources: &'a ValueSources,
}

struct Member<'a> {
    object: &'a RecordObject,
    live: Option<&'a ListedRecord>,
    changes: Vec<Field>,
}

impl Member<'_> {
    fn is_away(&self) -> bool {
        self.object.spec.suspend
            || self.live.is_none_or(|live| {
                live.offline().is_some() || live.status.value.is_none() || live.summary() == Summary::Conflict
            })
    }
}

impl Rollout {
    /// The error is what would stall the rollout.
    pub(super) fn forecast(proposal: &Proposal<'_>, objects: &[&RecordObject], live: &Live) -> Result<Self, Problem> {
        let fleet = objects.first().and_then(|object| object.fleet());
        let [before, after] = proposal.contents.map(|content| ValueSources {
            fleets: fleet.into_iter().map(|fleet| (fleet.clone(), Ok(content.clone()))).collect(),
            ..proposal.sources.clone()
        });
        let mut members = Vec::new();
        for &object in objects {
            let kind = proposal.catalog.definition_of(object).ok_or_else(|| Problem::new(Reason::UnknownKind, ""));
            let new =
                kind.clone().and_then(|kind| kind.check_gateable().and_then(|()| final_value(object, &kind, &after)));
            let changes = match new {
                Ok(new) => fields(kind.and_then(|kind| final_value(object, &kind, &before)).ok().as_ref(), Some(&new)),
                Err(misfit) if misfit.is_stalled() => return Err(Policy::misfit(&object.id, &misfit)),
                Err(_) => Vec::new(),
            };
            members.push(Member { object, live: live.members.get(&object.id), changes });
        }
        proposal.policy.empty_selector(0, &objects.iter().map(|object| &*object.labels)).map_or(Ok(()), Err)?;

        let mut changing = rollout_order(proposal.policy, &members, |member| {
            let key = member.live.and_then(|live| live.status.current.key.as_deref());
            (&member.object.labels, key, rank_of(&member.object.id))
        });
        changing.retain(|member| !member.changes.is_empty());
        let candidates =
            changing.iter().map(|it| Candidate { labels: &it.object.labels, written_in: None, counts: !it.is_away() });
        let in_steps = assign_steps(proposal.policy, 0, &candidates.collect::<Vec<_>>());

        let step = |number| Step { takes: describe_step(proposal.spec, number), members: Vec::new(), away: 0 };
        let mut steps: Vec<_> = (0..=proposal.spec.rollout.steps.len()).map(step).collect();
        let mut groups = BTreeMap::new();
        for (member, number) in changing.into_iter().zip(in_steps) {
            let name = member.object.id.short_name();
            steps[number].members.push(name.clone());
            steps[number].away += usize::from(member.is_away());
            let group = groups.entry(serde_json::json!(member.changes).to_string());
            group.or_insert_with(|| Group { fields: member.changes.clone(), members: Vec::new() }).members.push(name);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| Reverse(group.members.len()));
        Ok(Self { total: objects.len(), steps, groups })
    }

    pub(super) fn to_text(&self, fleet: &str) -> String {
        let changing: usize = self.groups.iter().map(|group| group.members.len()).sum();
        let head = format!("The Fleet {fleet} would change {changing} of {}\n", counted(self.total, "member"));
        let step = |(number, step): (usize, &Step)| {
            [
                number.to_string(),
                step.takes.clone(),
                step.members.len().to_string(),
                step.away.to_string(),
                examples(&step.members),
            ]
        };
        let steps =
            table("STEP TAKES COUNT AWAY MEMBERS", self.steps.iter().enumerate().filter(|_| changing > 0).map(step));
        let group = |group: &Group| [group.members.len().to_string(), examples(&group.members), summary(&group.fields)];
        let mut groups = table("COUNT MEMBERS CHANGE", self.groups.iter().take(GROUPS_SHOWN).map(group));
        if self.groups.len() > GROUPS_SHOWN {
            groups = format!("{groups}and {} more groups, which -o json lists\n", self.groups.len() - GROUPS_SHOWN);
        }
        sections([head + &steps, groups])
    }
}
