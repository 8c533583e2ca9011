//! The parts of a Space and a Record that concern enrolment and secrets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::reference::LocalRef;
use crate::api::schema;

/// The label, with the value `true`, without which a Secret is delivered to no device.
pub(crate) const DELIVERABLE_LABEL: &str = "splitkey.dev/deliverable";

/// How devices enrol in a Space.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct EnrollmentPolicy {
    /// Issues a NATS login to each approved device. Without it, `splitkey grants --enrollments` prints their users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<IssuerSpec>,
    /// How long an issued login lasts. A device renews it after half that time.
    #[schemars(length(max = 32), pattern(schema::DURATION), extend("x-kubernetes-validations" = [
        { "rule": "duration(self) >= duration('2s')", "message": "use at least 2s" },
    ]))]
    pub credential_lifetime: String,
    /// How many devices' requests may wait for approval. Further ones are dropped.
    #[schemars(range(min = 0, max = 100_000))]
    pub max_pending: i32,
    /// How long a request waits for approval before its Enrollment is deleted. A device that is still there asks again.
    #[schemars(length(max = 32), pattern(schema::DURATION), extend("x-kubernetes-validations" = [
        { "rule": "duration(self) >= duration('2s')", "message": "use at least 2s" },
    ]))]
    pub pending_lifetime: String,
}

impl Default for EnrollmentPolicy {
    fn default() -> Self {
        Self { issuer: None, credential_lifetime: "168h".into(), max_pending: 1000, pending_lifetime: "24h".into() }
    }
}

/// A signing key of the NATS account that devices log in to.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct IssuerSpec {
    /// The account's public key.
    #[schemars(pattern(r"^A[A-Z2-7]{55}$"))]
    pub account: String,
    /// A Secret whose `seed` is an unscoped signing key of the account. It can make any user of that account.
    pub secret_ref: LocalRef,
}

/// A secret that goes into a value, sealed to the key's approved Enrollment.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretBinding {
    /// A JSON pointer to where it goes in the value, such as `/wifi/password`. Missing objects are made.
    #[schemars(length(max = 256), pattern(schema::JSON_POINTER))]
    pub path: String,
    /// Where its text comes from. The Secret needs the label `splitkey.dev/deliverable: "true"`.
    pub secret_key_ref: SecretKeyRef,
}

/// One key of a Secret in the same namespace.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253), pattern(schema::OBJECT_NAME))]
    pub name: String,
    /// The key under its `data`.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

/// A secret as it was sealed.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SealedSecret {
    /// Its path and its source.
    #[serde(flatten)]
    pub binding: SecretBinding,
    /// Changes with the secret and with its recipient. It is keyed by the Space's signing key, and reveals neither.
    pub mac: String,
}
