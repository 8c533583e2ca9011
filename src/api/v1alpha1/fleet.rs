//! Fleet: one value for many Records, changed in stages.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fleet_status::FleetStatus;
use super::record::ValueFrom;
use super::trust::SecretBinding;
use crate::api::reference::{ConfigMapKeyRef, SpaceRef};
use crate::api::schema;

/// The value that the members share, and how a change of it reaches them.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "Fleet",
    doc = "A Fleet gives one value to the Records that name it in fleetRef, and changes that value in stages.",
    namespaced,
    status = "FleetStatus",
    category = "splitkey",
    selectable = ".spec.spaceRef.name",
    selectable = ".status.phase",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Stable", type_ = "integer", json_path = ".status.stableRevision"),
    printcolumn(name = "Update", type_ = "integer", json_path = ".status.updateRevision"),
    printcolumn(name = "Step", type_ = "integer", json_path = ".status.step"),
    printcolumn(name = "Members", type_ = "integer", json_path = ".status.members.total"),
    printcolumn(name = "Updated", type_ = "integer", json_path = ".status.members.updated"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.members.failed"),
    printcolumn(name = "Away", type_ = "integer", json_path = ".status.members.away"),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FleetSpec {
    /// The Space of every member.
    pub space_ref: SpaceRef,
    /// The value that every member starts from. Defaults to `{}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_json")]
    pub value: Option<Value>,
    /// A JSON or YAML document to start from. `value` is merged over it as a JSON merge patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
    /// Merge patches for the members that have certain labels, applied in order. A member's own `value` comes last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub overrides: Vec<FleetOverride>,
    /// Texts from Secrets to put into each member's value. Naming another Secret is a revision, and editing one is not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub secrets: Vec<SecretBinding>,
    /// How a new revision reaches the members. A change of this is not a revision.
    #[serde(default)]
    pub rollout: RolloutSpec,
    /// How many old revisions to keep, besides those that some member still holds.
    #[serde(default = "default_history")]
    #[schemars(range(min = 0, max = 100))]
    pub revision_history_limit: i32,
    /// Holds new revisions, the rollout and its rollback. Each member keeps the revision that it has.
    #[serde(default)]
    pub suspend: bool,
}

fn default_history() -> i32 {
    10
}

/// A merge patch for some members.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FleetOverride {
    /// Its name, by which messages and `splitkey explain` refer to it.
    #[schemars(length(min = 1, max = 63), pattern(r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"))]
    pub name: String,
    /// The labels of the members that it applies to.
    pub selector: LabelSelector,
    /// The patch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_json")]
    pub value: Option<Value>,
    /// A patch in a JSON or YAML document, applied before `value`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
}

/// The steps of a rollout, and when it fails.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutSpec {
    /// Who gets a new revision first, and who next. All other members are a last step.
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [
        {
            "rule": "self.filter(s, has(s.percent)).map(s, s.percent).isSorted() && self.filter(s, has(s.count)).map(s, s.count).isSorted()",
            "message": "steps are cumulative, so a percent or count cannot be smaller than an earlier one",
        },
    ]))]
    pub steps: Vec<RolloutStep>,
    /// How many members may fail: a count, or a share such as `5%` of those written so far, rounded down.
    #[schemars(schema_with = "count_or_percent")]
    pub max_failed: IntOrString,
    /// How long each member has to confirm, from its write.
    #[schemars(pattern(schema::DURATION))]
    pub timeout: String,
    /// What one failure more than `maxFailed` does: `RollBack` or `Pause`.
    pub on_failure: OnFailure,
    /// A limit on the members that are written and have not confirmed yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_in_flight: Option<MaxInFlight>,
    /// When members may be written. A member that no window selects may be written at any time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub windows: Vec<RolloutWindow>,
}

impl Default for RolloutSpec {
    fn default() -> Self {
        Self {
            steps: vec![RolloutStep { percent: Some(10), soak: Some("1m".to_owned()), ..RolloutStep::default() }],
            max_failed: IntOrString::Int(0),
            timeout: "10m".to_owned(),
            on_failure: OnFailure::default(),
            max_in_flight: None,
            windows: Vec::new(),
        }
    }
}

fn count_or_percent(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "x-kubernetes-int-or-string": true,
        "minimum": 0,
        "maximum": i32::MAX,
        "pattern": r"^([0-9]{1,9}|100%|[0-9]{1,2}(\.[0-9]{1,3})?%)$",
    })
}

/// One step of a rollout.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "(has(self.selector) ? 1 : 0) + (has(self.percent) ? 1 : 0) + (has(self.count) ? 1 : 0) == 1",
        "message": "set exactly one of selector, percent and count",
    },
]))]
#[non_exhaustive]
pub struct RolloutStep {
    /// The members with these labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// This share of the members whose value changes, rounded up. Those of earlier steps count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100))]
    pub percent: Option<i32>,
    /// This many of the members whose value changes. Those of earlier steps count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub count: Option<i32>,
    /// How long each of its members must stay Ready, such as `10m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(schema::DURATION))]
    pub soak: Option<String>,
    /// Once the step has passed, waits for `splitkey rollout promote`.
    #[serde(default)]
    pub approve: bool,
}

/// What a failed rollout does.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub enum OnFailure {
    /// It writes the stable revision back.
    #[default]
    RollBack,
    /// It writes no more, and waits for a person.
    Pause,
}

/// A limit on the members that are written and have not confirmed yet.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MaxInFlight {
    /// How many.
    #[schemars(range(min = 1))]
    pub count: i32,
    /// A label. The limit then holds for each of its values, and once more for the members that lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub per: Option<String>,
}

/// A recurring time in which members may be written.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutWindow {
    /// The labels of the members that it is for. Defaults to all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// When it opens, as for a CronJob: `0 2 * * *`.
    #[schemars(length(min = 1, max = 256))]
    pub schedule: String,
    /// How long it stays open, such as `3h`.
    #[schemars(pattern(schema::DURATION))]
    pub duration: String,
    /// The time zone of the schedule, such as `Europe/Berlin`. Defaults to UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
}

impl FleetSpec {
    /// Every ConfigMap key that its value is made from.
    pub(crate) fn config_map_keys(&self) -> impl Iterator<Item = &ConfigMapKeyRef> {
        let of_overrides = self.overrides.iter().map(|layer| &layer.value_from);
        [&self.value_from].into_iter().chain(of_overrides).flatten().map(|from| &from.config_map_key_ref)
    }
}
