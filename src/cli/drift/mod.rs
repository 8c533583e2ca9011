//! `splitkey drift`.

#[cfg(feature = "aws")]
mod check;
mod ci;
mod compare;
mod note;
#[cfg(feature = "aws")]
mod policy;
mod render;
mod shown;
mod watch;

use std::process::ExitCode;

use super::exit::{COULD_NOT_TELL, done};
#[cfg(not(feature = "aws"))]
use super::{without_aws as check, without_aws as policy};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show what a DriftWatch has found, as a diff
    Show(watch::ShowArgs),
    /// Accept a DriftWatch's findings into its baseline
    Accept(watch::AcceptArgs),
    /// List a DriftWatch's accepted findings, with who accepted each, when and why
    Accepted(watch::ListArgs),
    /// Undo the acceptance of findings, so that they are reported again
    Unaccept(watch::UnacceptArgs),
    /// Observe a stack once, with no cluster. Exits 0 if it is clean, 1 if it has drifted, 2 if that could not be told
    Check(check::Args),
    /// Compare declared and live properties given as JSON lines, with no cluster and no AWS
    Compare(compare::Args),
    /// Print the IAM policy that observing takes, or the trust policy of a role to assume
    Policy(policy::Args),
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Show(args) => watch::show(args).await.map(done),
            Self::Accept(args) => watch::accept(args).await.map(done),
            Self::Accepted(args) => watch::list(args).await.map(done),
            Self::Unaccept(args) => watch::unaccept(args).await.map(done),
            Self::Policy(args) => Box::pin(policy::run(args)).await.map(done),
            Self::Compare(args) => compare::run(&args),
            Self::Check(args) => Ok(Box::pin(check::run(args)).await.unwrap_or_else(|error| {
                super::output::report(&error);
                COULD_NOT_TELL.into()
            })),
        }
    }
}
