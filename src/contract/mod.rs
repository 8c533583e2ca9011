//! The record contract: keys, kinds and values, with no client.
//!
//! A [`Kind`] fixes the shape of its keys. A split kind keeps each record under two keys, `<base>.spec` and
//! `<base>.status`, so that the broker can give each half to a different writer. Every status names the
//! [`Revision`] of the spec that it answers. The rules are those of Cotal's record contract, wire version 0.4, so
//! both can share a bucket.
//!
//! ```
//! use splitkey::contract::{BucketName, Form, Grammar, Kind, Qualifier};
//!
//! let qualifiers = [Qualifier::new("site", Grammar::Id), Qualifier::new("device", Grammar::Id)];
//! let thermostat = Kind::third_party("com.example.thermostat", Form::Split, qualifiers)?;
//! let lobby = thermostat.key(&["berlin", "lobby"])?;
//!
//! assert_eq!(
//!     BucketName::for_space("demo").subject(&lobby.spec()),
//!     "$KV.cotal_records_demo.com_example_thermostat.berlin.lobby.spec",
//! );
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bucket_name;
mod core_kinds;
mod grammar;
pub mod grants;
mod key;
mod kind;
mod merge;
mod plain_json;
mod policy;
mod prefix;
pub(crate) mod presence;
mod registry;
mod revision;
pub(crate) mod subjects;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use bucket_name::in_domain;
pub use bucket_name::{BucketName, InvalidBucketName};
pub use grammar::{Grammar, Qualifier};
pub use key::{Form, KeyError, Part, RecordKey};
pub use kind::{Kind, KindError, Mediation, WriteRule};
pub use merge::{Merge, Merged, Stored, StoredStatus};
pub(crate) use merge::{WatchAction, WatchInput, WatchState};
pub(crate) use plain_json::parse_json;
#[cfg(feature = "kubernetes")]
pub(crate) use plain_json::{PlainJson, RESERVED_NAME};
pub use policy::policy_key;
pub use prefix::KeyPrefix;
pub use registry::{ParsedKey, Registry};
pub use revision::Revision;
pub use value::{InvalidStatus, OBSERVED_SPEC_REVISION, canonical_json, digest, observed_spec_revision};
