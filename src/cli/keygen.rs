//! `splitkey keygen`.

use std::io::{self, Write};

use crate::replication;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The Secret's name, for the group's spec.identitySecretRef
    #[arg(long, env = "SPLITKEY_NAME", default_value = "splitkey-identity")]
    name: String,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let (secret, public_key) = replication::new_identity(&args.name)?;
    write!(io::stdout(), "# publicKey: {public_key}\n{}", serde_saphyr::to_string(&secret)?)?;
    // Standard output usually goes straight to kubectl, or to a tool that encrypts it.
    eprintln!("publicKey: {public_key}");
    Ok(())
}
