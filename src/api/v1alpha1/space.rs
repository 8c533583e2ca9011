//! Space: one records bucket and the way to reach it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::byte_size::ByteSize;
use super::record::RemovalPolicy;
use super::record_status::{Lifecycle, ProviderMode};
use super::trust::EnrollmentPolicy;
use crate::api::condition::{Observation, Problem};
use crate::api::names::{FINALIZER, SHARD_LABEL};
use crate::api::reference::{LocalRef, SecretSource};
use crate::api::{Reason, schema};
use crate::contract::BucketName;

/// The bucket, and how to reach it.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "splitkey.dev",
    version = "v1alpha1",
    kind = "Space",
    doc = "A Space is one NATS KV bucket of records, and the way to reach it.",
    namespaced,
    status = "SpaceStatus",
    category = "splitkey",
    selectable = ".status.bucket.name",
    printcolumn(name = "Bucket", type_ = "string", json_path = ".status.bucket.name"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)",
        "message": "name cannot change, as the keys would be left behind: make a new Space and move the Records to it",
    },
    { "rule": "!has(self.enrollment) || has(self.signing)", "message": "enrollment needs signing: see `splitkey keygen --signing`" },
]))]
#[non_exhaustive]
pub struct SpaceSpec {
    /// The name of the space, which gives the bucket `cotal_records_<name>`. Defaults to `metadata.name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 200))]
    pub name: Option<String>,
    /// The NATS servers and the login.
    pub nats: NatsSpec,
    /// The bucket's settings.
    #[serde(default)]
    pub bucket: BucketSpec,
    /// What happens to the bucket when this Space is deleted. `Delete` removes it only if this Space made it.
    #[serde(default = "retain")]
    pub removal_policy: RemovalPolicy,
    /// Other namespaces whose Records may use this Space. Such guests write their own keys only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_namespaces: Option<LabelSelector>,
    /// Core kinds of the record contract that Records may write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 64)), extend("x-kubernetes-validations" = [{
        "rule": "!self.exists(kind, kind in ['svc', 'uid', 'oblig', 'policy', 'frontier', 'govern'])",
        "message": "svc and the authority kinds can never be written",
    }]))]
    pub allow_core_kinds: Vec<String>,
    /// Names of clusters whose keys this one may take over, as if it were their rebuild.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 253)))]
    pub take_over_from: Vec<String>,
    /// How the operator follows the bucket: by one `Consumer`, or by `Poll` where it may not create one.
    #[serde(default)]
    pub watch: WatchMode,
    /// Holds a mass deletion of Records until a person lets it through. Off by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_deletions: Option<MaxDeletions>,
    /// Signs each spec and tombstone, with the `signingKey` of a Secret that `splitkey keygen --signing` prints.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signing: Option<SecretSource>,
    /// Lets devices ask to be enrolled, and gives approved ones their logins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enrollment: Option<EnrollmentPolicy>,
    /// Holds every write to the bucket, deletions too. Workers' statuses are still mirrored.
    #[serde(default)]
    pub suspend: bool,
}

fn retain() -> RemovalPolicy {
    RemovalPolicy::Retain
}

/// The NATS servers and the login.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NatsSpec {
    /// URLs of servers of one NATS system, such as `nats://nats.example.com:4222`. Credentials go in `auth`.
    #[schemars(length(min = 1, max = 32), inner(length(min = 1, max = 512)), extend("x-kubernetes-validations" = [
        { "rule": "self.all(url, !url.contains('@'))", "message": "credentials belong in a Secret named by auth.secretRef" },
        { "rule": r"self.all(url, url.matches('^(((nats|tls)://)?[^/,\\s]+/?|wss?://[^/,\\s][^,\\s]*)$'))", "message": "each entry is one nats://, tls://, ws:// or wss:// URL" },
    ]))]
    pub servers: Vec<String>,
    /// The login. Its Secret holds one of `creds`, `nkey`, `token`, or `username` with `password`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<SecretSource>,
    /// The login for writes to `.status` keys. Defaults to `auth`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status_auth: Option<SecretSource>,
    /// Requires TLS, and sets its certificates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<TlsSpec>,
    /// The JetStream domain that holds the bucket, when it is reached through a leaf node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), pattern(r"^[A-Za-z0-9_-]+$"))]
    pub js_domain: Option<String>,
    /// The prefix of reply subjects, for a login that may not subscribe to `_INBOX`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128), pattern(r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$"))]
    pub inbox_prefix: Option<String>,
}

impl NatsSpec {
    /// The Secrets of `auth`, `statusAuth` and `tls`.
    pub(crate) fn secrets(&self) -> [Option<&LocalRef>; 3] {
        [
            self.auth.as_ref().map(|auth| &auth.secret_ref),
            self.status_auth.as_ref().map(|auth| &auth.secret_ref),
            self.tls.as_ref().and_then(|tls| tls.secret_ref.as_ref()),
        ]
    }
}

/// TLS towards NATS.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TlsSpec {
    /// A Secret with `ca.crt` in place of the system's roots, and for mutual TLS `tls.crt` and `tls.key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// Starts TLS before the server's greeting, for servers with `handshake_first`.
    #[serde(default)]
    pub handshake_first: bool,
}

/// The bucket's settings. A bucket that splitkey did not make is never altered.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)",
        "message": "name cannot change, as the keys would be left behind: make a new Space and move the Records to it",
    },
]))]
#[non_exhaustive]
pub struct BucketSpec {
    /// Use the KV bucket of this name in place of `cotal_records_<name>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 220), pattern(r"^[A-Za-z0-9_-]+$"))]
    pub name: Option<String>,
    /// Whether to create the bucket when it is missing.
    pub create: bool,
    /// How many servers hold a copy.
    #[schemars(range(min = 1, max = 5))]
    pub replicas: i32,
    /// How many revisions of each key are kept.
    #[schemars(range(min = 1, max = 64))]
    pub history: i32,
    /// The most bytes that the bucket may hold, such as `1Gi`. A full bucket refuses writes, and evicts nothing. Some
    /// NATS accounts require it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "ByteSize")]
    pub max_bytes: Option<ByteSize>,
}

impl Default for BucketSpec {
    fn default() -> Self {
        Self { name: None, create: true, replicas: 1, history: 1, max_bytes: None }
    }
}

/// How the operator follows the bucket.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum WatchMode {
    /// One ordered consumer.
    #[default]
    Consumer,
    /// Leader reads, once a second.
    Poll,
}

/// How many Records may be deleted in a period. With both limits set, the lower one holds.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("x-kubernetes-validations" = [
    { "rule": "has(self.count) || has(self.percent)", "message": "set count or percent" },
]))]
pub struct MaxDeletions {
    /// A number of Records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 10_000_000))]
    pub count: Option<i32>,
    /// A share of the Space's Records, rounded up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub percent: Option<i32>,
    /// The period, such as `10m` or `1h`.
    #[serde(default = "ten_minutes")]
    #[schemars(pattern(schema::DURATION))]
    pub period: String,
}

fn ten_minutes() -> String {
    "10m".to_owned()
}

/// What the operator found in NATS.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SpaceStatus {
    /// The generation observed, and the conditions.
    #[serde(flatten)]
    pub observation: Observation,
    /// Where the bucket is in its life: `Creating`, `Created`, `Updating` or `Deleting`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
    /// The bucket that this Space serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<BucketStatus>,
    /// The Space, as `namespace/name`, that was found to serve this bucket already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket_held_by: Option<String>,
    /// Keys that this cluster wrote for Records that no longer exist, and statuses that their deletion left. They are never deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub orphaned_keys: Option<OrphanedKeys>,
    /// Since when `maxDeletions` has held deletions. Copy it to `splitkey.dev/allow-deletions` to let them through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletions_held_since: Option<String>,
    /// Records that were deleted up to this time have been let through, and `maxDeletions` does not count them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletions_allowed_through: Option<Time>,
    /// The public key that specs are signed with, for the `trust` of agents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<String>,
}

/// One bucket. Its name alone does not identify it: a lost bucket is replaced under the same name.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BucketStatus {
    /// The KV bucket's name.
    pub name: String,
    /// When the server created its stream.
    pub created: String,
    /// The id in its metadata, if it has one. It then identifies the bucket in place of `created`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Whether splitkey made it for this Space, and so keeps its settings.
    pub managed: bool,
}

/// Keys left by Records that no longer exist.
#[derive(Clone, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub struct OrphanedKeys {
    /// How many there are.
    pub count: i64,
    /// The first ten, in order.
    pub examples: Vec<String>,
}

impl Space {
    /// Every Secret that it names.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &LocalRef> {
        let issuer = self.spec.enrollment.as_ref().and_then(|policy| Some(&policy.issuer.as_ref()?.secret_ref));
        let signing = self.spec.signing.as_ref().map(|signing| &signing.secret_ref);
        self.spec.nats.secrets().into_iter().chain([signing, issuer]).flatten()
    }

    /// The bucket that Records in this mode are written to.
    pub(crate) fn bucket_name(&self, mode: ProviderMode) -> Result<BucketName, Problem> {
        let space = self.spec.name.clone().unwrap_or_else(|| self.name_any());
        match (mode, &self.spec.bucket.name) {
            (ProviderMode::Local, _) => Ok(BucketName::for_space(&format!("dev-{space}"))),
            (ProviderMode::Live, None) => Ok(BucketName::for_space(&space)),
            (ProviderMode::Live, Some(name)) => BucketName::new(name)
                .map_err(|error| Problem::new(Reason::InvalidSpec, format!("bucket.name: {error}"))),
        }
    }

    /// Whether the operator is done with it, though other finalizers may keep it listed.
    pub(crate) fn is_finalized(&self) -> bool {
        self.metadata.deletion_timestamp.is_some() && !self.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// The operator shard that serves this Space; `None` is the default one.
    pub(crate) fn shard(&self) -> Option<&str> {
        self.labels().get(SHARD_LABEL).map(String::as_str).filter(|shard| !shard.is_empty())
    }
}
