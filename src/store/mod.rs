//! The record contract on NATS.
//!
//! | To | Use |
//! |---|---|
//! | act on specs and answer them | [`Worker`] |
//! | write, read and watch one kind's records under its rules | [`Records`] |
//! | make a bucket, or handle its entries as they are stored | [`Bucket`] |
//!
//! All three stand on a [`Connection`]. Every write is a compare-and-set, and only a worker retries one: anyone else
//! who loses gets [`ErrorKind::Conflict`], and reads and decides again.

mod artifacts;
mod bucket;
mod connection;
mod decode;
mod enrollment;
mod entry;
mod error;
mod feed;
mod inbox;
mod link;
#[cfg(feature = "kubernetes")]
mod pings;
#[cfg(feature = "kubernetes")]
mod probe;
mod records;
mod settings;
#[cfg(feature = "kubernetes")]
mod tail;
mod watch;
mod worker;

pub use artifacts::{Artifacts, FetchError};
#[cfg(feature = "kubernetes")]
pub(crate) use artifacts::{StoredArtifact, Upload};
pub use async_nats::ConnectOptions;
pub use bucket::Bucket;
pub use connection::Connection;
pub use enrollment::DeviceLogin;
#[cfg(feature = "kubernetes")]
pub(crate) use enrollment::Subscription;
pub use entry::Entry;
pub use error::{Error, ErrorKind};
pub use feed::{Feed, FeedEvent};
pub use link::Link;
#[cfg(feature = "kubernetes")]
pub(crate) use pings::{PingCheck, Pings};
pub use records::{KeyState, Records};
pub use settings::{BucketInfo, BucketSettings, Weakness};
#[cfg(feature = "kubernetes")]
pub(crate) use tail::Tail;
pub use watch::RecordWatch;
pub use worker::{Answered, Spec, Worker, WorkerEvent};
