//! Reads, makes and prunes a Fleet's ControllerRevisions.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::ControllerRevision;
use kube::Api;
use kube::api::{DeleteParams, ListParams, ObjectMeta};

use super::authorship::who_and_why;
use crate::api::v1alpha1::FleetSpec;
use crate::api::{ObjectName, Problem};
use crate::fleet::revision::{self, Revision};
use crate::fleet::{Content, RevisionId};
use crate::index::FleetHistory;
use crate::lifecycle::Digest;
use crate::operator::shared::Operator;
use crate::runtime::status::{self, api_problem, bounded};

/// The ControllerRevisions of one Fleet.
pub(super) struct Revisions<'a> {
    pub(super) operator: &'a Operator,
    pub(super) fleet: &'a ObjectMeta,
}

impl Revisions<'_> {
    fn api(&self) -> Api<ControllerRevision> {
        Api::namespaced(self.operator.context.client.clone(), &ObjectName::of(self.fleet).namespace)
    }

    /// Oldest first. One that cannot be read is left out.
    pub(super) async fn list(&self) -> Result<Vec<Revision>, Problem> {
        let params = ListParams::default().labels(&revision::selector(self.fleet));
        let stored = bounded(self.api().list(&params)).await.map_err(|error| api_problem(&error))?;
        let mut revisions: Vec<_> = stored.iter().filter_map(Revision::read).collect();
        revisions.sort_by_key(|revision| revision.number);
        Ok(revisions)
    }

    /// The revision that has this content, which is made if it is new or has been deleted.
    pub(super) async fn ensure(
        &self,
        history: &mut FleetHistory,
        spec: &FleetSpec,
        content: &Arc<Content>,
    ) -> Result<RevisionId, Problem> {
        let digest = content.digest();
        let recorded =
            history.progress.iter().flat_map(|progress| progress.stable.into_iter().chain([progress.update]));
        let mut current = recorded.clone().chain(history.revisions.last().map(Revision::id));
        let highest = current.clone().map(|id| id.number).max().unwrap_or_default();
        let known = current.find(|id| id.digest == digest);
        if let Some(id) = known.filter(|_| history.revision(digest).is_some()) {
            return Ok(id);
        }
        let mut made =
            Revision { number: known.map_or(highest.saturating_add(1), |id| id.number), content: content.clone() };
        let (api, annotations) =
            (self.api(), who_and_why(&self.operator.context.client, &ObjectName::of(self.fleet), spec).await?);
        loop {
            match status::save(&api, &made.to_object(self.fleet, annotations.clone())).await {
                Ok(_) => break,
                // An earlier try whose answer was lost has made it, or one that cannot be read has the number.
                Err(kube::Error::Api(refusal)) if refusal.code == 409 && made.number < i64::MAX => {
                    let found = status::read(&api, &revision::object_name(self.fleet, made.number)).await?;
                    if found.as_ref().and_then(Revision::read).is_some_and(|found| found.id() == made.id()) {
                        break;
                    }
                    made.number += 1;
                }
                Err(error) => return Err(api_problem(&error)),
            }
        }
        let id = made.id();
        history.revisions.push(made);
        history.revisions.sort_by_key(|revision| revision.number);
        Ok(id)
    }

    /// Deletes the oldest of those that are not in use, until `limit` of them remain.
    pub(super) async fn prune(
        &self,
        history: &mut FleetHistory,
        in_use: &HashSet<Digest>,
        limit: usize,
    ) -> Result<(), Problem> {
        let needed: HashSet<i64> = in_use.iter().filter_map(|digest| Some(history.revision(*digest)?.number)).collect();
        let unused = history.revisions.iter().rev().map(|it| it.number).filter(|number| !needed.contains(number));
        for number in unused.skip(limit).collect::<Vec<_>>() {
            let (api, name) = (self.api(), revision::object_name(self.fleet, number));
            match bounded(api.delete(&name, &DeleteParams::default())).await {
                Err(error) if !matches!(&error, kube::Error::Api(refusal) if refusal.code == 404) => {
                    return Err(api_problem(&error));
                }
                _ => history.revisions.retain(|revision| revision.number != number),
            }
        }
        Ok(())
    }
}
