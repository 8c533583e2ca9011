//! The command line. Linked as `kubectl-splitkey`, the binary also works as `kubectl splitkey`.

mod crds;
mod drift;
mod keygen;
#[cfg(feature = "aws")]
mod observer;
mod operator;
mod replicator;
#[cfg(not(feature = "aws"))]
mod without_aws;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Run the operator, which keeps Records and NATS in step
    Operator(operator::Args),
    /// Run the replicator, which shares labelled ConfigMaps and Secrets with the other clusters of a group
    Replicator(runtime::RoleArgs),
    /// Print the CustomResourceDefinitions that match this binary
    Crds(crds::Args),
    /// Print a Secret with a new identity for a member of a ReplicationGroup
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
            Self::Operator(args) => operator::run(args).await.map(done),
            Self::Replicator(args) => replicator::run(args).await.map(done),
            Self::Crds(args) => crds::run(&args).map(done),
            Self::Keygen(args) => keygen::run(&args).map(done),
            Self::Observer(args) => observer::run(args).await.map(done),
            Self::Drift(command) => command.run().await,
        }
    }
}

fn done((): ()) -> ExitCode {
    ExitCode::SUCCESS
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    runtime::install_crypto_provider();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        // Whoever read the output has seen enough, as in `splitkey watch | head -1`.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
