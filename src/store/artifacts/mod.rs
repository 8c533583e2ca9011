//! A bucket's artifacts, in a standard NATS object store whose objects are named by their digests.
//!
//! The store is read and written one chunk at a time, with no consumer. So a transfer takes constant memory, can go on
//! from any chunk, and never puts more than one chunk ahead of a ping on a slow link.

#[cfg(feature = "kubernetes")]
mod catalog;
mod fetch;
#[cfg(feature = "kubernetes")]
mod push;
mod stream;

#[cfg(feature = "kubernetes")]
pub(crate) use catalog::StoredArtifact;
pub use fetch::FetchError;
#[cfg(feature = "kubernetes")]
pub(crate) use push::Upload;
pub use stream::Artifacts;
