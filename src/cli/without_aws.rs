//! Stands in for each command that needs the AWS SDKs, in a build without them.

use std::ffi::OsString;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(hide = true, allow_hyphen_values = true, trailing_var_arg = true)]
    _ignored: Vec<OsString>,
}

pub(super) fn run<T>(_: Args) -> impl Future<Output = anyhow::Result<T>> {
    let remedy = "build it again without --no-default-features, or with --features aws";
    std::future::ready(Err(anyhow::anyhow!("this command needs the aws feature, which this binary lacks: {remedy}")))
}
