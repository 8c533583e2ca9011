//! The replicator: ConfigMaps and sealed Secrets on every cluster of a group, with nothing but NATS between them.
//!
//! | Module | Job | I/O |
//! |---|---|---|
//! | [`protocol`] | messages, signatures, sealing and policy | none |
//! | [`member`] | one member's state machine | none |
//! | [`object`] | reads and writes one ConfigMap or Secret | Kubernetes |
//! | [`namespaces`] | copies objects into other namespaces | Kubernetes |
//! | [`driver`] | runs a member against its bucket and its namespace | NATS, Kubernetes |
//! | [`controller`] | keeps a driver running for each ReplicationGroup, and reports on it | Kubernetes |

mod controller;
mod driver;
mod member;
mod namespaces;
mod object;
mod protocol;
#[cfg(test)]
mod simulation;

pub(crate) use controller::run;
pub(crate) use driver::new_identity;
