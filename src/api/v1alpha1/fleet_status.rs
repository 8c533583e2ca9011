//! A Fleet's status: how far its rollout has come.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::condition::Observation;

/// How far the newest revision has come.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FleetStatus {
    /// The generation observed, and the conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// Where the newest revision's rollout stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<FleetPhase>,
    /// The last revision whose rollout completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable_revision: Option<i64>,
    /// The newest revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_revision: Option<i64>,
    /// The step that the rollout is in or failed in, counted from 0 as in `spec.rollout.steps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<i64>,
    /// The members, counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<MemberCounts>,
    /// During a rollout, the members of each step, the last one included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<MemberCounts>,
    /// The first ten members that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedMember>,
    /// Since when it has waited for what `Ready` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<Time>,
    /// When that soak ends, that timeout runs out or that window opens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_until: Option<Time>,
    /// The newest `resourceVersion` among the ConfigMaps that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_source_version: Option<String>,
    /// How many members' statuses still show the newest revision from before their key was last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outdated_statuses: Option<i64>,
    /// What the operator goes on from after a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
}

/// Where a rollout stands.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub enum FleetPhase {
    /// It goes on by itself, or says what it waits for.
    Progressing,
    /// It waits for a person.
    Paused,
    /// The newest revision is the stable one.
    Complete,
    /// The stable revision is being written back.
    RollingBack,
    /// The stable revision has been written back.
    RolledBack,
}

/// The members of a Fleet or of a step.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct MemberCounts {
    /// All of them.
    pub total: i64,
    /// Those whose key holds their value of the newest revision.
    pub updated: i64,
    /// Those that have confirmed that value as Ready.
    pub ready: i64,
    /// Those that failed on it.
    pub failed: i64,
    /// Those that cannot be written now, and are served when they are back.
    pub away: i64,
}

/// A member that failed.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FailedMember {
    /// Its name, after its Kubernetes kind if that is a typed one: `lobby` or `kiosk/lobby`.
    pub name: String,
    /// `WorkerFailed`, `ConfirmationOverdue` or `FellSilent`.
    pub reason: String,
    /// The worker's own words, or what it missed.
    pub message: String,
}

/// The recorded position of a rollout. Each attempt at a revision has a number, larger than all before it.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutStatus {
    /// The version of this format.
    pub format: i32,
    /// `Complete`, `Running`, `Failed`, `RolledBack` or `NoHistory`.
    pub stage: String,
    /// The digest of the newest revision.
    pub update_digest: String,
    /// The number of the attempt at it.
    pub attempt: i64,
    /// The digest of the stable revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable_digest: Option<String>,
    /// The attempt that made that revision stable.
    pub stable_attempt: i64,
    /// The attempts after `stableAttempt`, up to this one, are rolled back.
    pub rolled_back_through: i64,
    /// Keys of an attempt before this one were written by a Fleet whose history is lost.
    pub history_starts_at: i64,
    /// Some step of this attempt has passed.
    pub any_step_passed: bool,
    /// The current step has passed, and waits for `promote`.
    pub awaiting_approval: bool,
    /// How many members fell silent in steps that have passed.
    pub fell_silent: i64,
    /// Members that fail on the stable revision are to be written once more.
    pub retrying: bool,
}
