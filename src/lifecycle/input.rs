//! What a Record asks for.

use super::{Author, Digest, Instance, InstanceId, KeyLocation, LastWrite, PersistedState, Progress, ReplaceOnDigests};
use crate::api::v1alpha1::{ConflictPolicy, Lifecycle, ProviderMode, RemovalPolicy};
use crate::api::{ObjectName, Problem};
use crate::contract::{RecordKey, Revision};

#[derive(Clone, Debug)]
pub(crate) struct PlanInput {
    pub(crate) me: Author,
    pub(crate) goal: Goal,
    pub(crate) policy: Policy,
    /// The instance that the status in the API server names, which may trail the state.
    pub(crate) recorded: Option<InstanceId>,
    /// A random id, for use if an instance has to be made.
    pub(crate) spare_instance: InstanceId,
}

#[derive(Clone, Debug)]
pub(crate) enum Goal {
    Present(Desired),
    /// The key or the value cannot be worked out. What the bucket holds stays as it is.
    Unknown(Problem),
    /// The object is being deleted.
    Gone {
        waits_for: Option<Problem>,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub(crate) conflict: ConflictPolicy,
    pub(crate) removal: RemovalPolicy,
    pub(crate) adopt: bool,
    pub(crate) delete_first: bool,
    pub(crate) overwrite_revision: Option<Revision>,
    /// A spec revision to write over even with an equal value, so that the worker answers again. It may be that of an
    /// earlier object of this name, as in a cluster that was rebuilt.
    pub(crate) rewrite_revision: Option<Revision>,
    /// Whether a live key may be retired for a rehearsal one.
    pub(crate) may_leave_live: bool,
    /// Set while the Record is suspended, which holds every write.
    pub(crate) suspension: Option<Problem>,
}

#[derive(Clone, Debug)]
pub(crate) struct Desired {
    pub(crate) space: ObjectName,
    pub(crate) mode: ProviderMode,
    pub(crate) key: KeyTemplate,
    pub(crate) digest: Digest,
    pub(crate) replace_on: ReplaceOnDigests,
    pub(crate) rewrite: Rewrite,
    pub(crate) status_writer: StatusWriter,
    /// Holds the write of this value: a dependency that is not Ready, for one.
    pub(crate) waits_for: Option<Problem>,
}

/// A key, which may have a place for the instance id.
#[derive(Clone, Debug)]
pub(crate) struct KeyTemplate {
    pub(crate) key: RecordKey,
    /// The position of the token that the instance id takes.
    pub(crate) instance_token: Option<usize>,
}

/// When a key may be written again.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Rewrite {
    Always,
    UntilDeleted,
    Never,
}

/// Who writes `.status`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum StatusWriter {
    Worker,
    Operator,
    /// The kind is atomic.
    Nobody,
}

impl KeyTemplate {
    pub(crate) fn fill(&self, instance: InstanceId) -> RecordKey {
        let Some(position) = self.instance_token else { return self.key.clone() };
        let instance = instance.to_string();
        let tokens =
            self.key.base().split('.').enumerate().map(|(n, token)| if n == position { &instance } else { token });
        // Hex digits in place of a token leave a key valid.
        RecordKey::from_base(&tokens.collect::<Vec<_>>().join("."), self.key.form())
            .unwrap_or_else(|_| self.key.clone())
    }
}

impl Desired {
    pub(crate) fn location(&self, instance: InstanceId) -> KeyLocation {
        KeyLocation { space: self.space.clone(), mode: self.mode, key: self.key.fill(instance) }
    }

    /// Whether this needs a new instance, where an update of that one will not do.
    pub(crate) fn replaces(&self, instance: &Instance) -> bool {
        self.location(instance.id) != instance.location || self.replace_on.differs_from(&instance.replace_on)
    }
}

impl Goal {
    /// The lifecycle that a Record with this goal shows in this state.
    pub(crate) fn lifecycle(&self, state: &PersistedState) -> Lifecycle {
        let desired = match self {
            Self::Gone { .. } => return Lifecycle::Deleting,
            Self::Present(desired) => Some(desired),
            Self::Unknown(_) => None,
        };
        let replacing = !state.old.is_empty();
        let Some(current) = &state.current else {
            return if replacing { Lifecycle::Replacing } else { Lifecycle::Creating };
        };
        let outdated = |last_write: &LastWrite| desired.is_some_and(|desired| desired.digest != last_write.digest);
        match &current.progress {
            _ if desired.is_some_and(|desired| desired.replaces(current)) => Lifecycle::Replacing,
            Progress::Claimed | Progress::Adopting if replacing => Lifecycle::Replacing,
            Progress::Created(_) | Progress::Updated(_) if replacing => Lifecycle::Replaced,
            Progress::Claimed => Lifecycle::Creating,
            Progress::Adopting => Lifecycle::Updating,
            Progress::Created(last_write) | Progress::Updated(last_write) if outdated(last_write) => {
                Lifecycle::Updating
            }
            Progress::Created(_) => Lifecycle::Created,
            Progress::Updated(_) => Lifecycle::Updated,
        }
    }
}
