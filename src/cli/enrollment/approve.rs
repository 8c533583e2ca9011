//! `splitkey enrollment approve`.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use kube::Api;
use kube::api::{ListParams, PostParams};
use serde_json::json;

use super::listed::{Listed, Scope, has_fingerprint};
use super::revoke::revoke;
use crate::api::v1alpha1::Record;
use crate::cli::catalog::{Catalog, Located};
use crate::cli::cluster::{Cluster, request};
use crate::cli::export::object_name;
use crate::cli::fleets::LiveFleet;
use crate::cli::output::{print, warn};
use crate::cli::records;
use crate::lifecycle::Digest;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// What `splitkey-agent identity` shows on the device. A key proves nothing: any device can ask for any
    #[arg(value_name = "FINGERPRINT", required = true)]
    fingerprints: Vec<String>,
    /// Revoke the device that holds the key now, as when hardware is swapped
    #[arg(long, env = "SPLITKEY_REPLACE")]
    replace: bool,
    /// Also make the key's Record, as a member of this Fleet
    #[arg(long, env = "SPLITKEY_FLEET")]
    fleet: Option<String>,
    /// A label for that Record; may be repeated
    #[arg(long, env = "SPLITKEY_LABEL", value_name = "NAME=VALUE", value_parser = label, requires = "fleet")]
    #[arg(value_delimiter = ',')]
    label: Vec<(String, String)>,
    #[command(flatten)]
    scope: Scope,
}

fn label(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write a label as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Everything is checked before anything is written.
pub(super) async fn run(args: Args) -> Result<()> {
    let (cluster, all) = args.scope.read().await?;
    let chosen = args.fingerprints.iter().map(|text| choose(&all, text, args.replace)).collect::<Result<Vec<_>>>()?;
    let mut keys = HashSet::new();
    if let Some(twice) = chosen.iter().map(|it| it.spec()).find(|spec| !keys.insert((&spec.space_ref.name, &spec.key)))
    {
        bail!("{} is asked for twice: approve one device for it", twice.key);
    }
    let members = match &args.fleet {
        Some(fleet) => new_members(&cluster, &chosen, fleet, &args.label).await?,
        None => Vec::new(),
    };
    for listed in chosen {
        // In this order, a failure in between leaves the key to nobody, and not to the old device.
        for rival in listed.rivals(&all).filter(|_| args.replace) {
            revoke(&cluster, rival).await?;
        }
        listed.set_approved(&cluster, true).await?;
        print(&format!("{} is approved for {}\n", listed.device.fingerprint(), listed.spec().key))?;
    }
    for record in &members {
        create(&cluster, record, false).await?;
        print(&format!("the Record {} is created\n", record.metadata.name.as_deref().unwrap_or_default()))?;
    }
    Ok(())
}

fn choose<'a>(all: &'a [Listed], text: &str, replaces: bool) -> Result<&'a Listed> {
    let listed = match all.iter().filter(|it| has_fingerprint(it, text)).collect::<Vec<_>>()[..] {
        [only] => only,
        [] => bail!("no Enrollment has the fingerprint {text}: give all 32 digits, as the device shows them"),
        _ => bail!("several Enrollments have the fingerprint {text}: choose with --space, or delete all but one"),
    };
    match listed.rivals(all).next().filter(|_| !replaces && !listed.holds_key(all)) {
        Some(holder) => {
            let (key, holder) = (&listed.spec().key, holder.device.fingerprint());
            bail!("the device {holder} holds {key}: add --replace to revoke it")
        }
        None => Ok(listed),
    }
}

/// A Record for each key that has none, which the API server has accepted in a dry run.
async fn new_members(
    cluster: &Cluster,
    chosen: &[&Listed],
    fleet: &str,
    labels: &[(String, String)],
) -> Result<Vec<Record>> {
    let (fleet, catalog) = (LiveFleet::find(cluster, fleet).await?, Catalog::of(cluster).await?);
    let (name, space) = (fleet.name().name, fleet.spec.space_ref.resolve(&cluster.namespace));
    let existing = records::list(cluster, Some(&cluster.namespace), &ListParams::default()).await?;
    let mut names: HashSet<_> = existing.iter().map(|it| it.object.id.name().to_owned()).collect();
    let key_of =
        |it: &records::ListedRecord| catalog.definition_of(&it.object)?.exact_key(&it.object.qualifiers()).ok();
    let taken: HashSet<_> = existing.iter().filter(|it| *it.object.space() == space).filter_map(key_of).collect();
    let mut members = Vec::new();
    for spec in chosen.iter().map(|it| it.spec()) {
        let is_same_space = space.namespace == cluster.namespace && space.name == spec.space_ref.name;
        ensure!(is_same_space, "the Fleet {name} is for the Space {space}, and {} is in another", spec.key);
        let located =
            catalog.locate(&format!("{}.spec", spec.key)).filter(|it| catalog.declared(it.kind.name()).is_some());
        let Located { kind, key, .. } = located.with_context(|| format!("no RecordKind has the key {}", spec.key))?;
        if taken.contains(&key) {
            warn(format_args!("{key} has a Record already, which is left as it is"));
            continue;
        }
        let values = kind.qualifiers_of(&key).unwrap_or_default();
        let mut record_name = object_name(kind.name(), &values);
        if !names.insert(record_name.clone()) {
            record_name = format!("{record_name}-{:.8}", Digest::of(&key.spec().into()).to_string());
        }
        let qualifiers: BTreeMap<_, _> = kind.qualifiers().iter().map(|it| &it.name).zip(&values).collect();
        let record = serde_json::from_value(json!({
            "metadata": {"name": record_name, "labels": labels.iter().cloned().collect::<BTreeMap<_, _>>()},
            "spec": {"spaceRef": spec.space_ref, "kind": kind.name(), "qualifiers": qualifiers, "fleetRef": {"name": name}},
        }))?;
        create(cluster, &record, true).await?;
        members.push(record);
    }
    Ok(members)
}

async fn create(cluster: &Cluster, record: &Record, dry_run: bool) -> Result<()> {
    let api = Api::<Record>::namespaced(cluster.client.clone(), &cluster.namespace);
    let params = PostParams { dry_run, field_manager: Some("splitkey-enrollment".to_owned()) };
    Ok(request("records", api.create(&params, record)).await.map(drop)?)
}
