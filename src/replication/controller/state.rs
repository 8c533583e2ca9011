//! What the controller knows of each group, from which its status and its metrics are made.

use std::collections::HashMap;
use std::sync::Arc;

use kube::api::ObjectMeta;
use parking_lot::Mutex;

use crate::api::v1alpha1::{ObjectProblem, ReplicationGroupSpec};
use crate::api::{ObjectName, Problem};
use crate::replication::driver::Report;
use crate::replication::protocol::PublicKey;
use crate::runtime::Queue;

/// What is known of one group.
#[derive(Clone)]
pub(super) struct GroupState {
    /// Of the ReplicationGroup as it was acted on.
    pub(super) metadata: ObjectMeta,
    /// `None` if it was not read.
    pub(super) spec: Option<ReplicationGroupSpec>,
    /// The member's public key, and the last rotation that was asked for.
    pub(super) keys: Option<(PublicKey, Option<String>)>,
    pub(super) bucket: Option<String>,
    /// The copies in other namespaces that cannot be made.
    pub(super) copy_problems: Arc<[ObjectProblem]>,
    /// Why no member runs, or the latest report of the one that does.
    pub(super) progress: Result<Option<Arc<Report>>, Problem>,
}

impl GroupState {
    /// For a group that did not get as far as reading its keys.
    pub(super) fn failed(metadata: &ObjectMeta, problem: Problem) -> Self {
        let (metadata, copy_problems) = (metadata.clone(), Arc::default());
        Self { metadata, spec: None, keys: None, bucket: None, copy_problems, progress: Err(problem) }
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.suspend)
    }

    pub(super) fn report(&self) -> Option<&Report> {
        self.progress.as_ref().ok()?.as_deref()
    }
}

/// The state of every group.
#[derive(Clone)]
pub(super) struct GroupStates {
    pub(super) by_name: Arc<Mutex<HashMap<ObjectName, GroupState>>>,
    /// The groups whose status is to be written.
    pub(super) statuses: Arc<Queue<ObjectName>>,
}

impl GroupStates {
    /// Records `problems`, and returns the group's state.
    pub(super) fn with_copy_problems(&self, name: &ObjectName, problems: Vec<ObjectProblem>) -> Option<GroupState> {
        let mut by_name = self.by_name.lock();
        let group_state = by_name.get_mut(name)?;
        group_state.copy_problems = problems.into();
        Some(group_state.clone())
    }

    /// The first other group here whose bucket has the same name, and that this one does not list as a member.
    pub(super) fn same_bucket(&self, name: &ObjectName) -> Option<ObjectName> {
        let by_name = self.by_name.lock();
        let GroupState { bucket, spec, .. } = by_name.get(name)?;
        let members = &spec.as_ref()?.members;
        let is_listed = |key: String| members.iter().any(|member| member.public_key == key);
        let is_foreign = |other: &GroupState| other.keys.as_ref().is_some_and(|(key, _)| !is_listed(key.to_string()));
        let others = by_name.iter().filter(|(_, other)| other.bucket == *bucket && is_foreign(other));
        others.map(|(other, _)| other).filter(|other| *other != name).min().cloned()
    }

    pub(super) fn set_progress(&self, name: &ObjectName, progress: Result<Report, Problem>) {
        if let Some(group_state) = self.by_name.lock().get_mut(name) {
            group_state.progress = progress.map(|report| Some(Arc::new(report)));
        }
        self.statuses.push(name.clone());
    }
}
