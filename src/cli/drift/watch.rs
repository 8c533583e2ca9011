//! The commands of `splitkey drift` that work through a DriftWatch, and need no AWS credentials.

use std::io::{self, Write};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::watcher;
use serde_json::json;

use super::note::NoteArgs;
use super::render::{Output, acceptance};
use super::shown::{Shown, State};
use crate::api::v1alpha1::{DRIFTED, DriftResult, DriftWatch, DriftWatchSpec, DriftWatchStatus, Finding};
use crate::api::{Decoded, Fields, READY, annotation};
use crate::cli::cluster::{ClusterArgs, request, resource_of};
use crate::cli::output::{self, table, tell, warn};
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

    async fn read_active(&self) -> anyhow::Result<(Api<Decoded>, Decoded)> {
        let (api, watch) = self.read().await?;
        let spec: DriftWatchSpec = watch.spec().and_then(Fields::parse).with_context(|| self.unreadable())?;
        ensure!(!spec.suspend, "the DriftWatch is suspended: resume it first");
        Ok((api, watch))
    }

    /// Sets an annotation, and returns the status that answers it. `None` if the user does not want to wait.
    async fn ask(
        &self,
        api: Api<Decoded>,
        name: &str,
        what: &str,
        wait: &Wait,
    ) -> anyhow::Result<Option<DriftWatchStatus>> {
        let now = Timestamp::now().to_string();
        let annotations = json!({name: format!("{now} {what}"), annotation::RECONCILE_AT: now});
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        request("driftwatches", api.patch(&self.name, &PatchParams::default(), &patch)).await?;
        if wait.timeout.is_zero() {
            writeln!(io::stdout(), "requested")?;
            return Ok(None);
        }
        let answer = tokio::time::timeout(wait.timeout, self.answer(api, &now)).await;
        let status = answer.context("the observer has not answered yet; the request stands")??;
        if let Some(ready) = status.observation.condition(READY).filter(|ready| ready.status != "True") {
            bail!("the observation failed, and the request stands until one works: {}", ready.message);
        }
        Ok(Some(status))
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
    let (state, error) = match drifted.status.as_str() {
        "True" => (State::Drifted, None),
        "False" => (State::Clean, None),
        _ => (State::Unknown, Some(drifted.message.clone())),
    };
    Ok(output.print(&Shown::new(&target.name, state, error, status.result), None)?)
}

#[derive(clap::Args)]
pub(in crate::cli) struct ListArgs {
    #[command(flatten)]
    output: output::Output,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn list(ListArgs { output, target }: ListArgs) -> anyhow::Result<()> {
    let accepted = target.status(&target.read().await?.1)?.result.accepted;
    if accepted.is_empty() {
        tell("no acceptance is on record");
    }
    output.show(&accepted, || table("ID FINDING BY AT UNTIL REASON", accepted.iter().map(acceptance)))
}

#[derive(clap::Args)]
pub(in crate::cli) struct UnacceptArgs {
    #[command(flatten)]
    target: Target,
    /// The ids, as `splitkey drift accepted` prints them
    #[arg(help_heading = None, required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    wait: Wait,
}

pub(super) async fn unaccept(UnacceptArgs { target, ids, wait }: UnacceptArgs) -> anyhow::Result<()> {
    let (api, watch) = target.read_active().await?;
    let accepted = target.status(&watch)?.result.accepted;
    if let Some(unknown) = ids.iter().find(|id| accepted.iter().all(|it| it.id != **id)) {
        bail!("no accepted finding has the id {unknown:?}: see `splitkey drift accepted`");
    }
    match target.ask(api, annotation::UNACCEPT, &ids.join(","), &wait).await? {
        Some(_) => Ok(writeln!(io::stdout(), "acceptances undone: {}", ids.len())?),
        None => Ok(()),
    }
}

#[derive(clap::Args)]
struct Wait {
    /// How long to wait for the observer; 0s leaves the request and returns
    #[arg(long, help_heading = None, env = "SPLITKEY_TIMEOUT", default_value = "2m", value_parser = crate::duration::parse)]
    timeout: Duration,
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
    #[command(flatten)]
    note: NoteArgs,
    #[command(flatten)]
    wait: Wait,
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
    let (api, watch) = args.target.read_active().await?;
    let result = args.target.status(&watch)?.result;
    let counts = result.counts.context("it has no result to accept: see its Ready condition")?;
    let chosen = args.select(&result)?;
    if chosen.is_empty() {
        return Ok(writeln!(io::stdout(), "nothing to accept")?);
    }
    let is_all = args.ids.is_empty() && args.resource.is_none() && (!args.unreviewed || counts.drift == 0);
    let ids = chosen.iter().map(|found| found.id.as_str()).collect::<Vec<_>>().join(",");
    let ids = result.result_id.clone().filter(|_| is_all).unwrap_or(ids);
    let note = json!(args.note.by(user(&api).await)?);
    let Some(status) = args.target.ask(api, annotation::ACCEPT, &format!("{ids} {note}"), &args.wait).await? else {
        return Ok(());
    };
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

/// Whom the API server takes the caller for. `None` where it does not say.
async fn user(api: &Api<Decoded>) -> Option<String> {
    let reviews = Api::<SelfSubjectReview>::all(api.clone().into_client());
    let review =
        request("selfsubjectreviews", reviews.create(&PostParams::default(), &SelfSubjectReview::default())).await;
    review.ok()?.status?.user_info?.username
}
