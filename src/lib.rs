//! Manage things that reach only NATS with `kubectl apply`.
//!
//! The operator writes each resource's desired state to a NATS KV key, `<key>.spec`. A worker acts on it and answers
//! in `<key>.status`, naming the spec revision it saw. [`contract`] holds the rules for those keys and values, and
//! [`store`] carries them out on NATS. A worker needs no more, and with `default-features = false` it compiles
//! neither Kubernetes nor AWS clients.

pub mod contract;
pub mod store;
pub mod trust;

#[cfg(feature = "agent")]
#[doc(hidden)]
pub mod agent;
#[cfg(feature = "kubernetes")]
pub mod api;
mod certificate;
#[cfg(feature = "kubernetes")]
#[doc(hidden)]
pub mod cli;
#[cfg_attr(not(feature = "kubernetes"), allow(dead_code, reason = "a worker only verifies and opens"))]
mod crypto;
#[cfg(feature = "kubernetes")]
mod document;
#[cfg(feature = "kubernetes")]
mod drift;
#[cfg(feature = "agent")]
mod duration;
#[cfg(feature = "kubernetes")]
mod fleet;
#[cfg(test)]
mod fuzz;
#[cfg(feature = "kubernetes")]
mod index;
#[cfg(feature = "kubernetes")]
mod json;
#[cfg(feature = "kubernetes")]
mod kubeconfig;
#[cfg(feature = "kubernetes")]
mod lifecycle;
#[cfg(feature = "agent")]
mod login;
#[cfg(feature = "kubernetes")]
mod operator;
#[cfg(feature = "kubernetes")]
mod record;
#[cfg(feature = "kubernetes")]
mod replication;
#[cfg(feature = "kubernetes")]
mod runtime;
#[cfg(feature = "kubernetes")]
mod schema;
#[cfg(feature = "agent")]
mod text;
