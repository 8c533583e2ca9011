//! Tests against real servers on loopback. `harness/mod.rs` tells how to write one.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod agent;
mod availability;
mod chaos;
mod cli;
mod drift;
mod fixture;
mod fleets;
mod gitops;
mod harness;
mod harness_checks;
mod install;
mod isolation;
mod kinds;
mod kustomize;
mod layering;
mod library;
mod network;
mod outside_text;
mod presence;
mod records;
mod release;
mod replication;
mod spaces;
mod trust;
mod tutorial;
