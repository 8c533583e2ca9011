//! Tests against real servers on loopback. `harness/mod.rs` tells how to write one.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod fixture;
mod harness;
mod harness_checks;
mod install;
mod library;
mod records;
