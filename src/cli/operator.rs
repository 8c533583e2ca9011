//! `splitkey operator`.

use std::time::Duration;

use clap::ArgAction;

use crate::duration;
use crate::operator::{self, Options};
use crate::runtime::{Role, RoleArgs};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The name that this cluster's writes carry. A rebuilt cluster with the same name gets its keys back [default:
    /// the UID of kube-system]
    #[arg(long, env = "SPLITKEY_CLUSTER_NAME", value_name = "NAME", value_parser = cluster_name)]
    cluster_name: Option<String>,
    /// Serve the Spaces labelled splitkey.dev/shard=NAME [default: those with no such label]
    #[arg(long, env = "SPLITKEY_SHARD", value_name = "NAME", value_parser = shard_name)]
    shard: Option<String>,
    /// Make and serve the typed CRDs that RecordKinds ask for, which takes rights over all CRDs
    #[arg(long, env = "SPLITKEY_TYPED_RESOURCES", default_value_t = true, action = ArgAction::Set)]
    typed_resources: bool,
    /// How often to read each bucket whole, to find writes that NATS acknowledged and then lost
    #[arg(long, env = "SPLITKEY_RESYNC_INTERVAL", default_value = "10m", value_parser = resync_interval)]
    resync_interval: Duration,
    #[command(flatten)]
    role: RoleArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let Args { cluster_name, shard, typed_resources, resync_interval, role: role_args } = args;
    let [cluster_name, shard] = [cluster_name, shard].map(|name| name.filter(|name| !name.is_empty()));
    let resources = &["spaces", "recordkinds", "records"];
    let role = Role { name: "operator", shard: shard.as_deref(), default_port: 8080, resources };
    let options = Options { cluster_name, shard: shard.clone(), typed_resources, resync_interval };
    role.run(role_args, |context, starting| operator::run(options, context, starting)).await
}

/// It travels in a NATS header, so it is held to what can be nothing but text there.
fn cluster_name(name: &str) -> Result<String, &'static str> {
    let valid = name.len() <= 253 && name.chars().all(|c| c.is_ascii_alphanumeric() || "._:/@-".contains(c));
    valid.then(|| name.to_owned()).ok_or("use up to 253 letters, digits and ._:/@-")
}

/// It is both a label's value and part of a Lease's name.
fn shard_name(name: &str) -> Result<String, &'static str> {
    let characters = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let valid = characters && name.len() <= 63 && name.trim_matches('-') == name;
    valid.then(|| name.to_owned()).ok_or("use up to 63 lower-case letters, digits and inner dashes")
}

fn resync_interval(text: &str) -> Result<Duration, String> {
    let interval = duration::parse(text).map_err(|error| error.to_string())?;
    if interval < Duration::from_secs(1) { Err("use at least 1s".to_owned()) } else { Ok(interval) }
}
