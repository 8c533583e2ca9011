//! `splitkey wait`.

mod tally;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::StreamExt;
use futures::stream::{self, BoxStream, SelectAll};
use kube::api::{ApiResource, ListParams};
use kube::runtime::watcher;
use tokio::time::{Instant, timeout};

use self::tally::{Outcome, Tally};
use self::verdict::{FleetState, Verdict};
use super::catalog::Catalog;
use super::cluster::{Cluster, Unread};
use super::exit::Exit;
use super::fleets::LiveFleet;
use super::output::{Output, tell, warn};
use super::records::{self, ListedRecord, Selection, is_named};
use super::sources::{read_config_maps, value_sources};
use crate::api::{Decoded, ObjectName};
use crate::fleet::Share;
use crate::lifecycle::RecordId;
use crate::record::value::{Composed, compose};
use crate::record::{RecordObject, ValueSources, admit};
use crate::runtime::watch::{Change, changes_with};

/// Changes are gathered for this long, so that a burst is judged once.
const GATHER: Duration = Duration::from_millis(250);
/// The least time between two lines of progress, and between two readings of the sources.
const REFRESH: Duration = Duration::from_secs(2);
/// Slow readings are spaced out further, to a tenth of the time.
const REST_PER_READING: u32 = 9;
const FIRST_LIST: Duration = Duration::from_mins(2);

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only these Records, as NAME or KIND/NAME
    #[arg(value_name = "RECORD")]
    names: Vec<String>,
    /// How many must be ready: a count, or a share such as 98%
    #[arg(long, env = "SPLITKEY_MIN_READY", value_name = "N|P%", default_value = "100%")]
    min_ready: Share,
    /// Give up once more than this have failed [default: as many as --min-ready can spare]
    #[arg(long, env = "SPLITKEY_MAX_FAILED", value_name = "N|P%")]
    max_failed: Option<Share>,
    /// How long to wait, such as 90s or 1h; 0s looks once
    #[arg(long, env = "SPLITKEY_TIMEOUT", default_value = "10m", value_parser = crate::duration::parse)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    selection: Selection,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let started = Instant::now();
    let cluster = args.selection.cluster.connect().await?;
    let mut waiter = Waiter::open(&args, cluster).await?;
    let mut tally = waiter.tally();
    ensure!(!tally.is_empty(), "no Record matches, so there is nothing to wait for: check -l, --space and -n");

    let (mut told, mut refresh) = (None, Instant::now());
    while tally.outcome == Outcome::TimedOut && started.elapsed() < args.timeout {
        let changed = waiter.gather().await?;
        let due = refresh <= Instant::now();
        if !changed && !due {
            continue;
        }
        // A verdict rests on sources that were read after the statuses, in case of an edit meanwhile.
        if due || waiter.tally().outcome != Outcome::TimedOut {
            let reading = Instant::now();
            let Ok(read) = timeout(args.timeout.saturating_sub(started.elapsed()), waiter.refresh()).await else {
                break;
            };
            refresh = Instant::now() + REFRESH.max(reading.elapsed() * REST_PER_READING);
            if let Err(error) = read {
                warn(format_args!("{error}: trying again"));
                continue;
            }
        }
        tally = waiter.tally();
        if due && told.replace(tally.counts) != Some(tally.counts) {
            let elapsed = humantime::format_duration(Duration::from_secs(started.elapsed().as_secs()));
            tell(format_args!("{elapsed}: {}", tally.counts));
        }
    }
    args.output.show(&tally, || tally.to_text())?;
    Ok(match tally.outcome {
        Outcome::Ready => Exit::Yes,
        Outcome::TimedOut => Exit::No,
        Outcome::Failed => Exit::NeedsAPerson,
    })
}

/// The chosen Records, kept current by watches, and what their values are made from.
struct Waiter<'a> {
    args: &'a Args,
    cluster: Cluster,
    catalog: Catalog,
    changes: SelectAll<BoxStream<'static, (String, Change<Decoded>)>>,
    members: BTreeMap<RecordId, ListedRecord>,
    sources: ValueSources,
    fleets: BTreeMap<ObjectName, FleetState>,
}

impl<'a> Waiter<'a> {
    async fn open(args: &'a Args, cluster: Cluster) -> Result<Self> {
        let (selection, namespace) = (&args.selection, args.selection.namespace(&cluster));
        // A watch retries whatever fails, so a list that matches nothing finds a bad selector or a missing right first.
        let listable = records::list_each(&cluster, namespace, &selection.params().fields("metadata.name=")).await?;
        for (resource, _) in &listable {
            match cluster.check_watch(resource, namespace).await {
                // Its CRD has just been deleted.
                Err(Unread::NotServed(_)) => {}
                checked => checked?,
            }
        }
        let config = watcher::Config { label_selector: selection.selector.clone(), ..watcher::Config::default() };
        let follow = |(resource, _): (ApiResource, _)| {
            let tell = |_: &str, error: &_| warn(format_args!("{error}: trying again"));
            let changes = changes_with(vec![cluster.api(&resource, namespace)], &config, tell);
            let changes = changes.filter_map(|change| ready(change.readable().map_err(warn).ok()));
            changes.map(move |change| (resource.kind.clone(), change)).boxed()
        };
        let kinds = listable.iter().map(|(resource, _)| resource.kind.clone()).collect();
        let changes = stream::select_all(listable.into_iter().map(follow));
        let catalog = Catalog::if_allowed(&cluster).await?;
        let mut waiter = Self {
            args,
            cluster,
            catalog,
            changes,
            members: BTreeMap::new(),
            sources: ValueSources::default(),
            fleets: BTreeMap::new(),
        };

        let late = |_| anyhow!("the API server did not list the Records within {FIRST_LIST:?}: check on it");
        timeout(FIRST_LIST, waiter.until_listed(kinds)).await.map_err(late)??;
        for name in &args.names {
            ensure!(
                waiter.members.keys().any(|id| is_named(id, name)),
                "there is no Record {name}: check the name and -n"
            );
        }
        waiter.refresh().await?;
        Ok(waiter)
    }

    /// Takes the first list of each of these resources. One whose CRD is deleted meanwhile never gives one.
    async fn until_listed(&mut self, mut unlisted: BTreeSet<String>) -> Result<()> {
        while !unlisted.is_empty() {
            if let Ok(Some((resource, change))) = timeout(REFRESH, self.changes.next()).await {
                if matches!(change, Change::Synced) {
                    unlisted.remove(&resource);
                }
                self.apply(&resource, change)?;
            } else if let Ok(served) = records::resources(&self.cluster).await {
                unlisted.retain(|kind| served.iter().any(|resource| resource.kind == *kind));
            }
        }
        Ok(())
    }

    /// Whether anything changed.
    async fn gather(&mut self) -> Result<bool> {
        let (mut changed, mut until) = (false, std::pin::pin!(tokio::time::sleep(GATHER)));
        loop {
            tokio::select! {
                biased;
                () = &mut until => return Ok(changed),
                Some((resource, change)) = self.changes.next() => self.apply(&resource, change)?,
            }
            changed = true;
        }
    }

    fn apply(&mut self, resource: &str, change: Change<Decoded>) -> Result<()> {
        match change {
            Change::Listed(object) | Change::Applied(object) => {
                let (id, names) = (records::id_of(&object, resource), &self.args.names);
                let is_chosen = (names.is_empty() || names.iter().any(|name| is_named(&id, name)))
                    && self.args.selection.may_take(&object)
                    && object.metadata.deletion_timestamp.is_none();
                // A Record that cannot be read ends the wait only if it is waited for.
                if is_chosen {
                    self.members.insert(id, ListedRecord::decode(object, resource)?);
                } else {
                    self.members.remove(&id);
                }
            }
            Change::Removed(name) => drop(self.members.remove(&RecordId::new(resource, &name.namespace, &name.name))),
            Change::Synced => {}
        }
        Ok(())
    }

    /// Reads the sources. If all then seem Ready, members are listed again: a Fleet that counts no outdated status
    /// says nothing of a status that was read before it.
    async fn refresh(&mut self) -> Result<()> {
        self.read_sources().await?;
        if !self.fleets.is_empty() && self.tally().outcome == Outcome::Ready {
            for listed in self.args.selection.list(&self.cluster).await? {
                if let Some(member) = self.members.get_mut(&listed.object.id) {
                    *member = listed;
                }
            }
        }
        Ok(())
    }

    async fn read_sources(&mut self) -> Result<()> {
        let objects = || self.members.values().map(|member| &member.object);
        let config_maps =
            read_config_maps(&self.cluster, objects().flat_map(RecordObject::config_maps).collect()).await?;
        // A Record whose status is bound need not be among the chosen.
        let binding = objects().filter(|object| object.spec.bindings.iter().any(|bound| bound.record_ref.is_some()));
        let mut bound = Vec::new();
        for namespace in binding.map(|object| object.id.namespace()).collect::<BTreeSet<_>>() {
            bound.extend(records::list(&self.cluster, Some(namespace), &ListParams::default()).await?);
        }
        let (mut sources, mut fleets) = (value_sources(config_maps, &bound), BTreeMap::new());
        for name in objects().filter_map(RecordObject::fleet).collect::<BTreeSet<_>>() {
            let Some(fleet) = LiveFleet::get(&self.cluster, name).await? else { continue };
            let newest = fleet.newest(&self.cluster).await?;
            sources.fleets.insert(name.clone(), newest.content.clone());
            let has_outdated_statuses = fleet.status.outdated_statuses.is_some();
            fleets.insert(name.clone(), FleetState { newest, progress: fleet.progress, has_outdated_statuses });
        }
        (self.sources, self.fleets) = (sources, fleets);
        Ok(())
    }

    fn tally(&self) -> Tally {
        let judge = |member: &ListedRecord| {
            let desired = compose(&member.object, &self.sources).and_then(|Composed { mut value, .. }| {
                let (kind, secrets) = (self.catalog.definition_of(&member.object), member.secrets());
                admit(kind.as_deref(), &member.object, &mut value, &self.sources, &secrets)?.verdict.map(|()| value)
            });
            let fleet = member.object.fleet().and_then(|name| self.fleets.get(name));
            let verdict = Verdict::of(member, desired, self.sources.version(&member.object), fleet);
            (self.args.selection.record_name(&member.object.id), verdict)
        };
        Tally::of(self.members.values().map(judge), self.args.min_ready, self.args.max_failed)
    }
}
