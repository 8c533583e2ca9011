//! `splitkey observer`.

use crate::drift::controller::{self, Grants, RoleGrant};
use crate::runtime::{Role, RoleArgs};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    role: RoleArgs,
    /// Namespaces whose DriftWatches may use this process's own AWS identity; * is all [default: none]
    #[arg(long, env = "SPLITKEY_IDENTITY_NAMESPACES", value_delimiter = ',', value_name = "A,B")]
    identity_namespaces: Vec<String>,
    /// Lets a namespace's DriftWatches assume a role with this process's identity; the namespace may be *. Repeat it,
    /// or put spaces between several
    #[arg(long, env = "SPLITKEY_ALLOW_ROLE", value_delimiter = ' ', value_name = "NAMESPACE=ROLE_ARN")]
    allow_role: Vec<RoleGrant>,
    #[command(flatten)]
    pace: super::aws_pace::Pace,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let Args { role, identity_namespaces, allow_role, pace } = args;
    let grants = Grants { identity_namespaces, roles: allow_role };
    let observer = Role { name: "observer", shard: None, default_port: 8082, resources: &["driftwatches"] };
    observer.run(role, |context, starting| controller::run(context, starting, grants, pace.limits(true))).await
}
