//! Asks something of a rollout, by an annotation on its Fleet.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::api::v1alpha1::Fleet;
use crate::cli::cluster::{Cluster, ClusterArgs, request, resource_of};
use crate::cli::fleets::LiveFleet;
use crate::cli::output::print;
use crate::fleet::Verb;

/// How long to wait for the operator to report on an edit, which the verb is presumably about.
const PATIENCE: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(in crate::cli) struct FleetArgs {
    /// The Fleet
    #[arg(value_name = "FLEET")]
    pub(super) name: String,
    #[command(flatten)]
    pub(super) cluster: ClusterArgs,
}

pub(super) async fn run(verb: Verb, args: &FleetArgs) -> Result<()> {
    let (cluster, deadline) = (args.cluster.connect().await?, Instant::now() + PATIENCE);
    loop {
        let fleet = LiveFleet::find(&cluster, &args.name).await?;
        let is_reported = fleet.newest(&cluster).await?.is_reported;
        if is_reported || Instant::now() > deadline {
            ensure!(
                is_reported || verb == Verb::Abort,
                "the operator has not reported on the last edit: check that it runs"
            );
            if let Some(done) = annotate(&cluster, &fleet, verb).await? {
                return print(&done);
            }
        }
        sleep(PAUSE).await;
    }
}

/// The write is pinned, so that the verb applies to the step that was seen. `None` if the Fleet has changed since.
async fn annotate(cluster: &Cluster, fleet: &LiveFleet, verb: Verb) -> Result<Option<String>> {
    let name = fleet.name();
    let progress = fleet.progress.as_ref().with_context(|| format!("the Fleet {} has no revision yet", name.name))?;
    let annotations = verb.annotations(progress).map_err(|why| anyhow!("not for the Fleet {}, as {why}", name.name))?;
    let annotations = BTreeMap::from_iter(annotations);
    let patch = json!({"metadata": {"resourceVersion": fleet.metadata.resource_version, "annotations": annotations}});
    let api = cluster.api(&resource_of::<Fleet>(), Some(&name.namespace));
    let params = PatchParams { field_manager: Some("splitkey-rollout".to_owned()), ..PatchParams::default() };
    let write = async {
        match api.patch(&name.name, &params, &Patch::Merge(patch)).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 409 => Ok(false),
            answer => answer.map(|_| true),
        }
    };
    let done = match verb {
        Verb::Pause => "is paused",
        Verb::Resume => "is resumed",
        Verb::Promote => "is promoted",
        Verb::PromoteFull => "is promoted to its last step",
        Verb::Abort => "is aborted",
        Verb::Retry => "is tried again",
    };
    Ok(request("fleets", write)
        .await?
        .then(|| format!("revision {} of {} {done}\n", progress.update.number, name.name)))
}
