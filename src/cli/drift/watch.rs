//! `splitkey drift show` and `splitkey drift accept`, which work through a DriftWatch and need no AWS credentials.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::runtime::wait::await_condition;
use serde_json::json;

use super::render::Output;
use crate::api::v1alpha1::{DRIFTED, DriftResult, DriftWatch, Finding};
use crate::api::{READY, annotation};
use crate::cli::cluster::{Cluster, ClusterArgs};

#[derive(clap::Args)]
struct Target {
    /// The DriftWatch
    name: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Target {
    async fn read(&self) -> anyhow::Result<(Api<DriftWatch>, DriftWatch)> {
        let Cluster { client, namespace } = self.cluster.connect().await?;
        let missing = format!("there is no DriftWatch {} in the namespace {namespace}", self.name);
        let api = Api::namespaced(client, &namespace);
        let watch = api.get_opt(&self.name).await?.context(missing)?;
        Ok((api, watch))
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct ShowArgs {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn show(ShowArgs { target, output }: ShowArgs) -> anyhow::Result<()> {
    let status = target.read().await?.1.status.unwrap_or_default();
    let drifted =
        status.observation.condition(DRIFTED).context("it has not been observed yet: is the observer running?")?;
    let verdict = match drifted.status.as_str() {
        "True" => "Drifted".to_owned(),
        "False" => "No drift".to_owned(),
        _ => format!("Could not tell ({})", drifted.message),
    };
    Ok(output.print(&status.result, &verdict)?)
}

#[derive(clap::Args)]
pub(in crate::cli) struct AcceptArgs {
    #[command(flatten)]
    target: Target,
    /// The ids of the findings, as `splitkey drift show` prints them [default: all findings]
    #[arg(help_heading = None)]
    ids: Vec<String>,
    /// Only the findings on this resource
    #[arg(long, help_heading = None, env = "SPLITKEY_DRIFT_RESOURCE", conflicts_with = "ids")]
    resource: Option<String>,
    /// Only the findings that await review, and no drift
    #[arg(long, help_heading = None, env = "SPLITKEY_DRIFT_UNREVIEWED", conflicts_with = "ids")]
    unreviewed: bool,
    /// How long to wait for the observer; 0s leaves the request and returns
    #[arg(long, help_heading = None, env = "SPLITKEY_TIMEOUT", default_value = "2m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

impl AcceptArgs {
    fn select<'a>(&self, result: &'a DriftResult) -> anyhow::Result<Vec<&'a Finding>> {
        if let Some(unknown) = self.ids.iter().find(|id| !result.findings.iter().any(|found| found.id == **id)) {
            bail!(
                "no finding has the id {unknown:?}; an id changes with the values, so see `splitkey drift show` again"
            );
        }
        let is_chosen = |found: &&Finding| {
            (self.ids.is_empty() || self.ids.contains(&found.id))
                && self.resource.as_ref().is_none_or(|resource| *resource == found.resource)
                && !(self.unreviewed && found.drift)
        };
        Ok(result.findings.iter().filter(is_chosen).collect())
    }
}

/// Asks by annotation, naming what was seen, so that a value which has changed since is not accepted unseen.
pub(super) async fn accept(args: AcceptArgs) -> anyhow::Result<()> {
    let (api, watch) = args.target.read().await?;
    ensure!(!watch.spec.suspend, "the DriftWatch is suspended: resume it first");
    let result = watch.status.unwrap_or_default().result;
    let counts = result.counts.context("it has no result to accept: see its Ready condition")?;
    let chosen = args.select(&result)?;
    if chosen.is_empty() {
        return Ok(writeln!(io::stdout(), "nothing to accept")?);
    }
    let is_all = args.ids.is_empty() && args.resource.is_none() && (!args.unreviewed || counts.drift == 0);
    let ids = chosen.iter().map(|found| found.id.as_str()).collect::<Vec<_>>().join(",");
    let ids = result.result_id.clone().filter(|_| is_all).unwrap_or(ids);
    let now = Timestamp::now().to_string();
    let request = json!({annotation::ACCEPT: format!("{now} {ids}"), annotation::RECONCILE_AT: now});
    let patch = Patch::Merge(json!({"metadata": {"annotations": request}}));
    api.patch(&args.target.name, &PatchParams::default(), &patch).await?;
    if args.timeout.is_zero() {
        return Ok(writeln!(io::stdout(), "requested")?);
    }

    let is_handled = |watch: Option<&DriftWatch>| {
        watch.is_none_or(|it| it.status.iter().any(|s| s.observation.last_handled_reconcile_at.as_ref() == Some(&now)))
    };
    let answer = tokio::time::timeout(args.timeout, await_condition(api, &args.target.name, is_handled)).await;
    let answer = answer.context("the observer has not answered yet; the request stands")??;
    let status = answer.and_then(|watch| watch.status).context("the DriftWatch was deleted")?;
    if let Some(ready) = status.observation.condition(READY).filter(|ready| ready.status != "True") {
        bail!("the observation failed, and the request stands until one works: {}", ready.message);
    }
    if let Some(gap) = status.result.not_observed.iter().find(|gap| chosen.iter().any(|it| it.resource == gap.resource))
    {
        bail!("{} could not be read this time, so its findings were not accepted: {}", gap.resource, gap.message);
    }
    let remains = |found: &&Finding| status.result.findings.iter().any(|now| now.id == found.id);
    let has_new = status.result.findings.iter().any(|now| !result.findings.iter().any(|seen| seen.id == now.id));
    let grew = has_new && (is_all || counts.omitted_findings == 0);
    ensure!(
        !chosen.iter().any(remains) && !grew,
        "the findings changed meanwhile, and what changed was not accepted: see `splitkey drift show`"
    );
    let omitted = if is_all { usize::try_from(counts.omitted_findings)? } else { 0 };
    Ok(writeln!(io::stdout(), "findings accepted: {}", chosen.len() + omitted)?)
}
