//! The stock agent: it turns one Record's spec into files, runs commands, and answers.
//!
//! ```text
//! NATS ◀─▶ link ◀─▶ driver ◀─▶ machine      every decision, with no I/O
//!                      ├─────▶ disk         the state, and the files
//!                      └─────▶ command      apply, check, once and teardown
//! ```
//!
//! Disk calls block the driver's thread on purpose: a disk that hangs then trips systemd's watchdog. The link has a
//! thread of its own, so that pings go on while a large file is copied.

mod answer;
mod cli;
mod command;
mod config;
mod disk;
mod driver;
mod link;
mod machine;
mod plan;
mod redact;
mod render;
mod state;
mod systemd;

pub use cli::main;
