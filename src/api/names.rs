//! The names that splitkey uses in the Kubernetes API.

/// The API group of splitkey's own resources.
pub const GROUP: &str = "splitkey.dev";
/// The API group of the typed resources that RecordKinds define.
pub const TYPED_GROUP: &str = "records.splitkey.dev";
/// The version of both groups.
pub const VERSION: &str = "v1alpha1";
/// The finalizer that holds an object until its cleanup is done.
pub const FINALIZER: &str = "splitkey.dev/finalizer";
/// The label on a Space that names the operator shard serving it.
pub const SHARD_LABEL: &str = "splitkey.dev/shard";
