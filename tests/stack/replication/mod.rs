//! The replicator, between real API servers. The protocol's finer cases are in `src/replication/simulation`.

mod faults;
pub(crate) mod fleet;
mod merges;
mod namespaces;
mod objects;
mod originals;
mod several_groups;
mod trust;
