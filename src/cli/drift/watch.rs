//! `splitkey drift show` and `splitkey drift accept`, which work through a DriftWatch and need no AWS credentials.

use std::io::{self, Write};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher;
use serde_json::json;

use super::render::Output;
use crate::api::v1alpha1::{DRIFTED, DriftResult, DriftWatch, DriftWatchSpec, DriftWatchStatus, Finding};
use crate::api::{Decoded, Fields, READY, annotation};
use crate::cli::cluster::{ClusterArgs, request, resource_of};
use crate::cli::output::warn;
use crate::runtime::watch::{Change, changes_with};

#[derive(clap::Args)]
struct Target {
    /// The DriftWatch
    name: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Target {
    async fn read(&self) -> anyhow::Result<(Api<Decoded>, Decoded)> {
        let cluster = self.cluster.connect().await?;
        let missing = format!("there is no DriftWatch {} in the namespace {}", self.name, cluster.namespace);
        let api = cluster.api(&resource_of::<DriftWatch>(), Some(&cluster.namespace));
        let watch = api.get_opt(&self.name).await?.context(missing)?;
        Ok((api, watch))
    }

    fn unreadable(&self) -> String {
        format!("cannot read the DriftWatch {}: use the splitkey that matches the CRDs", self.name)
    }

    fn status(&self, watch: &Decoded) -> anyhow::Result<DriftWatchStatus> {
        watch.status().and_then(Fields::parse).with_context(|| self.unreadable())
    }

    /// The first status that answers the `reconcile-at` request `requested`.
    async fn answer(&self, api: Api<Decoded>, requested: &String) -> anyhow::Result<DriftWatchStatus> {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        let mut changes =
            pin!(changes_with(vec![api], &config, |_, error| warn(format_args!("{error}: trying again"))));
        let mut exists = false;
        while let Some(change) = changes.next().await {
            match change.readable()? {
                Change::Listed(watch) | Change::Applied(watch) => {
                    exists = true;
                    let status = self.status(&watch)?;
                    if status.observation.last_handled_reconcile_at.as_ref() == Some(requested) {
                        return Ok(status);
                    }
                }
                Change::Synced if exists => {}
                Change::Synced | Change::Removed(_) => break,
            }
        }
        bail!("the DriftWatch was deleted")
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
    let status = target.status(&target.read().await?.1)?;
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
    #[arg(long, help_heading = None, env = "SPLITKEY_TIMEOUT", default_value = "2m", value_parser = crate::duration::parse)]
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
    let spec: DriftWatchSpec = watch.spec().and_then(Fields::parse).with_context(|| args.target.unreadable())?;
    ensure!(!spec.suspend, "the DriftWatch is suspended: resume it first");
    let result = args.target.status(&watch)?.result;
    let counts = result.counts.context("it has no result to accept: see its Ready condition")?;
    let chosen = args.select(&result)?;
    if chosen.is_empty() {
        return Ok(writeln!(io::stdout(), "nothing to accept")?);
    }
    let is_all = args.ids.is_empty() && args.resource.is_none() && (!args.unreviewed || counts.drift == 0);
    let ids = chosen.iter().map(|found| found.id.as_str()).collect::<Vec<_>>().join(",");
    let ids = result.result_id.clone().filter(|_| is_all).unwrap_or(ids);
    let now = Timestamp::now().to_string();
    let annotations = json!({annotation::ACCEPT: format!("{now} {ids}"), annotation::RECONCILE_AT: now});
    let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
    request("driftwatches", api.patch(&args.target.name, &PatchParams::default(), &patch)).await?;
    if args.timeout.is_zero() {
        return Ok(writeln!(io::stdout(), "requested")?);
    }

    let answer = tokio::time::timeout(args.timeout, args.target.answer(api, &now)).await;
    let status = answer.context("the observer has not answered yet; the request stands")??;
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
