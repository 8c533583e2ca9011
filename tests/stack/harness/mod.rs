//! Real servers and the real binary, on loopback, for tests and benchmarks.
//!
//! ```text
//! #[tokio::test]
//! async fn a_space_becomes_ready() {
//!     shared_operator().await;
//!     let nats = Nats::start().await;
//!     let ns = Cluster::shared().await.namespace().await;
//!     ns.apply(&format!("
//!         apiVersion: splitkey.dev/v1alpha1
//!         kind: Space
//!         metadata: {{name: demo}}
//!         spec: {{nats: {{servers: ['{}']}}}}
//!     ", nats.url())).await;
//!     eventually("the Space is Ready", async || {
//!         let space = ns.api::<Space>().get("demo").await?;
//!         anyhow::ensure!(is_ready(&space), "{:?}", space.status);
//!         Ok(())
//!     }).await;
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | wait | [`eventually`], [`eventually_eq`], [`consistently`] |
//! | have an API server | [`Cluster::shared`] and a [`Namespace`]; [`Cluster::second`]; [`Cluster::start`] for one's own |
//! | act as someone, and count their requests | [`Cluster::user`], [`Cluster::service_account`], [`User::requests`] |
//! | have NATS | [`Nats`], [`NatsCluster`], [`HubAndLeaf`]; [`jwt`] for its accounts |
//! | break a link, or listen to it | [`Proxy`] |
//! | run splitkey | [`shared_operator`], [`Role`], [`Cmd::splitkey`] |
//! | run anything else | [`Cmd`], [`Process`], [`Port`], [`scratch_dir`], [`http_get`] |
//!
//! All tests run in one process, each on a runtime of its own. An API server takes seconds of CPU to start, so share
//! one unless the test changes what others would see, and name cluster-scoped objects with [`unique`]. NATS is cheap.
//!
//! Dropping a handle kills its process, and whatever is left dies with the test process, however that ends. A failing
//! test prints the end of its processes' logs, and the shared operator's lines about its namespaces. Set
//! `SPLITKEY_TEST_KEEP=1` to keep all logs and stores.
//!
//! Nothing here uses the `splitkey` library, so that a benchmark can include this folder by `#[path]`.

#![allow(dead_code, unused_imports, reason = "each program that includes the harness uses a part of it")]

mod audit;
mod cluster;
mod control_plane;
mod http;
pub(crate) mod jwt;
mod namespace;
mod nats;
mod port;
mod process;
mod proxy;
mod role;
mod sandbox;
mod user;
mod wait;

pub(crate) use audit::{Request, Requests};
pub(crate) use cluster::{Cluster, ClusterOptions};
pub(crate) use http::{http_get, http_post};
pub(crate) use namespace::Namespace;
pub(crate) use nats::{HubAndLeaf, Nats, NatsCluster, NatsOptions};
pub(crate) use port::Port;
pub(crate) use process::{Cmd, Outcome, Process};
pub(crate) use proxy::{Direction, Flow, Proxy};
pub(crate) use role::{Role, RoleBuilder, shared_operator};
pub(crate) use sandbox::{repo_path, scratch_dir, tool_path, unique};
pub(crate) use user::User;
pub(crate) use wait::{DEADLINE, consistently, eventually, eventually_answered, eventually_eq, eventually_within};
