//! What a Record means: its object, its kind, its value, its stored state and the status that it shows.
//!
//! Nothing here does I/O. The operator and the command line both build on it, and so cannot disagree.

mod admission;
mod answer;
pub(crate) mod checks;
mod claim;
pub(crate) mod crd;
mod definition;
pub(crate) mod fingerprint;
pub(crate) mod headers;
pub(crate) mod kind;
mod kind_edit;
mod members;
mod membership;
mod object;
mod observation;
pub(crate) mod origins;
mod policy;
mod prepared;
mod presence;
mod release;
pub(crate) mod report;
mod secrets;
mod sources;
mod status;
pub(crate) mod stored;
mod summary;
mod time;
pub(crate) mod value;
mod value_cache;
mod value_inputs;

pub(crate) use admission::admit;
pub(crate) use answer::{MAX_STATUS_BYTES, WorkerStatus};
pub(crate) use claim::CompactClaim;
pub(crate) use definition::Definition;
pub(crate) use kind_edit::KindEdit;
pub(crate) use members::{KeyFacts, MemberCache, MemberFacts, Revisions, final_value, rank_of};
pub(crate) use membership::{Membership, NumberedRevision};
pub(crate) use object::{Qualifiers, RecordObject};
pub(crate) use policy::{is_guest, policy};
pub(crate) use prepared::Prepared;
pub(crate) use presence::Presence;
pub(crate) use release::Release;
pub(crate) use secrets::{FoundSecrets, Recipient, SecretData, Secrets};
pub(crate) use sources::{ConfigMapData, ValueSources, fleet_not_found};
pub(crate) use status::{CompactStatus, describes_sources};
pub(crate) use summary::Summary;
pub(crate) use value_cache::ValueCache;
