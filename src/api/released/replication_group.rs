//! ReplicationGroup, as of release 0.1.

#![deprecated(note = "lacks later fields: use the type of this name in `splitkey::api::v1alpha1`")]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::schema;
use crate::api::v1alpha1::{GroupMember, LocalRef, ReplicationGroupStatus};

/// Who this member is, whom it trusts, and how it reaches them.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "ReplicationGroup",
    doc = "A ReplicationGroup shares its namespace's labelled ConfigMaps and Secrets with other clusters. Its name is the group's, and is the same in all of them.",
    namespaced,
    status = "ReplicationGroupStatus",
    category = "splitkey",
    validation = kube::core::Rule::new("self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')")
        .message("the name is also a label's value and part of a bucket's name: use at most 63 characters and no dot"),
    printcolumn(name = "Member", type_ = "string", json_path = ".spec.member"),
    printcolumn(name = "Master", type_ = "string", json_path = ".status.master"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Synced", type_ = "string", json_path = r#".status.conditions[?(@.type=="Synced")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Synced")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct ReplicationGroupSpec {
    /// The Space, in this namespace, whose NATS servers and login to use. The group has a bucket of its own.
    pub space_ref: LocalRef,
    /// This cluster's name in the group.
    #[schemars(length(min = 1, max = 63), pattern(schema::DNS_LABEL))]
    pub member: String,
    /// The members to trust, this one included. Keep the list the same in every cluster. It may start empty, until
    /// `status.publicKey` is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["name"],
        "x-kubernetes-validations" = [{
            "rule": "self.all(one, self.exists_one(other, other.publicKey == one.publicKey))",
            "message": "each member needs a key of its own",
        }],
    ))]
    pub members: Vec<GroupMember>,
    /// A Secret from `splitkey keygen` that holds this member's identity, so that a rebuilt cluster is the same member.
    /// Without it the member makes one on its first start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity_secret_ref: Option<LocalRef>,
    /// How long a deletion is remembered while this member is master. A member that is away for longer holds its copy
    /// aside and does not delete it.
    #[serde(default = "thirty_days")]
    #[schemars(pattern(schema::DURATION))]
    pub tombstone_retention: String,
    /// Stops this member from sending and applying anything. To the others it is away.
    #[serde(default)]
    pub suspend: bool,
}

fn thirty_days() -> String {
    "720h".to_owned()
}
