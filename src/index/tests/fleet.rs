//! The Fleet controller's part, for one Fleet whose steps have no soak and whose members have no deadline.

use std::sync::Arc;
use std::time::Duration;

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::operator::{NAMESPACE, Operator, space_name};
use crate::api::ObjectName;
use crate::api::v1alpha1::{FleetSpec, FleetStatus};
use crate::fleet::revision::Revision;
use crate::fleet::{self, Content, Decision, Policy, Progress, Requests, Time, Timers};
use crate::index::{FleetHistory, FleetRefs};
use crate::record::{MemberCache, Revisions};

#[derive(Default)]
pub(super) struct Fleet {
    spec: Option<FleetSpec>,
    history: FleetHistory,
    timers: Timers,
    /// The phase and the counts, or why there are none.
    pub(super) shown: Value,
    /// While it does, the controller looks at it every second.
    pub(super) is_waiting: bool,
}

pub(super) fn fleet_name() -> ObjectName {
    ObjectName::new(NAMESPACE, "lamps")
}

impl Operator {
    /// `None` deletes it.
    pub(super) fn set_fleet(&mut self, brightness: Option<i32>) {
        let spec = json!({"spaceRef": {"name": "demo"}, "value": {"brightness": brightness}, "rollout": {"steps": [{"count": 1}]}});
        match brightness {
            Some(_) => self.fleet.spec = Some(serde_json::from_value(spec).unwrap()),
            None => self.fleet = Fleet::default(),
        }
        let refs = FleetRefs::new("lamps", space_name());
        self.update(|index| index.set_fleet(&fleet_name(), brightness.map(|_| refs)));
    }

    pub(super) fn reconcile_fleet(&mut self) {
        let (name, Some(spec)) = (fleet_name(), self.fleet.spec.clone()) else { return };
        let mut history = self.fleet.history.clone();
        self.update(|index| index.set_fleet_history(&name, None, &history));
        let max_message = match self.index.fleet_bucket(&name) {
            Ok(Some(max_message)) => max_message,
            other => {
                (self.fleet.shown, self.fleet.is_waiting) = (json!(format!("{other:?}")), false);
                return self.update(|index| index.permit(&name, Vec::new()));
            }
        };
        let content = Arc::new(Content::of(&spec, |_| unreachable!()).unwrap());
        let (digest, number) = (content.digest(), self.tick().try_into().unwrap());
        if history.revision(digest).is_none() {
            history.revisions.push(Revision { number, content });
        }
        let (newest, facts) = (history.revision(digest).unwrap().id(), self.index.member_facts(&name).unwrap());
        // Attempts are numbered by the time.
        self.pass(Duration::from_millis(1));
        let time = Time { clock: Duration::ZERO, instant: self.now.instant, timestamp: self.now.timestamp };
        let mut progress = history.progress.clone().unwrap_or_else(|| Progress::first(newest, time.timestamp));
        let (report, permits) = loop {
            let content = |id: fleet::RevisionId| history.revision(id.digest).map(|revision| &revision.content);
            let revisions =
                Revisions { update: content(progress.update), stable: progress.stable.and_then(content), max_message };
            let mut cache = MemberCache::default();
            let input = fleet::Input {
                fleet: &"lamps".into(),
                policy: &Policy::new(&spec.rollout),
                newest: &Ok(newest),
                keeps_stable: true,
                missing_secrets: [None, None],
                requests: Requests::default(),
                is_suspended: false,
                members: &cache.refresh(&facts, revisions),
                time,
            };
            match fleet::decide(&progress, &input, &mut self.fleet.timers) {
                Decision::Advance(next) => progress = next,
                Decision::Stay(report, permits) => break (report, permits),
            }
        };
        self.fleet.is_waiting = report.is_waiting;
        let status =
            report.into_status(&progress, (&ObjectMeta::default(), &FleetStatus::default()), None, time.timestamp);
        self.fleet.shown = json!([status.phase, status.step, status.members]);
        history.progress = Some(progress);
        self.update(|index| index.set_fleet_history(&name, None, &history));
        self.fleet.history = history;
        let object = |id| facts.iter().find(|member| member.object.id == id).unwrap().object.clone();
        let permits = permits.into_iter().map(|(id, permit)| (object(id), permit)).collect();
        self.update(|index| index.permit(&name, permits));
    }
}
