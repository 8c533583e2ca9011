//! Records, counted by Space and grouped by reason.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::health::Health;
use crate::api::v1alpha1::SpaceStatus;
use crate::api::{Decoded, Fields, ObjectName, printable};
use crate::cli::output::{examples, excerpt, or_none, table};
use crate::cli::records::{ListedRecord, NOT_SEEN, Selection};
use crate::record::Summary;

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
    /// How many of them, in any state, have a worker that has stopped pinging.
    offline: usize,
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
            offline: 0,
            listed: object.is_some(),
        }
    }

    /// Whether it has no Record, and no operator has reported on it.
    fn is_unused(&self) -> bool {
        self.total == 0 && self.bucket.is_none() && self.health.reason == NOT_SEEN.0
    }

    fn count(&self, state: Summary) -> usize {
        self.records.get(state.label()).copied().unwrap_or_default()
    }

    pub(super) fn needs_attention(&self) -> bool {
        (self.listed && !self.health.ready) || self.count(Summary::Ready) < self.total || self.has_offline()
    }

    pub(super) fn has_offline(&self) -> bool {
        self.offline > 0
    }

    pub(super) fn complaint(&self) -> Option<String> {
        self.health.complaint("Space").filter(|_| self.listed)
    }
}

pub(super) fn spaces(
    listed: &[Decoded],
    members: &[ListedRecord],
    replicating: &[ObjectName],
    selection: &Selection,
    display: impl Fn(&ObjectName) -> String,
) -> Vec<SpaceRow> {
    let named = listed.iter().map(|object| (ObjectName::of(&object.metadata), object));
    let mut rows: BTreeMap<_, _> = named
        .filter(|(name, _)| selection.takes_space(name))
        .map(|(name, object)| (name.clone(), SpaceRow::new(display(&name), Some(object))))
        .collect();
    for member in members {
        let row =
            rows.entry(member.object.space().clone()).or_insert_with_key(|name| SpaceRow::new(display(name), None));
        row.total += 1;
        row.offline += usize::from(member.offline().is_some());
        *row.records.entry(member.summary().label()).or_default() += 1;
    }
    // A Space that only gives a ReplicationGroup its login needs no operator.
    for (_, row) in rows.iter_mut().filter(|(name, row)| replicating.contains(name) && row.is_unused()) {
        (row.health.ready, row.health.reason, row.health.message) = (true, "ReplicationOnly".into(), String::new());
    }
    rows.into_values().collect()
}

pub(super) fn space_table(rows: &[SpaceRow]) -> String {
    let states = STATES.map(Summary::label).join(" ").to_uppercase();
    let cells = |row: &SpaceRow| {
        let about =
            [row.health.name.clone(), row.health.reason.clone(), or_none(row.bucket.as_ref()), row.total.to_string()];
        about.into_iter().chain(STATES.map(|state| row.count(state).to_string())).chain([row.offline.to_string()])
    };
    table(&format!("SPACE STATE BUCKET RECORDS {states} OFFLINE"), rows.iter().map(cells))
}

/// Records that are alike in their labels and fields, or with neither `--by` nor `--by-field` in their Space, and in their reason.
#[derive(Serialize)]
pub(super) struct Group<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    space: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<&'a str, Option<&'a str>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fields: BTreeMap<&'a str, Option<&'a Value>>,
    ready: bool,
    reason: &'a str,
    /// That of the first Record.
    message: &'a str,
    count: usize,
    offline: usize,
    records: Vec<String>,
}

/// Which Records are listed, and by what they are grouped.
#[derive(Clone, Copy)]
pub(super) struct Grouping<'a> {
    pub(super) labels: &'a [String],
    /// JSON pointers into the worker's status.
    pub(super) fields: &'a [String],
    pub(super) only_not_ready: bool,
    pub(super) only_offline: bool,
}

impl Grouping<'_> {
    pub(super) fn is_by_space(self) -> bool {
        self.labels.is_empty() && self.fields.is_empty()
    }

    /// The reason and message to list a Record under, if it is listed.
    fn why(self, member: &ListedRecord) -> Option<(&str, &str)> {
        let is_ready = member.summary() == Summary::Ready;
        if self.only_offline {
            return member.offline().filter(|_| !(self.only_not_ready && is_ready));
        }
        (!is_ready || !(self.only_not_ready || self.is_by_space())).then(|| member.why())
    }
}

/// What is not ready comes first, and of that the largest group.
pub(super) fn groups<'a>(
    members: &'a [ListedRecord],
    grouping: Grouping<'a>,
    selection: &Selection,
    display: impl Fn(&ObjectName) -> String,
) -> Vec<Group<'a>> {
    let one_each = grouping.is_by_space() && (grouping.only_not_ready || grouping.only_offline);
    let mut groups = BTreeMap::new();
    for member in members {
        let (object, Some((reason, message))) = (&member.object, grouping.why(member)) else { continue };
        let value = |label: &str| Some(object.labels.get(label)?.as_str());
        let labels: BTreeMap<_, _> = grouping.labels.iter().map(|label| (label.as_str(), value(label))).collect();
        let field = |path| member.status.value.as_ref()?.pointer(path);
        let fields: BTreeMap<_, _> = grouping.fields.iter().map(|path| (path.as_str(), field(path))).collect();
        let spelled: Vec<_> = fields.values().map(|value| value.map(Value::to_string)).collect();
        let space = grouping.is_by_space().then(|| display(object.space()));
        let group = groups
            .entry((space.clone(), labels.clone(), spelled, reason, one_each.then_some(&object.id)))
            .or_insert_with(|| Group {
                space,
                labels,
                fields,
                ready: true,
                reason,
                message,
                count: 0,
                offline: 0,
                records: Vec::new(),
            });
        group.ready &= member.summary() == Summary::Ready;
        group.count += 1;
        group.offline += usize::from(member.offline().is_some());
        group.records.push(selection.record_name(&object.id));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.ready, Reverse(group.count)));
    groups
}

pub(super) fn group_table(groups: &[Group<'_>], grouping: Grouping<'_>) -> String {
    let Grouping { labels, fields, .. } = grouping;
    let title = |name: &String| printable(name.rsplit('/').next().unwrap_or(name)).replace(' ', "_").to_uppercase();
    let titles: Vec<_> = labels.iter().chain(fields).map(title).collect();
    let first = if grouping.is_by_space() { "SPACE".to_owned() } else { titles.join(" ") };
    let any_offline = groups.iter().any(|group| group.offline > 0);
    let cells = |group: &Group<'_>| {
        let values = labels.iter().map(|label| or_none(group.labels.get(label.as_str()).copied().flatten()));
        let as_text = |value: &Value| value.as_str().map_or_else(|| excerpt(value), str::to_owned);
        let values = values
            .chain(fields.iter().map(|path| or_none(group.fields.get(path.as_str()).copied().flatten().map(as_text))));
        let counts = [group.count].into_iter().chain(any_offline.then_some(group.offline)).map(|it| it.to_string());
        let rest = [group.reason.to_owned()]
            .into_iter()
            .chain(counts)
            .chain([examples(&group.records), group.message.to_owned()]);
        group.space.clone().into_iter().chain(values).chain(rest).collect::<Vec<_>>()
    };
    let counts = if any_offline { "COUNT OFFLINE" } else { "COUNT" };
    table(&format!("{first} REASON {counts} RECORDS MESSAGE"), groups.iter().map(cells))
}
