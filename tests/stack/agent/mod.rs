//! The real `splitkey-agent`, against a real NATS server and with shell scripts for its commands.

mod changes;
mod command_line;
mod crashes;
pub(crate) mod device;
mod files;
mod network;
