//! The flags of `splitkey doctor`.

use crate::cli::cluster::ClusterArgs;
use crate::cli::output::Output;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Check only this Space, as NAME or NAMESPACE/NAME [default: all, or those of the namespace that -n names]
    #[arg(long, env = "SPLITKEY_SPACE")]
    pub(super) space: Option<String>,
    /// Use that Space's login at this address, such as that of a port-forward
    #[arg(long, env = "SPLITKEY_VIA", value_name = "URL", requires = "space")]
    pub(super) via: Option<String>,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) cluster: ClusterArgs,
}
