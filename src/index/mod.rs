//! Everything that the operator knows: Records, Fleets, Spaces, kinds, and what each bucket holds.
//!
//! Nothing here does I/O, and no field is reachable from outside. Each change is a named transition that returns a
//! [`Wake`]: the work that the change has made due. The operator keeps the index behind one lock. A Record is planned
//! and its claim noted in one transition, so two Records never both decide that a key is theirs.
//!
//! | Transitions | In |
//! |---|---|
//! | A Record comes, changes, goes, or has its status written | `records.rs` |
//! | A Space, a kind, a namespace or a ConfigMap changes | `objects.rs` |
//! | A bucket opens or is lost, or one of its keys changes | `buckets.rs` |
//! | A Fleet changes, or gives members their turn | `fleets.rs` |
//! | A worker pings, or falls silent | `presence.rs` |
//! | An Enrollment, a signing key or a delivered Secret changes | `trust.rs` |
//! | A Space moves to another shard | `shards.rs` |
//! | A Record is reconciled | `reconcile.rs` |

mod bucket;
mod buckets;
mod decision;
mod deletion;
mod dependencies;
mod elsewhere;
mod enrollments;
mod entry;
mod fleet_entry;
mod fleets;
mod graph;
mod limiter;
mod members;
mod objects;
mod observe;
mod presence;
mod reconcile;
mod records;
mod senders;
mod session;
mod shards;
mod state;
mod subscriptions;
#[cfg(test)]
mod tests;
mod trust;
mod wake;

pub(crate) use bucket::{BucketReport, BucketView, KeyEntry, bucket_id};
pub(crate) use decision::{Decision, KeyWrite, Now, Payload, ReconcileState};
pub(crate) use fleet_entry::{FleetHistory, FleetRefs, Rest};
pub(crate) use reconcile::StepInputs;
pub(crate) use records::Source;
pub(crate) use session::{BucketState, SessionId};
pub(crate) use state::{Config, Index, KnownKind};
pub(crate) use trust::Claimant;
pub(crate) use wake::{Lane, SLOW_STEP, Target, Wake, Work};
