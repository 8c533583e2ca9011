//! `splitkey rollout`.

mod history;
mod status;
mod verb;
mod view;

use anyhow::Result;
use clap::Subcommand;

use self::verb::FleetArgs;
use super::exit::Exit;
use crate::fleet::Verb;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show how far a Fleet's newest revision has come, and what it waits for
    Status(status::Args),
    /// List a Fleet's revisions: who made each, when and why, and what it changed
    History(history::Args),
    /// Write no more members. A rollout that fails meanwhile is still rolled back
    Pause(FleetArgs),
    /// Go on after a pause. After a failure, this accepts the members that have failed so far
    Resume(FleetArgs),
    /// End the current step now, and go on with the next
    Promote {
        /// Go on with the last step, which writes every member and can still fail or be aborted
        #[arg(long, env = "SPLITKEY_FULL")]
        full: bool,
        #[command(flatten)]
        fleet: FleetArgs,
    },
    /// Roll the newest revision back
    Abort(FleetArgs),
    /// Try the newest revision again from the first step, and write the members that failed once more
    Retry(FleetArgs),
}

pub(super) async fn run(command: Command) -> Result<Exit> {
    let (verb, fleet) = match command {
        Command::Status(args) => return status::run(args).await,
        Command::History(args) => return history::run(args).await.map(|()| Exit::Yes),
        Command::Pause(fleet) => (Verb::Pause, fleet),
        Command::Resume(fleet) => (Verb::Resume, fleet),
        Command::Promote { full, fleet } => (if full { Verb::PromoteFull } else { Verb::Promote }, fleet),
        Command::Abort(fleet) => (Verb::Abort, fleet),
        Command::Retry(fleet) => (Verb::Retry, fleet),
    };
    verb::run(verb, &fleet).await.map(|()| Exit::Yes)
}
