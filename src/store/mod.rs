//! The record contract on NATS.
//!
//! A [`Connection`] reaches JetStream, and a [`Bucket`] on it reads, writes and follows raw entries. Every write is a
//! compare-and-set, every read is answered by the stream's leader, and nothing is retried behind the caller's back.

mod bucket;
mod connection;
mod entry;
mod error;
mod feed;
mod link;
mod settings;
mod worker;

pub use async_nats::ConnectOptions;
pub use bucket::Bucket;
pub use connection::Connection;
pub use entry::Entry;
pub use error::{Error, ErrorKind};
pub use feed::{Feed, FeedEvent};
pub use link::Link;
pub use settings::{BucketInfo, BucketSettings, Weakness};
pub use worker::{Answered, Spec, Worker, WorkerEvent};
