//! What the operator, the replicator and the observer share.
//!
//! [`Role::run`] starts a role: logs, `/metrics` and the probes, the wait for its CRDs, leader election and shutdown.
//! The role then watches its objects with [`watch`], reconciles them from a [`Queue`], and reports through [`status`]
//! and [`Events`]. [`Login`] connects to NATS with a Space's settings.

mod backoff;
mod client;
mod events;
mod health;
mod http;
mod isolated;
mod lease;
mod logging;
mod login;
mod metrics;
mod panic;
mod queue;
mod role;
pub(crate) mod status;
pub(crate) mod watch;

pub(crate) use backoff::{Backoff, retry_delays};
pub(crate) use client::client;
pub(crate) use events::Events;
pub(crate) use health::{Health, Unready};
pub(crate) use isolated::{Isolated, Unreadable};
pub(crate) use login::{Identity, Login, nats_problem};
pub(crate) use metrics::Metrics;
pub(crate) use panic::{catch_panic, contain_panic, propagate_panic};
pub(crate) use queue::{Next, Queue};
pub(crate) use role::{Context, Role, RoleArgs};
