//! What the observer's two controllers share.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::api::ObjectMeta;

use super::identity::Grants;
use crate::api::v1alpha1::{AwsSpec, DriftWatchSpec, LocalRef};
use crate::api::{Decoded, Fields, ObjectName, Problem, Reason, annotation};
use crate::drift::aws::{Aws, Session};
use crate::drift::survey::Neighbours;
use crate::runtime::Context;
use crate::runtime::watch::Cache;

/// The first delay after a failed observation, listing or publication.
pub(super) const RETRY: Duration = Duration::from_secs(5);

pub(super) struct Observer {
    pub(super) context: Context,
    pub(super) aws: Aws,
    pub(super) grants: Grants,
    pub(super) neighbours: Neighbours,
    pub(super) watches: Cache<Decoded>,
}

impl Observer {
    pub(super) async fn session(&self, namespace: &str, aws: &AwsSpec) -> Result<Session, Problem> {
        let access = self.grants.access(&self.context.client, namespace, aws).await?;
        self.aws.session(access).await.ok_or_else(|| Problem::new(Reason::InvalidSpec, "the region is empty"))
    }

    /// The stacks that the other watches of a namespace compare, in the same account and region. Neither another
    /// namespace nor a stack that nobody compares must be able to excuse drift.
    pub(super) fn stacks_beside(&self, watch: &ObjectName, aws: &AwsSpec) -> BTreeSet<String> {
        let is_beside = |other: ObjectName| other.namespace == watch.namespace && other != *watch;
        let others = self.watches.all().into_iter().filter(|other| is_beside(ObjectName::of(&other.metadata)));
        let specs = others.filter_map(|other| other.spec().and_then(Fields::parse::<DriftWatchSpec>).ok());
        specs.filter(|spec| !spec.suspend && place(&spec.aws) == place(aws)).filter_map(|spec| spec.aws.stack).collect()
    }
}

/// The region, and the account as far as a spec tells it: that of its role, or else of its credentials.
fn place(aws: &AwsSpec) -> (&str, Option<&str>, Option<&LocalRef>) {
    let account = aws.role_arn.as_deref().and_then(|role| role.split(':').nth(4));
    (&aws.region, account, aws.secret_ref.as_ref().filter(|_| account.is_none()))
}

/// The parts of an object whose change makes the observer call AWS at once.
#[derive(PartialEq, Eq)]
pub(super) struct Trigger {
    uid: Option<String>,
    generation: Option<i64>,
    requests: [Option<String>; 3],
}

impl Trigger {
    pub(super) fn of(object: &ObjectMeta) -> Self {
        let names = [annotation::RECONCILE_AT, annotation::ACCEPT, annotation::UNACCEPT];
        let requests = names.map(|name| object.annotations.as_ref()?.get(name).cloned());
        Self { uid: object.uid.clone(), generation: object.generation, requests }
    }
}
