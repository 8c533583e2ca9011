//! How the two halves of a split record make one view. They are written apart, so a reader can catch any pair.

use serde::Serialize;
use serde_json::Value;

use super::{InvalidStatus, Revision, observed_spec_revision};

/// A live key's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stored {
    /// The value.
    pub value: Value,
    /// The key's revision.
    pub revision: Revision,
}

/// A live status that names its spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredStatus {
    /// The whole value.
    pub value: Value,
    /// The revision of the status's own key.
    pub revision: Revision,
    /// The revision of the spec that it answers.
    pub observed_spec_revision: Revision,
}

impl TryFrom<Stored> for StoredStatus {
    type Error = InvalidStatus;

    fn try_from(Stored { value, revision }: Stored) -> Result<Self, InvalidStatus> {
        Ok(Self { observed_spec_revision: observed_spec_revision(&value)?, value, revision })
    }
}

/// A split record as readers see it. Its status is never ahead of its spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Merged {
    /// The desired state.
    pub spec: Stored,
    /// The answer, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<StoredStatus>,
    /// Whether the status answers an earlier spec.
    pub stale_projection: bool,
}

/// The result of combining a spec and a status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Neither is live.
    Absent,
    /// They make a record.
    Whole(Merged),
    /// There is a status and no spec. If that lasts, the record is torn.
    StatusAlone,
    /// The status answers a later spec than the one that was read.
    StatusAhead,
}

impl Merge {
    /// Combines a spec and a status. A half that is deleted, or was never written, is `None`.
    ///
    /// ```
    /// use serde_json::json;
    /// use splitkey::contract::{Merge, Revision, Stored, StoredStatus};
    ///
    /// let spec = |revision| Stored { value: json!({}), revision: Revision::new(revision) };
    /// let value = json!({"observedSpecRevision": 7});
    /// let status = StoredStatus::try_from(Stored { value, revision: Revision::new(8) })?;
    ///
    /// assert!(matches!(Merge::of(Some(&spec(9)), Some(&status)), Merge::Whole(record) if record.stale_projection));
    /// assert_eq!(Merge::of(Some(&spec(5)), Some(&status)), Merge::StatusAhead);
    /// # Ok::<(), splitkey::contract::InvalidStatus>(())
    /// ```
    pub fn of(spec: Option<&Stored>, status: Option<&StoredStatus>) -> Self {
        match (spec, status.map(|status| status.observed_spec_revision)) {
            (None, None) => Self::Absent,
            (None, Some(_)) => Self::StatusAlone,
            (Some(spec), Some(observed)) if observed > spec.revision => Self::StatusAhead,
            (Some(spec), observed) => Self::Whole(Merged {
                spec: spec.clone(),
                status: status.cloned(),
                stale_projection: observed.is_some_and(|observed| observed < spec.revision),
            }),
        }
    }
}

/// An event from the consumer on a record's spec and status.
#[derive(Clone, Debug)]
pub(crate) enum WatchInput {
    Spec(Option<Stored>),
    Status(Option<StoredStatus>),
    EndOfSnapshot,
}

/// What a watch does after an input.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum WatchAction {
    Wait,
    Emit(Merged),
    End,
    Torn,
    /// This consumer's view cannot be trusted. Take a new one.
    Resync,
}

/// The state of a merged watch, across its consumers.
#[derive(Debug, Default)]
pub(crate) struct WatchState {
    spec: Option<Stored>,
    status: Option<StoredStatus>,
    phase: Phase,
    resyncs_without_progress: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Snapshot,
    /// The snapshot was empty, so the first view stands in for it.
    Absent,
    Changes,
}

impl WatchState {
    pub(crate) fn apply(&mut self, input: WatchInput) -> WatchAction {
        let ends_snapshot = matches!(input, WatchInput::EndOfSnapshot);
        match input {
            WatchInput::Spec(None) => return WatchAction::End,
            WatchInput::Spec(spec) => self.spec = spec,
            WatchInput::Status(status) => self.status = status,
            WatchInput::EndOfSnapshot => self.phase = Phase::Absent,
        }
        if self.phase == Phase::Snapshot {
            return WatchAction::Wait;
        }
        match Merge::of(self.spec.as_ref(), self.status.as_ref()) {
            Merge::Absent => WatchAction::Wait,
            Merge::StatusAlone if ends_snapshot => WatchAction::Torn,
            // The consumer skips a spec that is overwritten before delivery. Only a new snapshot shows whether that
            // happened, or the spec is really missing.
            Merge::StatusAlone | Merge::StatusAhead => WatchAction::Resync,
            Merge::Whole(record) => {
                if std::mem::replace(&mut self.phase, Phase::Changes) == Phase::Changes {
                    self.resyncs_without_progress = 0;
                }
                WatchAction::Emit(record)
            }
        }
    }

    /// Forgets the last consumer's view. Returns whether `budget` allows another.
    pub(crate) fn resync(&mut self, budget: u32) -> bool {
        *self = Self { resyncs_without_progress: self.resyncs_without_progress.saturating_add(1), ..Self::default() };
        self.resyncs_without_progress <= budget
    }
}
