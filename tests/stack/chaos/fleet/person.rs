//! The person who commits each version, and does what the manual says when the Fleet asks for someone.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Api;
use kube::api::ListParams;
use serde_json::json;
use splitkey::api::v1alpha1::Fleet;
use tokio::time::{sleep, timeout};

use super::devices::{Devices, FILES, FLEET, KIND, name_of, secret_manifest};
use super::history::{DeviceState, Event, History, Nature, Outcome, Version};
use super::{Sabotage, sabotage};
use crate::chaos::log::StageEvent;
use crate::chaos::schedule::Fault;
use crate::chaos::stage::{SPACE, Stage};
use crate::fixture::Site;
use crate::harness::{Cmd, DEADLINE, eventually};

/// How often a good version may be tried with no fault at work. The last ones may still fail the first try.
const TRIES: usize = 4;
/// How long the person watches a step that has nobody to judge by.
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_mins(1);

/// Returns the public key that the Space signs with.
pub(super) async fn make_space(stage: &Stage) -> String {
    let made = Cmd::splitkey().args(["keygen", "--signing"]).output().await;
    stage.cluster.apply(&made.stdout).await;
    stage.apply_space(json!({"signing": {"secretRef": {"name": "signing"}}})).await;
    stage.apply_kind(KIND, &["device"]).await;
    made.stderr.trim().strip_prefix("publicKey: ").unwrap().to_owned()
}

pub(super) struct Person<'a> {
    stage: &'a Stage,
    devices: &'a Devices,
    history: &'a History,
    /// The last version that every device came to be on.
    good: Version,
}

impl<'a> Person<'a> {
    pub(super) async fn found_fleet(stage: &'a Stage, devices: &'a Devices, history: &'a History) -> Self {
        let person = Self { stage, devices, history, good: Version { number: 0, nature: Nature::Good } };
        person.commit(person.good).await;
        assert!(person.await_rest(person.good).await, "see {}", history.path().display());
        person
    }

    /// Applies what Git holds, which includes the Secret of the last good version.
    pub(super) async fn commit(&self, version: Version) {
        let secret = |version: Version| format!("psk-{}", version.number);
        let steps =
            json!([{"selector": {"matchLabels": {"ring": "canary"}}, "soak": "6s"}, {"percent": 50, "soak": "1s"}]);
        let on_failure = if sabotage() == Some(Sabotage::Rollback) { "Pause" } else { "RollBack" };
        let mut spec = json!({
            "spaceRef": {"name": SPACE},
            "value": {"version": version.to_string()},
            "secrets": [{"path": "/psk", "secretKeyRef": {"name": secret(version), "key": "text"}}],
            "rollout": {"steps": steps, "timeout": "12s", "onFailure": on_failure},
        });
        if sabotage() == Some(Sabotage::Secrets) {
            spec["value"]["note"] = version.secret().into();
        }
        let secrets = [self.good, version].map(|version| secret_manifest(&secret(version), &version.secret()));
        for manifest in secrets.into_iter().chain([Site::manifest("Fleet", FLEET, &spec).to_string()]) {
            let apply = async || self.stage.cluster.try_apply(&manifest).await.map_err(anyhow::Error::msg);
            eventually("the commit is applied", apply).await;
        }
    }

    /// Once the faults are over, takes the Fleet to rest on a good version. Returns whether it got there.
    pub(super) async fn see_through(&mut self, version: Version) -> bool {
        // Git applies it again, as etcd may have lost it.
        self.commit(version).await;
        let is_good = version.nature == Nature::Good;
        let stable = match self.await_outcome(version).await {
            None => return false,
            Some(Outcome::RolledBack(stable)) => Some(stable),
            Some(Outcome::Failed { has_stable: true }) => Some(self.good),
            Some(Outcome::Complete { .. } | Outcome::Failed { .. } | Outcome::NoHistory | Outcome::NobodyAvailable) => {
                None
            }
        };
        // With etcd and NATS both restored, the Fleet knows only a version that the devices have left, and refuse.
        if let Some(stable) = stable.filter(|stable| *stable == self.good)
            && !self.are_devices_ahead().await
        {
            if !self.await_rest(stable).await {
                return false;
            }
            if !is_good {
                return true;
            }
        }
        let wanted = if is_good { version } else { self.good };
        self.commit(wanted).await;
        self.devices.visit();
        for _ in 0..TRIES {
            match self.await_outcome(wanted).await {
                None => return false,
                Some(Outcome::Complete { .. }) => {
                    self.good = wanted;
                    if self.are_devices_ahead().await {
                        self.say("retry").await;
                    }
                    return self.await_rest(wanted).await;
                }
                Some(Outcome::NobodyAvailable) => {}
                Some(Outcome::NoHistory) => self.say("promote").await,
                Some(Outcome::RolledBack(_) | Outcome::Failed { .. }) => self.say("retry").await,
            }
        }
        self.history.push(Event::Outcome(wanted, None));
        false
    }

    /// If NATS has lost a write that no status shows, only the device knows of it. Its Record then asks for a retry.
    async fn are_devices_ahead(&self) -> bool {
        let events = self.history.events();
        let mut since_rest = events.iter().rev().take_while(|event| !matches!(event, Event::AtRest(..)));
        if !since_rest.any(|event| matches!(event, Event::Stage(StageEvent::Began(Fault::NatsRestored)))) {
            return false;
        }
        let messages = async || {
            let records = self.stage.records().list(&ListParams::default()).await?;
            let ready = records.into_iter().map(|it| it.status?.observation.condition("Ready").cloned());
            let unready = ready.filter(|ready| ready.as_ref().is_none_or(|ready| ready.status != "True"));
            Ok(unready.map(|ready| ready.map(|ready| ready.message).unwrap_or_default()).collect::<Vec<_>>())
        };
        let all_ask = |messages: &Vec<String>| messages.iter().all(|message| message.contains("rollout retry"));
        let are_ahead =
            poll(messages, all_ask).await.is_some_and(|messages| !messages.is_empty() && all_ask(&messages));
        if are_ahead {
            self.history.push(Event::DevicesAhead);
        }
        are_ahead
    }

    /// Returns once the Fleet has acted on it.
    async fn say(&self, verb: &str) {
        let attempt = async || anyhow::Ok(self.fleet().await?.status.and_then(|it| it.rollout).map(|it| it.attempt));
        let before = eventually("the Fleet is read", &attempt).await;
        self.stage.cluster.admin().running(Cmd::splitkey()).args(["rollout", verb, FLEET]).output().await;
        poll(async || Ok(attempt().await? != before), |has_moved| *has_moved).await;
    }

    async fn fleet(&self) -> Result<Fleet> {
        Ok(Api::default_namespaced(self.stage.cluster.client()).get(FLEET).await?)
    }

    async fn await_outcome(&self, version: Version) -> Option<Outcome> {
        let outcome = poll(async || self.outcome().await, Option::is_some).await.flatten();
        self.history.push(Event::Outcome(version, outcome));
        outcome
    }

    async fn outcome(&self) -> Result<Option<Outcome>> {
        let fleet = self.fleet().await?;
        let status = fleet.status.context("no status")?;
        let ready = status.observation.condition("Ready").context("no condition")?;
        let waited = status.waiting_since.as_ref().map(|since| Timestamp::now().duration_since(since.0));
        Ok(match ready.reason.as_str() {
            _ if status.observation.observed_generation != fleet.metadata.generation => None,
            "Complete" => Some(Outcome::Complete { attempt: status.rollout.context("no progress")?.attempt }),
            "RolledBack" => Some(Outcome::RolledBack(self.version_of(status.stable_revision).await?)),
            "RolloutFailed" => Some(Outcome::Failed { has_stable: status.stable_revision.is_some() }),
            "NoHistory" => Some(Outcome::NoHistory),
            "NoMemberAvailable" if waited > Some(GIVE_UP_AFTER) => Some(Outcome::NobodyAvailable),
            _ => None,
        })
    }

    async fn version_of(&self, number: Option<i64>) -> Result<Version> {
        let api = Api::<ControllerRevision>::default_namespaced(self.stage.cluster.client());
        let kept = api.list(&ListParams::default()).await?.into_iter().find(|it| Some(it.revision) == number);
        let data = json!(kept.context("the revision is not kept")?.data).to_string();
        data.split(['"', '\\']).find_map(Version::parse).context("the revision has no version")
    }

    /// Waits until every device is on this version, Ready and online, and returns whether they are.
    async fn await_rest(&self, version: Version) -> bool {
        let read = async || {
            let (mut states, mut are_online) = (Vec::new(), true);
            for (id, (device, _)) in self.devices.all.iter().enumerate() {
                let record = self.stage.records().get(&name_of(id)).await?;
                let shown = record.status.unwrap_or_default().observation;
                are_online &= shown.holds("Online");
                let is_ready = shown.is_ready_at(record.metadata.generation);
                states.push(DeviceState { files: FILES.map(|file| device.read(file)), is_ready });
            }
            Ok((states, are_online))
        };
        let wanted = ((0..self.devices.all.len()).map(|id| DeviceState::on(version, id)).collect(), true);
        let seen = poll(read, |seen| *seen == wanted).await.expect("the API server answers");
        self.history.push(Event::AtRest(version, seen.0.clone()));
        seen == wanted
    }
}

/// The first reading that is good, or the last one before the deadline. The checker is the judge of it.
async fn poll<T>(read: impl AsyncFn() -> Result<T>, is_good: impl Fn(&T) -> bool) -> Option<T> {
    let (began, mut last) = (Instant::now(), None);
    while began.elapsed() < DEADLINE && !last.as_ref().is_some_and(&is_good) {
        sleep(Duration::from_millis(700)).await;
        last = timeout(DEADLINE / 4, read()).await.ok().and_then(Result::ok).or(last);
    }
    last
}
