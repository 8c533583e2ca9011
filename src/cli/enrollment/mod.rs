//! `splitkey enrollment`.

mod approve;
mod listed;
mod revoke;

use anyhow::{Result, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde::Serialize;

pub(super) use self::listed::{Listed, list};
use self::listed::{Scope, has_fingerprint};
use self::revoke::revoke;
use super::output::{self, Output, or_none, print, table, tell, warn};
use crate::api::v1alpha1::{Enrollment, EnrollmentSpec};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List the devices that have asked to be enrolled, and those that are
    List {
        /// Only those that await approval
        #[arg(long, env = "SPLITKEY_PENDING")]
        pending: bool,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        scope: Scope,
    },
    /// Give devices their logins and their keys' secrets
    Approve(approve::Args),
    /// End devices' renewals and secrets
    Revoke {
        /// A device's fingerprint, or the key that it holds
        #[arg(value_name = "FINGERPRINT|KEY", required = true)]
        devices: Vec<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Print the approved and the revoked Enrollments, to keep in Git
    Export(Scope),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    fingerprint: String,
    key: &'a str,
    space: &'a str,
    state: &'static str,
    name: String,
    created_at: Option<&'a Time>,
}

pub(super) async fn run(command: Command) -> Result<()> {
    match command {
        Command::List { pending, output, scope } => {
            let (cluster, all) = scope.read().await?;
            let shown = all.iter().filter(|it| !pending || it.enrollment.is_pending());
            let rows: Vec<_> = shown.map(|it| Row::new(it, &all)).collect();
            if rows.is_empty() {
                tell(format_args!("no such Enrollments in {}", cluster.namespace));
            }
            output.show(&rows, || table("FINGERPRINT KEY SPACE STATE CREATED", rows.iter().map(Row::cells)))
        }
        Command::Approve(args) => approve::run(args).await,
        Command::Revoke { devices, scope } => {
            let (cluster, all) = scope.read().await?;
            let mut named = Vec::new();
            for text in &devices {
                let is_named =
                    |it: &&Listed| has_fingerprint(it, text) || (it.spec().key == *text && it.spec().approved);
                ensure!(
                    all.iter().any(|it| is_named(&it)),
                    "no Enrollment has the fingerprint or holds the key {text}"
                );
                named.extend(all.iter().filter(is_named));
            }
            for listed in named {
                revoke(&cluster, listed).await?;
            }
            Ok(())
        }
        Command::Export(scope) => {
            let (_, all) = scope.read().await?;
            all.iter().filter(|it| !it.enrollment.is_pending()).try_for_each(|listed| export(listed, &all))
        }
    }
}

/// Age decides between two approved ones and is lost in a rebuild, so only the holder of a key is printed as approved.
fn export(listed: &Listed, all: &[Listed]) -> Result<()> {
    let ObjectMeta { name, namespace, .. } = listed.enrollment.metadata.clone();
    let spec = EnrollmentSpec { approved: listed.holds_key(all), ..listed.spec().clone() };
    if listed.spec().approved && !spec.approved {
        warn(format_args!(
            "{} does not hold {}, and is printed as not approved",
            listed.enrollment.name_any(),
            spec.key
        ));
    }
    let enrollment =
        Enrollment { metadata: ObjectMeta { name, namespace, ..ObjectMeta::default() }, spec, status: None };
    print(&format!("---\n{}", output::yaml(&enrollment)?))
}

impl<'a> Row<'a> {
    fn new(listed: &'a Listed, all: &[Listed]) -> Self {
        let Listed { enrollment, device } = listed;
        let state = match enrollment {
            _ if listed.holds_key(all) => "Approved",
            it if it.is_approved() => "Conflict",
            it if it.is_pending() => "Pending",
            _ => "NotApproved",
        };
        Self {
            fingerprint: device.fingerprint(),
            key: &enrollment.spec.key,
            space: &enrollment.spec.space_ref.name,
            state,
            name: enrollment.name_any(),
            created_at: enrollment.metadata.creation_timestamp.as_ref(),
        }
    }

    fn cells(&self) -> [String; 5] {
        let created = or_none(self.created_at.map(|time| time.0));
        [self.fingerprint.clone(), self.key.to_owned(), self.space.to_owned(), self.state.to_owned(), created]
    }
}
