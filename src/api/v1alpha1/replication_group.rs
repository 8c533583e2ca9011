//! ReplicationGroup: this cluster's membership in a group that shares ConfigMaps and Secrets.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::condition::Observation;
use crate::api::reference::LocalRef;
use crate::api::schema;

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
#[non_exhaustive]
pub struct ReplicationGroupSpec {
    /// The Space, in this namespace, whose NATS servers and login to use. The group has a bucket of its own.
    pub space_ref: LocalRef,
    /// The group's KV bucket, the same in every cluster. The default is `splitkey_group_<space>_<group>`. The prefix
    /// keeps a group out of any bucket that holds something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 252), pattern(r"^splitkey_group_[A-Za-z0-9_-]+$"))]
    pub bucket: Option<String>,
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

/// A cluster in the group.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupMember {
    /// Its `spec.member`.
    #[schemars(length(min = 1, max = 63), pattern(schema::DNS_LABEL))]
    pub name: String,
    /// Its `status.publicKey`.
    #[schemars(length(max = 52), pattern(r"^ed25519:[A-Za-z0-9+/]{43}=$"))]
    pub public_key: String,
    /// It receives everything, but changes nothing and is never master.
    #[serde(default)]
    pub read_only: bool,
}

/// The group as this member sees it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicationGroupStatus {
    /// The generation observed, and the conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// The public half of this member's identity, for every member's `spec.members`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_key: Option<String>,
    /// The value of the `splitkey.dev/rotate-keys-at` annotation that was last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_rotate_keys_at: Option<String>,
    /// The group's KV bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<String>,
    /// The member that holds the lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub master: Option<String>,
    /// Rises each time that the lease is taken.
    #[serde(default)]
    pub epoch: i64,
    /// The last revision that a master issued.
    #[serde(default)]
    pub revision: i64,
    /// How many ConfigMaps the group has.
    #[serde(default)]
    pub entries: i64,
    /// How many Secrets the group has.
    #[serde(default)]
    pub secrets: i64,
    /// How many deletions the group remembers.
    #[serde(default)]
    pub tombstones: i64,
    /// How many changes made in this cluster the master has yet to decide.
    #[serde(default)]
    pub pending_proposals: i64,
    /// The member that made the last change applied here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_applied_from: Option<String>,
    /// When that change was applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_applied_at: Option<Time>,
    /// Each member, as last heard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<GroupMemberStatus>,
    /// The first twenty objects in this cluster that do not hold what the group has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<ObjectProblem>,
}

/// How far one member has got.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub struct GroupMemberStatus {
    /// Its name.
    pub name: String,
    /// Whether it has been heard in the last five seconds.
    pub online: bool,
    /// The revision up to which its cluster holds every change.
    pub revision: i64,
    /// How many revisions it is behind the group.
    pub lag: i64,
    /// How many objects it reports a problem with.
    pub problems: i64,
}

/// An object that does not hold what the group has.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub struct ObjectProblem {
    /// Its kind and name, such as `secret/tls`. A copy in another namespace has that namespace in front.
    pub object: String,
    /// One word for the cause.
    pub reason: String,
    /// The cause and its remedy.
    pub message: String,
}
