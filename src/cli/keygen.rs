//! `splitkey keygen`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;

use super::manifests::is_object_name;
use crate::replication;
use crate::trust::Signer;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Make the key with which a Space signs its specs, for its spec.signing
    #[arg(long, env = "SPLITKEY_SIGNING")]
    signing: bool,
    /// The Secret's name, for the group's spec.identitySecretRef. With --signing the default is "signing"
    #[arg(long, env = "SPLITKEY_NAME", default_value = "splitkey-identity")]
    #[arg(default_value_if("signing", "true", "signing"))]
    name: String,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (secret, public_key) = if args.signing {
        new_signing_key(&args.name)?
    } else {
        let (secret, key) = replication::new_identity(&args.name)?;
        (secret, key.to_string())
    };
    write!(io::stdout(), "# publicKey: {public_key}\n{}", serde_saphyr::to_string(&secret)?)?;
    // Standard output usually goes straight to kubectl, or to a tool that encrypts it.
    eprintln!("publicKey: {public_key}");
    Ok(())
}

fn new_signing_key(name: &str) -> Result<(Secret, String)> {
    ensure!(is_object_name(name), "--name takes a Secret's name: lower-case letters, digits, '-' and '.'");
    let signer = Signer::generate();
    let public_key = signer.public_key().to_string();
    let fields = [("signingKey", signer.expose()), ("publicKey", public_key.clone())];
    let secret = Secret {
        metadata: ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() },
        string_data: Some(fields.map(|(field, text)| (field.to_owned(), text)).into()),
        ..Secret::default()
    };
    Ok((secret, public_key))
}
