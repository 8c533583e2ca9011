//! Records, counted by Space and grouped by reason.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Args, Health};
use crate::api::v1alpha1::SpaceStatus;
use crate::api::{Decoded, Fields, ObjectName, printable};
use crate::cli::fleet::{Member, Selection};
use crate::cli::output::{or_none, table};
use crate::record::Summary;

/// How many of a group's Records a table names.
const EXAMPLES: usize = 3;

const STATES: [Summary; 6] =
    [Summary::Ready, Summary::Stale, Summary::Unconfirmed, Summary::Pending, Summary::Conflict, Summary::Stalled];

#[derive(Serialize)]
pub(super) struct SpaceRow {
    #[serde(flatten)]
    health: Health,
    bucket: Option<String>,
    total: usize,
    /// How many Records are in each state.
    records: BTreeMap<&'static str, usize>,
    /// False for one that Records name and that was not listed: it is missing, forbidden or in another namespace.
    #[serde(skip)]
    listed: bool,
}

impl SpaceRow {
    fn new(name: String, object: Option<&Decoded>) -> Self {
        let status: Option<SpaceStatus> = object.and_then(|object| object.status().and_then(Fields::parse).ok());
        Self {
            health: match object {
                Some(object) => Health::of(name, object),
                None => Health { name, ready: false, reason: "NotListed".into(), message: String::new() },
            },
            bucket: status.and_then(|status| status.bucket).map(|bucket| bucket.name),
            total: 0,
            records: STATES.iter().map(|state| (state.label(), 0)).collect(),
            listed: object.is_some(),
        }
    }

    fn count(&self, state: Summary) -> usize {
        self.records.get(state.label()).copied().unwrap_or_default()
    }

    pub(super) fn needs_attention(&self) -> bool {
        (self.listed && !self.health.ready) || self.count(Summary::Ready) < self.total
    }

    pub(super) fn complaint(&self) -> Option<String> {
        self.health.complaint("Space").filter(|_| self.listed)
    }
}

pub(super) fn spaces(
    listed: &[Decoded],
    members: &[Member],
    selection: &Selection,
    display: impl Fn(&ObjectName) -> String,
) -> Vec<SpaceRow> {
    let named = listed.iter().map(|object| (ObjectName::of(&object.metadata), object));
    let mut rows: BTreeMap<_, _> = named
        .filter(|(name, _)| selection.takes_space(name))
        .map(|(name, object)| (name.clone(), SpaceRow::new(display(&name), Some(object))))
        .collect();
    for member in members {
        let row = rows.entry(member.object.space()).or_insert_with_key(|name| SpaceRow::new(display(name), None));
        row.total += 1;
        *row.records.entry(member.summary().label()).or_default() += 1;
    }
    rows.into_values().collect()
}

pub(super) fn space_table(rows: &[SpaceRow]) -> String {
    let states = STATES.map(Summary::label).join(" ").to_uppercase();
    let cells = |row: &SpaceRow| {
        let about =
            [row.health.name.clone(), row.health.reason.clone(), or_none(row.bucket.as_ref()), row.total.to_string()];
        about.into_iter().chain(STATES.map(|state| row.count(state).to_string()))
    };
    table(&format!("SPACE STATE BUCKET RECORDS {states}"), rows.iter().map(cells))
}

/// Records that are alike in their labels, or without `--by` in their Space, and in their reason.
#[derive(Serialize)]
pub(super) struct Group<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    space: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<&'a str, Option<&'a str>>,
    ready: bool,
    reason: &'a str,
    /// That of the first Record.
    message: &'a str,
    count: usize,
    records: Vec<String>,
}

/// What is not ready comes first, and of that the largest group.
pub(super) fn groups<'a>(
    members: &'a [Member],
    args: &'a Args,
    display: impl Fn(&ObjectName) -> String,
) -> Vec<Group<'a>> {
    let by_label = !args.by.is_empty();
    let (with_ready, one_each) = (by_label && !args.not_ready, !by_label && args.not_ready);
    let mut groups = BTreeMap::new();
    for member in members.iter().filter(|member| with_ready || member.summary() != Summary::Ready) {
        let (object, (reason, message)) = (&member.object, member.why());
        let value = |label: &str| Some(object.labels.get(label)?.as_str());
        let labels: BTreeMap<_, _> = args.by.iter().map(|label| (label.as_str(), value(label))).collect();
        let space = (!by_label).then(|| display(&object.space()));
        let ready = member.summary() == Summary::Ready;
        let group = groups
            .entry((space.clone(), labels.clone(), reason, one_each.then_some(&object.id)))
            .or_insert_with(|| Group { space, labels, ready, reason, message, count: 0, records: Vec::new() });
        group.count += 1;
        group.records.push(args.selection.record_name(&object.id));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.ready, Reverse(group.count)));
    groups
}

pub(super) fn group_table(groups: &[Group<'_>], labels: &[String]) -> String {
    let titles = labels.iter().map(|label| printable(label.rsplit('/').next().unwrap_or(label)).to_uppercase());
    let first = if labels.is_empty() { "SPACE".to_owned() } else { titles.collect::<Vec<_>>().join(" ") };
    let cells = |group: &Group<'_>| {
        let values = labels.iter().map(|label| or_none(group.labels.get(label.as_str()).copied().flatten()));
        let mut examples = group.records.iter().take(EXAMPLES).cloned().collect::<Vec<_>>().join(",");
        if group.count > EXAMPLES {
            examples.push_str(",…");
        }
        let rest = [group.reason.to_owned(), group.count.to_string(), examples, group.message.to_owned()];
        group.space.clone().into_iter().chain(values).chain(rest).collect::<Vec<_>>()
    };
    table(&format!("{first} REASON COUNT RECORDS MESSAGE"), groups.iter().map(cells))
}
