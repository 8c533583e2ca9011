//! `splitkey drift policy`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::check::read_template;
use crate::cli::aws_pace::Pace;
use crate::cli::output::{json, print, warn};
use crate::drift::aws::{Access, Aws};
use crate::drift::permissions::{Permissions, needed_for};
use crate::drift::survey::types;

/// What IAM allows a managed policy, not counting white space.
const MAX_POLICY_CHARACTERS: usize = 6144;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Cover the types of this deployed stack and its nested stacks. Repeatable
    #[arg(long, env = "SPLITKEY_DRIFT_STACK")]
    stack: Vec<String>,
    /// Their region [default: that of AWS_REGION or the profile]
    #[arg(long, env = "SPLITKEY_DRIFT_REGION")]
    region: Option<String>,
    /// Cover the types of this template. Repeatable
    #[arg(long, env = "SPLITKEY_DRIFT_TEMPLATE", value_name = "FILE")]
    template: Vec<PathBuf>,
    /// Cover this type, such as AWS::S3::Bucket. Repeatable
    #[arg(long = "type", env = "SPLITKEY_DRIFT_TYPE", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// Instead, print the trust policy that lets this role or user assume a watch's roleArn
    #[arg(long, env = "SPLITKEY_DRIFT_TRUST", value_name = "ARN", conflicts_with_all = ["stack", "template", "types"])]
    trust: Option<String>,
    /// The watch's externalId, for that policy
    #[arg(long, env = "SPLITKEY_DRIFT_EXTERNAL_ID", value_name = "ID", requires = "trust")]
    external_id: Option<String>,
    #[command(flatten)]
    pace: Pace,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let statement = match &args.trust {
        Some(principal) => {
            let mut statement = json!({"Effect": "Allow", "Principal": {"AWS": principal}, "Action": "sts:AssumeRole"});
            if let Some(id) = &args.external_id {
                statement["Condition"] = json!({"StringEquals": {"sts:ExternalId": id}});
            }
            statement
        }
        None => reads(args).await?,
    };
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]});
    if policy.to_string().len() > MAX_POLICY_CHARACTERS {
        warn(format_args!(
            "a managed policy takes {MAX_POLICY_CHARACTERS} characters: split these actions over several"
        ));
    }
    print(&json(&policy)?)
}

async fn reads(args: Args) -> Result<Value> {
    let mut all: BTreeMap<_, _> = args.types.into_iter().map(|name| (name, Vec::new())).collect();
    for file in &args.template {
        all.extend(read_template(file)?.types().map(|name| (name.to_owned(), Vec::new())));
    }
    if !args.stack.is_empty() {
        let session =
            Aws::new(args.pace.limits(true), None).session(Access { region: args.region, ..Access::default() }).await;
        let session = session.context("no region: pass --region, or set AWS_REGION")?;
        for stack in &args.stack {
            all.extend(types(&session, stack).await?);
        }
    }
    if all.is_empty() {
        warn("this reads no resource yet: name their types with --stack, --template or --type");
    }
    let Permissions { allowed, left_out, unknown } = needed_for(all);
    if !unknown.is_empty() {
        warn(format_args!("the permissions of these types are not known: {}", unknown.join(", ")));
    }
    if !left_out.is_empty() {
        let actions = Vec::from_iter(left_out).join(", ");
        warn(format_args!("these do more than read settings, so add one only if a read fails without it: {actions}"));
    }
    Ok(json!({"Effect": "Allow", "Action": allowed, "Resource": "*"}))
}
