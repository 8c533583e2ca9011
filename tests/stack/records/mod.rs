//! The Record controller, against a real API server and NATS.

mod bad_input;
mod crashes;
mod dependencies;
mod main_job;
mod ownership;
mod rebuild;
mod renaming;
mod replacement;
mod restores;
mod sources;
mod status_round_trip;
