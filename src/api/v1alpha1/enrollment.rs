//! Enrollment: one worker's identity, and the key that it serves.

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::condition::Observation;
use crate::api::reference::LocalRef;

/// The label of an Enrollment that the operator made from a device's request.
pub(crate) const REQUESTED_LABEL: &str = "splitkey.dev/requested";

/// Who the worker is, and which key is its own.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "Enrollment",
    doc = "An Enrollment is one worker's identity. Once approved, the worker gets a NATS login and its key's secrets.",
    namespaced,
    status = "EnrollmentStatus",
    category = "splitkey",
    selectable = ".spec.spaceRef.name",
    selectable = ".spec.key",
    printcolumn(name = "Key", type_ = "string", json_path = ".spec.key"),
    printcolumn(name = "Fingerprint", type_ = "string", json_path = ".status.fingerprint"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EnrollmentSpec {
    /// The Space, which must be in the same namespace.
    pub space_ref: LocalRef,
    /// The one key that the worker serves, as a Record's `status.key` shows it.
    #[schemars(length(min = 1, max = 2048), pattern(r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$"))]
    pub key: String,
    /// What `splitkey-agent identity` prints.
    #[schemars(length(max = 160), pattern(r"^splitkey-device-v1:[A-Za-z0-9+/]{128}\s*$"))]
    pub public_key: String,
    /// Whether the worker gets logins and secrets. Of two approved Enrollments for a key, the older holds it.
    #[serde(default)]
    pub approved: bool,
}

/// Whether the Enrollment is in force.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct EnrollmentStatus {
    /// The generation observed, and the conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// The fingerprint of `publicKey`, which `splitkey enrollment approve` takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

impl Enrollment {
    /// Whether it is a device's request that nobody has acted on. Only those are bounded, and expire.
    pub(crate) fn is_pending(&self) -> bool {
        !self.spec.approved && self.metadata.generation <= Some(1) && self.labels().contains_key(REQUESTED_LABEL)
    }

    /// Whether it asks to hold its key.
    pub(crate) fn is_approved(&self) -> bool {
        self.spec.approved && self.metadata.deletion_timestamp.is_none()
    }

    /// Of several approved ones for a key, the least holds it.
    pub(crate) fn seniority(&self) -> impl Ord + use<> {
        (self.metadata.creation_timestamp.clone(), self.name_any())
    }
}
