//! The command line. Linked as `kubectl-splitkey`, the binary also works as `kubectl splitkey`.

mod answer;
mod artifact;
#[cfg(feature = "aws")]
mod aws_pace;
mod catalog;
mod cluster;
mod commands;
mod crds;
mod diff;
mod doctor;
mod drift;
mod enrollment;
mod exit;
mod explain;
mod export;
mod extent;
mod fields;
mod fleets;
mod get;
mod grants;
mod history;
mod key;
mod keygen;
mod kinds;
mod manifests;
mod nats;
#[cfg(feature = "aws")]
mod observer;
mod operator;
mod output;
mod records;
mod replicator;
mod rollout;
mod sources;
mod status;
mod target;
mod tree;
mod view;
mod wait;
mod watch;
#[cfg(not(feature = "aws"))]
mod without_aws;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::exit::done;
#[cfg(not(feature = "aws"))]
use self::without_aws as observer;
use crate::runtime;

/// A controller mostly waits. More threads than this would cost memory on a large node and gain nothing.
const MAX_THREADS: usize = 4;

/// Manage things that reach only NATS with kubectl apply.
#[derive(Parser)]
#[command(name = "splitkey", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<commands::Command>),
    /// Run the operator, which keeps Records and NATS in step
    Operator(operator::Args),
    /// Run the replicator, which shares labelled ConfigMaps and Secrets with the other clusters of a group
    Replicator(runtime::RoleArgs),
    /// Print the CustomResourceDefinitions that match this binary
    Crds(crds::Args),
    /// Wait until the cluster serves Spaces. The chart runs this before it makes a first Space
    #[command(hide = true)]
    AwaitSpaces,
    /// Print a Secret with a new identity for a member of a ReplicationGroup, or with a Space's signing key
    Keygen(keygen::Args),
    /// Run the observer, which watches AWS for drift
    Observer(observer::Args),
    /// Show, accept or check drift in AWS
    #[command(subcommand)]
    Drift(drift::Command),
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Client(command) => Ok(command.run(Cli::command).await),
            Self::Operator(args) => operator::run(args).await.map(done),
            Self::Replicator(args) => replicator::run(args).await.map(done),
            Self::Crds(args) => crds::run(&args).map(done),
            Self::AwaitSpaces => crds::await_spaces().await.map(done),
            Self::Keygen(args) => keygen::run(&args).map(done),
            Self::Observer(args) => observer::run(args).await.map(done),
            Self::Drift(command) => command.run().await,
        }
    }
}

/// As a plugin, the usage lines show what people type, which is not the name of the link.
fn parse() -> Cli {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some(program) = arguments.first_mut().filter(|program| Path::new(program).ends_with("kubectl-splitkey")) {
        *program = "kubectl splitkey".into();
    }
    Cli::parse_from(arguments)
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command } = parse();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        if output::is_reader_gone(&error) {
            return ExitCode::SUCCESS;
        }
        output::report(&error);
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash_and_each_of_a_client_command_has_a_variable() {
        Cli::command().debug_assert();
        let mut commands = vec![commands::Command::augment_subcommands(clap::Command::new("splitkey"))];
        commands.push(drift::Command::augment_subcommands(clap::Command::new("drift")));
        while let Some(command) = commands.pop() {
            for flag in command.get_arguments().filter(|argument| !argument.is_positional()) {
                let variable = flag.get_env().and_then(|name| name.to_str()).unwrap_or_default();
                assert!(variable.starts_with("SPLITKEY_"), "{} {flag:?}", command.get_name());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
