//! Fleets, on the real operator. A member's worker is the test itself, unless it starts [`Site::start_devices`].

mod bad_input;
mod commands;
mod crashes;
mod members;
mod rollouts;
mod schemas;
mod secrets;
mod verbs;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::ensure;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use splitkey::api::v1alpha1::{Fleet, FleetStatus};
use splitkey::contract::Kind;
use splitkey::store::{Worker, WorkerEvent};
use tokio_util::task::AbortOnDropHandle;

use crate::cli::splitkey;
use crate::fixture::{SPACE, Site, merged, message};
use crate::harness::{Nats, Role, consistently, eventually, eventually_eq};

const FLEET: &str = "kiosks";
/// Several looks of the gate.
const QUIET: Duration = Duration::from_secs(3);

pub(crate) fn gateable() -> Value {
    json!({
        "readyWhen": {"path": "/state", "in": ["ready"]},
        "failedWhen": {"path": "/state", "in": ["failed"], "messagePath": "/error"},
    })
}

/// A step for the members whose name starts with `canary`.
fn canaries() -> Value {
    json!({"selector": {"matchLabels": {"ring": "canary"}}})
}

fn ready() -> Value {
    json!({"state": "ready"})
}

fn failed() -> Value {
    json!({"state": "failed", "error": "valve stuck"})
}

impl Site {
    /// A Fleet whose value is `{"version": 1}`, and members that have confirmed it.
    pub(crate) async fn with_fleet(rollout: Value, members: &[&str]) -> Self {
        let site = Self::with_kind(gateable()).await;
        site.found_fleet(rollout, members).await;
        site
    }

    async fn with_fleet_and_own_operator(rollout: Value, members: &[&str]) -> (Self, Role) {
        let site = Self::empty(Nats::start().await).await.in_own_shard();
        site.apply_kind(gateable()).await;
        site.apply_space(json!({})).await;
        let operator = site.operator().start().await;
        site.found_fleet(rollout, members).await;
        (site, operator)
    }

    async fn found_fleet(&self, rollout: Value, members: &[&str]) {
        self.edit_fleet(json!({"spaceRef": {"name": SPACE}, "value": {"version": 1}, "rollout": rollout})).await;
        for name in members {
            self.join(name, json!({})).await;
        }
        for name in members {
            self.confirm(name).await;
        }
    }

    /// A member named `canary-berlin` has the labels `ring: canary` and `shop: berlin`.
    fn member_manifest(&self, name: &str, changes: &Value) -> Value {
        let mut spec = merged(json!({"fleetRef": {"name": FLEET}}), changes);
        spec["value"] = changes["value"].clone();
        let mut words = name.split('-');
        let labels = json!({"ring": words.next(), "shop": words.next()});
        merged(self.record_manifest(name, &spec), &json!({"metadata": {"labels": labels}}))
    }

    async fn join(&self, name: &str, changes: Value) {
        let (params, member) = (PatchParams::apply("test").force(), self.member_manifest(name, &changes));
        self.records().patch(name, &params, &Patch::Apply(member)).await.expect("the member is accepted");
    }

    /// The Fleet as it is, with these changes to its spec.
    async fn fleet_manifest(&self, changes: &Value) -> Value {
        let live = self.ns.api::<Fleet>().get_opt(FLEET).await.unwrap();
        Self::manifest("Fleet", FLEET, &merged(live.map_or(json!({}), |fleet| json!(fleet.spec)), changes))
    }

    async fn edit_fleet(&self, changes: Value) {
        let (params, fleet) =
            (PatchParams::apply("test").force().validation_strict(), self.fleet_manifest(&changes).await);
        self.ns.api::<Fleet>().patch(FLEET, &params, &Patch::Apply(fleet)).await.expect("the Fleet is accepted");
    }

    pub(crate) async fn release(&self, version: u8) {
        self.edit_fleet(json!({"value": {"version": version}})).await;
    }

    async fn rollout(&self, verb: &str) -> String {
        splitkey(self, &format!("rollout {verb} {FLEET}")).run().await
    }

    /// Waits until the status of the Fleet's current generation passes `check`.
    async fn until_fleet(&self, what: &str, check: impl Fn(&FleetStatus) -> bool) -> FleetStatus {
        eventually(&format!("the Fleet {what}"), async || {
            let fleet = self.ns.api::<Fleet>().get(FLEET).await?;
            let status = fleet.status.unwrap_or_default();
            ensure!(
                status.observation.observed_generation == fleet.metadata.generation && check(&status),
                "{}",
                json!(status)
            );
            Ok(status)
        })
        .await
    }

    /// Waits until the Fleet's `Ready` has this reason: `Complete` when it is true.
    pub(crate) async fn fleet_is(&self, reason: &str) -> FleetStatus {
        let has_reason =
            |status: &FleetStatus| status.observation.condition("Ready").is_some_and(|it| it.reason == reason);
        self.until_fleet(&format!("is {reason}"), has_reason).await
    }

    async fn fleet_says(&self, reason: &str, words: &[&str]) {
        let status = self.fleet_is(reason).await;
        let said = message(&status.observation);
        assert!(words.iter().all(|word| said.contains(word)), "{said}");
    }

    async fn holders_of(&self, version: u8) -> BTreeSet<String> {
        let mut holders = BTreeSet::new();
        for device in self.live_keys().await.iter().filter_map(|key| key.strip_suffix(".spec")) {
            if self.spec(device).await.is_some_and(|spec| spec["version"] == version) {
                holders.insert(device.to_owned());
            }
        }
        holders
    }

    /// Waits until exactly these members hold a version.
    pub(crate) async fn version_reaches(&self, version: u8, members: &[&str]) {
        let expected: BTreeSet<_> = members.iter().map(ToString::to_string).collect();
        eventually_eq(&format!("version {version} has reached them"), expected, async || {
            Ok(self.holders_of(version).await)
        })
        .await;
    }

    /// The same, and then they confirm it.
    async fn version_passes(&self, version: u8, members: &[&str]) {
        self.version_reaches(version, members).await;
        for name in members {
            self.answer(name, ready()).await;
        }
    }

    async fn writes_no_key(&self) {
        let before = self.last_revision().await;
        consistently("no key is written", QUIET, async || {
            ensure!(self.last_revision().await == before);
            Ok(())
        })
        .await;
    }

    /// Workers for all members, which confirm every spec at once.
    async fn start_devices(&self) -> AbortOnDropHandle<()> {
        let mut worker = Worker::for_kind(self.bucket().await, Kind::split(&self.kind, &["device"]).unwrap()).unwrap();
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                if let WorkerEvent::Spec(spec) = worker.next().await.unwrap() {
                    worker.answer(&spec, &ready()).await.unwrap();
                }
            }
        }))
    }
}

/// The revisions and the counts: `[stable, update, total, updated, ready, failed, away]`.
fn figures(status: &FleetStatus) -> [i64; 7] {
    let (revisions, counts) = ([status.stable_revision, status.update_revision], status.members.unwrap_or_default());
    let [stable, update] = revisions.map(Option::unwrap_or_default);
    [stable, update, counts.total, counts.updated, counts.ready, counts.failed, counts.away]
}
