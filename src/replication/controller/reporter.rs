//! Turns a running member's notices and reports into logs, Events, counters and its group's state.

use std::sync::Arc;

use kube::Resource;
use prometheus::IntCounterVec;
use tracing::{debug, info};

use super::metrics::Counters;
use super::state::GroupStates;
use super::status;
use crate::api::v1alpha1::ReplicationGroup;
use crate::api::{EventReason, ObjectName};
use crate::replication::driver::{Report, Supervisor};
use crate::replication::member::{Notice, Problem, Share};
use crate::replication::namespaces::NamespaceCopies;
use crate::replication::protocol::metadata::{DELETE_EVERYWHERE, REPLICATE};
use crate::replication::protocol::{Provenance, Unreadable};
use crate::runtime::Events;

pub(super) struct Reporter {
    pub(super) name: ObjectName,
    pub(super) group: ReplicationGroup,
    pub(super) events: Events,
    pub(super) counters: Counters,
    pub(super) group_states: GroupStates,
    pub(super) namespace_copies: Arc<NamespaceCopies>,
}

impl Reporter {
    fn count(&self, counter: &IntCounterVec, label: &str) {
        counter.with_label_values(&[self.name.namespace.as_str(), &self.name.name, label]).inc();
    }

    fn warn(&self, reason: EventReason, message: &str) {
        self.events.publish(self.group.object_ref(&()), reason, message);
    }
}

impl Supervisor for Reporter {
    fn notice(&self, notice: Notice) {
        let (group, counters) = (&self.name, &self.counters);
        match notice {
            Notice::Applied { path, provenance: Provenance { version, origin, .. }, deleted } => {
                let change = if deleted { "delete" } else { "write" };
                info!(%group, %path, %origin, revision = version.revision, change, "applied");
                let listed = self.group.spec.members.iter().any(|member| member.name == origin.as_str());
                self.count(&counters.applied, if listed { origin.as_str() } else { "(former)" });
            }
            Notice::Refused { path, refusal } | Notice::Problem { path, problem: Problem::Refused(refusal) } => {
                self.count(&counters.refusals, refusal.reason.label());
                self.warn(EventReason::Refused, &format!("{path}: {refusal}"));
            }
            // Every Secret is like this for a moment when a member joins.
            Notice::Problem { problem: Problem::Unreadable(Unreadable::NotSealedToUs), .. } => {}
            Notice::Problem { path, problem } => {
                let (reason, message) = status::explain(&problem);
                self.warn(reason, &format!("{path}: {message}"));
            }
            Notice::DeletionIgnored { path } => {
                self.warn(
                    EventReason::Ignored,
                    &format!("{path}: {DELETE_EVERYWHERE} came before the label, and is removed"),
                );
            }
            Notice::Dropped { reason } => {
                debug!(%group, reason = reason.label(), "dropped a message");
                self.count(&counters.dropped, reason.label());
            }
            Notice::Snapshot => counters.snapshots.with_label_values(&[&group.namespace, &group.name]).inc(),
            Notice::NewMaster { master, epoch } => {
                let message = format!("{master} holds the lease, in epoch {epoch}");
                self.events.publish(self.group.object_ref(&()), EventReason::NewMaster, &message);
            }
            Notice::MemberRemoved { member } => {
                let secrets = format!("kubectl get secrets -n {} -l {REPLICATE}={}", group.namespace, group.name);
                self.warn(
                    EventReason::MemberRemoved,
                    &format!("{member} keeps the Secrets that it had: change those in `{secrets}`"),
                );
            }
        }
    }

    fn report(&self, report: Report) {
        self.group_states.set_progress(&self.name, Ok(report));
    }

    fn share(&self, share: Share) {
        self.namespace_copies.share(&self.name, share);
    }
}
