//! The client commands: those that ask or do one thing and end, as against the roles, which run for ever.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Subcommand;
use clap_complete::Shell;

use super::exit::Exit;
use super::{
    answer, artifact, diff, doctor, enrollment, explain, export, get, grants, history, key, kinds, output, rollout,
    status, tree, wait, watch,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show a record as NATS holds it, spec and status merged, or list a bucket's records
    Get(get::Args),
    /// Show a record, or a bucket's records, and then each change
    Watch(watch::Args),
    /// Show each Space with its Records' states, and why some are not ready
    Status(status::Args),
    /// Check the install and each Space, and name the remedy for what is wrong
    Doctor(doctor::Args),
    /// Wait until workers have confirmed the value that Records ask for now
    Wait(wait::Args),
    /// Follow or steer the rollout of a Fleet
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// List, approve, revoke or export the identities of devices
    #[command(subcommand)]
    Enrollment(enrollment::Command),
    /// Push, list or prune the files that specs name by their digests
    #[command(subcommand)]
    Artifact(Box<artifact::Command>),
    /// Show which layer set each field of a Record's value
    Explain(explain::Args),
    /// List the revisions of a record's spec that its bucket keeps, and what each changed
    History(history::Args),
    /// Draw what depends on what, and what is blocking
    Tree(tree::Args),
    /// Show what applying files would create, update or replace, and write nothing
    Diff(diff::Args),
    /// Write a record's status by hand, as its worker would
    Answer(answer::Args),
    /// Print a bucket's keys as Records that adopt them
    Export(export::Args),
    /// List the kinds of record, with their keys and writers
    Kinds(kinds::Args),
    /// Work with keys
    #[command(subcommand)]
    Key(key::Command),
    /// Print the least NATS permissions for a role
    Grants(grants::Args),
    /// Print a script that completes these commands in a shell
    Completion {
        /// The shell to write it for
        shell: Shell,
    },
}

impl Command {
    /// `whole` describes the whole command line, which shell completion needs.
    pub(super) async fn run(self, whole: fn() -> clap::Command) -> ExitCode {
        let exit = Box::pin(self.dispatch(whole)).await.unwrap_or_else(|error| {
            if output::is_reader_gone(&error) {
                return Exit::Yes;
            }
            output::tell(format_args!("error: {error:#}"));
            Exit::Error
        });
        ExitCode::from(exit as u8)
    }

    async fn dispatch(self, whole: fn() -> clap::Command) -> anyhow::Result<Exit> {
        let yes = |()| Exit::Yes;
        match self {
            Self::Get(args) => get::run(args).await,
            Self::Watch(args) => watch::run(args).await.map(yes),
            Self::Status(args) => Box::pin(status::run(args)).await.map(yes),
            Self::Doctor(args) => Box::pin(doctor::run(args)).await,
            Self::Wait(args) => wait::run(args).await,
            Self::Rollout(command) => rollout::run(command).await,
            Self::Enrollment(command) => Box::pin(enrollment::run(command)).await.map(yes),
            Self::Artifact(command) => Box::pin(artifact::run(*command)).await.map(yes),
            Self::Explain(args) => explain::run(args).await.map(yes),
            Self::History(args) => history::run(args).await,
            Self::Tree(args) => tree::run(args).await.map(yes),
            Self::Diff(args) => Box::pin(diff::run(args)).await,
            Self::Answer(args) => Box::pin(answer::run(args)).await,
            Self::Export(args) => export::run(args).await.map(yes),
            Self::Kinds(args) => kinds::run(args).await.map(yes),
            Self::Key(command) => key::run(command).await.map(yes),
            Self::Grants(args) => grants::run(args).await.map(yes),
            Self::Completion { shell } => {
                // The generator panics on a failed write, so it is given a buffer.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut whole(), "splitkey", &mut script);
                Ok(io::stdout().write_all(&script).map(yes)?)
            }
        }
    }
}
