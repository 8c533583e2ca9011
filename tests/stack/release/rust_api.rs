//! Uses each exhaustive type of the released library as a program may: a struct as a full literal, and an enum in a
//! `match` with no wildcard. A field or a variant that is added, removed or given another type stops this compiling.

#![allow(deprecated, reason = "a deprecated type must go on working")]

macro_rules! full_literals {
    ($($name:ident { $($field:ident: $type:ty),+ })+) => {
        $(const _: fn($($type),+) = |$($field),+| { let _ = $name { $($field),+ }; };)+
    };
}

macro_rules! full_matches {
    ($($name:ident { $($variant:ident $(($type:ty))?),+ })+) => {
        $(const _: fn($name) = |value| match value {
            $($name::$variant { .. } => { $(let _: fn($type) -> $name = $name::$variant;)? })+
        };)+
    };
}

mod api {
    use std::collections::BTreeMap;

    use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, ObjectMeta, Time};
    use serde_json::{Map, Value};
    use splitkey::api::*;

    full_literals! {
        Observation {
            observed_generation: Option<i64>, last_handled_reconcile_at: Option<String>, conditions: Vec<Condition>
        }
        DriftWatchSpec {
            aws: AwsSpec, interval: String, space_ref: Option<LocalRef>, template_from: Option<TemplateFrom>,
            resources: Vec<DeclaredResource>, owned: bool, ownership_tag: Option<String>, ignore: Vec<IgnoreRule>,
            baseline_ref: Option<LocalRef>, suspend: bool
        }
        DriftWatch { metadata: ObjectMeta, spec: DriftWatchSpec, status: Option<DriftWatchStatus> }
        AwsSpec {
            region: String, stack: Option<String>, secret_ref: Option<LocalRef>, role_arn: Option<String>,
            external_id: Option<String>
        }
        TemplateFrom { config_map_key_ref: ConfigMapKeyRef }
        DeclaredResource { name: String, type_name: String, identifier: String, properties: Map<String, Value> }
        IgnoreRule { resource: Option<String>, type_name: Option<String>, path: Option<String> }
        DriftWatchStatus { observation: Observation, result: DriftResult, published_in: Option<String> }
        DriftResult {
            result_id: Option<String>, counts: Option<DriftCounts>, findings: Vec<Finding>,
            not_observed: Vec<NotObserved>, unverified: Vec<Unverified>, warnings: Vec<String>
        }
        DriftCounts {
            observed: i32, absent: i32, not_observed: i32, drift: i32, unreviewed: i32, unverified: i32,
            omitted_findings: i32
        }
        Finding {
            id: String, resource: String, type_name: String, class: FindingClass, drift: bool, path: String,
            declared: Option<Value>, live: Option<Value>, first_seen: Time
        }
        NotObserved { resource: String, type_name: String, reason: NotObservedReason, message: String }
        Unverified { resource: String, path: String, reason: UnverifiedReason }
        RecordSpec {
            space_ref: SpaceRef, kind: String, qualifiers: BTreeMap<String, String>, value: Option<Value>,
            value_from: Option<ValueFrom>, bindings: Vec<Binding>, depends_on: Vec<RecordRef>,
            conflict_policy: ConflictPolicy, removal_policy: RemovalPolicy, adopt: bool, observe_only: bool,
            delete_first: bool, provider_mode: ProviderMode, confirm_within: Option<String>, suspend: bool
        }
        Record { metadata: ObjectMeta, spec: RecordSpec, status: Option<RecordStatus> }
        RecordRef { name: String, kind: Option<String> }
        ValueFrom { config_map_key_ref: ConfigMapKeyRef }
        Binding { path: String, record_ref: Option<StatusRef>, config_map_key_ref: Option<ConfigMapKeyRef> }
        StatusRef { record: RecordRef, path: String }
        RecordKindSpec {
            qualifiers: Vec<QualifierSpec>, split: bool, writers: Writers, key_reuse: KeyReuse, schema: Option<Schemas>,
            ready_when: Option<StatusTest>, failed_when: Option<StatusTest>, resource: Option<TypedResource>,
            replace_on: Vec<String>, mediation: Option<Mediation>, suspend: bool
        }
        RecordKind { metadata: ObjectMeta, spec: RecordKindSpec, status: Option<RecordKindStatus> }
        QualifierSpec { name: String, grammar: QualifierGrammar, from_instance_id: bool }
        Writers { spec: String, status: Option<String> }
        Schemas { spec: Option<Value>, status: Option<Value> }
        StatusTest { path: String, one_of: Vec<Value>, message_path: Option<String> }
        TypedResource { kind: String, plural: String }
        RecordKindStatus { observation: Observation, keys: Option<String>, accepted: Option<RecordKindSpec> }
        RecordStatus {
            observation: Observation, lifecycle: Option<Lifecycle>, current: Claim, old: Vec<Claim>,
            retained_through: Option<i64>, provider_version: Option<i32>, adopting: bool, spec_written_at: Option<Time>,
            spec_confirmed: bool, observed_spec_revision: Option<i64>, stale_projection: Option<bool>,
            value: Option<Value>, spec_value: Option<Value>, desired_digest: Option<String>,
            confirmed_digest: Option<String>, last_confirmed_at: Option<Time>, bindings: Vec<BoundValue>,
            downstream: Vec<String>
        }
        Claim {
            key: Option<String>, atomic: bool, instance_id: Option<String>, space: Option<String>,
            provider_mode: Option<ProviderMode>, bucket: Option<String>, spec_revision: Option<i64>,
            spec_digest: Option<String>, held_since_revision: Option<i64>, replace_on: BTreeMap<String, String>
        }
        BoundValue { path: String, digest: String }
        LocalRef { name: String }
        SecretSource { secret_ref: LocalRef }
        ConfigMapKeyRef { name: String, key: String }
        SpaceRef { name: String, namespace: Option<String> }
        ReplicationGroupSpec {
            space_ref: LocalRef, member: String, members: Vec<GroupMember>, identity_secret_ref: Option<LocalRef>,
            tombstone_retention: String, suspend: bool
        }
        ReplicationGroup { metadata: ObjectMeta, spec: ReplicationGroupSpec, status: Option<ReplicationGroupStatus> }
        GroupMember { name: String, public_key: String, read_only: bool }
        ReplicationGroupStatus {
            observation: Observation, public_key: Option<String>, last_handled_rotate_keys_at: Option<String>,
            bucket: Option<String>, master: Option<String>, epoch: i64, revision: i64, entries: i64, secrets: i64,
            tombstones: i64, pending_proposals: i64, last_applied_from: Option<String>, last_applied_at: Option<Time>,
            members: Vec<GroupMemberStatus>, problems: Vec<ObjectProblem>
        }
        GroupMemberStatus { name: String, online: bool, revision: i64, lag: i64, problems: i64 }
        ObjectProblem { object: String, reason: String, message: String }
        SpaceSpec {
            name: Option<String>, nats: NatsSpec, bucket: BucketSpec, removal_policy: RemovalPolicy,
            allowed_namespaces: Option<LabelSelector>, allow_core_kinds: Vec<String>, take_over_from: Vec<String>,
            watch: WatchMode, max_deletions: Option<MaxDeletions>, suspend: bool
        }
        Space { metadata: ObjectMeta, spec: SpaceSpec, status: Option<SpaceStatus> }
        NatsSpec {
            servers: Vec<String>, auth: Option<SecretSource>, status_auth: Option<SecretSource>, tls: Option<TlsSpec>,
            js_domain: Option<String>, inbox_prefix: Option<String>
        }
        TlsSpec { secret_ref: Option<LocalRef>, handshake_first: bool }
        BucketSpec { name: Option<String>, create: bool, replicas: i32, history: i32 }
        MaxDeletions { count: Option<i32>, percent: Option<i32>, period: String }
        SpaceStatus {
            observation: Observation, lifecycle: Option<Lifecycle>, bucket: Option<BucketStatus>,
            bucket_held_by: Option<String>, orphaned_keys: Option<OrphanedKeys>, deletions_held_since: Option<String>,
            deletions_allowed_through: Option<Time>
        }
        BucketStatus { name: String, created: String, managed: bool }
        OrphanedKeys { count: i64, examples: Vec<String> }
    }

    full_matches! {
        FindingClass { DeclaredDrift, Undeclared, Absent }
        NotObservedReason { UnsupportedKind, NoCredentials, Throttled, ReadFailed, Filtered }
        UnverifiedReason { Unreadable, Unresolved, Reordered }
        ConflictPolicy { Halt, Revert }
        RemovalPolicy { Delete, Retain }
        ProviderMode { Live, Local }
        QualifierGrammar { Id, Ep, Own, Uid, Pool, Hex }
        KeyReuse { AfterDelete, Never }
        Mediation { Direct, Mediated }
        Lifecycle { Creating, Created, Updating, Updated, Replacing, Replaced, Deleting }
        WatchMode { Consumer, Poll }
    }
}

mod contract {
    use serde_json::Value;
    use splitkey::contract::grants::Role;
    use splitkey::contract::*;

    full_literals! {
        Qualifier { name: String, grammar: Grammar }
        Stored { value: Value, revision: Revision }
        StoredStatus { value: Value, revision: Revision, observed_spec_revision: Revision }
        Merged { spec: Stored, status: Option<StoredStatus>, stale_projection: bool }
        ParsedKey { kind: &'static Kind, qualifiers: Vec<&'static str>, part: Part }
    }

    full_matches! {
        Grammar { Id, Ep, Own, Uid, Pool, Hex, Tgt }
        Role { SpecWriter, StatusWriter, Worker, Reader }
        Form { Split, Atomic }
        Part { Spec, Status, Atomic }
        WriteRule { CreateOnly, CreateThenDelete, NeverDeleted, Deletable, Revivable }
        Mediation { Mediated, Direct }
        Merge { Absent, Whole(Merged), StatusAlone, StatusAhead }
        InvalidStatus { NotAnObject, Missing, NotARevision }
    }
}

mod store {
    use std::collections::BTreeMap;

    use async_nats::HeaderMap;
    use bytes::Bytes;
    use splitkey::contract::{RecordKey, Revision, Stored};
    use splitkey::store::*;

    full_literals! {
        Entry { key: String, revision: Revision, value: Option<Bytes>, headers: HeaderMap }
        BucketSettings {
            replicas: usize, history: i64, metadata: BTreeMap<String, String>, first_sequence: Option<u64>
        }
    }

    full_matches! {
        FeedEvent { Entry(Entry), CaughtUp }
        KeyState { Absent, Live(Stored), Deleted(Revision) }
        WorkerEvent { Spec(Spec), Deleted(RecordKey), Waiting(Error) }
        Answered { Stored, Queued, Superseded }
    }
}
