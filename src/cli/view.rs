//! A record as `get` and `watch` show it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::catalog::Catalog;
use super::extent::Snapshot;
use super::output::{excerpt, or_none};
use crate::contract::{Form, Merge, Merged, OBSERVED_SPEC_REVISION, RecordKey, Stored, StoredStatus, parse_json};

pub(super) const HEADER: &str = "KEY STATE SPEC-REV OBSERVED-REV SPEC STATUS";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct View {
    pub(super) key: String,
    pub(super) state: State,
    #[serde(flatten)]
    pub(super) record: Option<Merged>,
    /// Why there is no record to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) problem: Option<String>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
pub(super) enum State {
    /// The status answers this spec, whatever it says.
    Answered,
    Stale,
    Unanswered,
    Atomic,
    Deleted,
    /// The halves make no record.
    Broken,
}

impl View {
    pub(super) fn of(key: &RecordKey, record: Merged) -> Self {
        let state = match &record.status {
            None if key.form() == Form::Atomic => State::Atomic,
            None => State::Unanswered,
            Some(_) if record.stale_projection => State::Stale,
            Some(_) => State::Answered,
        };
        Self { key: key.to_string(), state, record: Some(record), problem: None }
    }

    pub(super) fn deleted(key: &RecordKey) -> Self {
        Self { key: key.to_string(), state: State::Deleted, record: None, problem: None }
    }

    /// `None` if neither half is live.
    pub(super) fn within(snapshot: &Snapshot, key: &RecordKey) -> Option<Self> {
        merge(snapshot, key).transpose().map(|merged| match merged {
            Ok(record) => Self::of(key, record),
            Err(problem) => Self { state: State::Broken, problem: Some(problem), ..Self::deleted(key) },
        })
    }

    /// Every live record. A key that is no record's is passed over, as the contract asks.
    pub(super) fn all(snapshot: &Snapshot, catalog: &Catalog) -> BTreeMap<RecordKey, Self> {
        let keys = snapshot.keys().filter_map(|key| Some(catalog.locate(key)?.key));
        keys.filter_map(|key| Some((key.clone(), Self::within(snapshot, &key)?))).collect()
    }

    pub(super) fn cells(&self) -> [String; 6] {
        let spec = self.record.as_ref().map(|record| &record.spec);
        let status = self.record.as_ref().and_then(|record| record.status.as_ref());
        let answer = status.map(|status| {
            let mut value = status.value.clone();
            value.as_object_mut().map(|members| members.remove(OBSERVED_SPEC_REVISION));
            excerpt(&value)
        });
        [
            self.key.clone(),
            format!("{:?}", self.state),
            or_none(spec.map(|spec| spec.revision)),
            or_none(status.map(|status| status.observed_spec_revision)),
            or_none(spec.map(|spec| excerpt(&spec.value))),
            or_none(answer.as_ref().or(self.problem.as_ref())),
        ]
    }
}

fn merge(snapshot: &Snapshot, key: &RecordKey) -> Result<Option<Merged>, String> {
    let half = |name: Option<String>| {
        let Some(entry) = name.and_then(|name| snapshot.get(&name)) else { return Ok(None) };
        let value = entry.value.as_deref().map(parse_json).transpose();
        let value = value.map_err(|error| format!("{} is not JSON: {error}", entry.key))?;
        Ok::<_, String>(value.map(|value| Stored { value, revision: entry.revision }))
    };
    let status = half(key.status())?.map(StoredStatus::try_from).transpose().map_err(|error| error.to_string())?;
    match Merge::of(half(Some(key.spec()))?.as_ref(), status.as_ref()) {
        Merge::Absent => Ok(None),
        Merge::Whole(record) => Ok(Some(record)),
        Merge::StatusAlone => Err("it has a status and no spec".to_owned()),
        Merge::StatusAhead => Err("its status answers a later spec than the bucket holds".to_owned()),
    }
}
