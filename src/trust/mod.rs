//! Who a device is, and what only it may read: the formats of signed specs, sealed secrets, enrolment and artifacts.
//!
//! | To | Use |
//! |---|---|
//! | refuse specs that the operator did not sign | [`Worker::trusting`](crate::store::Worker::trusting), with a [`TrustedKey`] |
//! | open the secrets in a spec | [`DeviceIdentity::open_secrets`] |
//! | get a NATS login of one's own | [`DeviceLogin::request`](crate::store::DeviceLogin::request) |
//! | fetch a file that a spec names | [`Artifacts::fetch`](crate::store::Artifacts::fetch), with an [`ArtifactId`] |
//!
//! Nothing here does I/O. `docs/trust-protocol.md` gives each format byte by byte.

#![cfg_attr(not(feature = "kubernetes"), allow(dead_code, unused_imports, reason = "the operator's half is unused"))]

mod artifact;
mod device;
pub(crate) mod enrollment;
mod error;
mod issuer;
pub(crate) mod newest;
pub(crate) mod sealed;
pub(crate) mod signature;
#[cfg(test)]
mod tests;

pub use artifact::ArtifactId;
pub use device::{DeviceIdentity, DeviceKey};
pub use error::TrustError;
pub(crate) use issuer::Issuer;
pub use signature::TrustedKey;
pub(crate) use signature::{Signer, Stamp};
