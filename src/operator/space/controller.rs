//! Reconciles one Space: its finalizer, its session, its status and its removal.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;
use kube::{Api, Resource};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::finalization::{Finalization, finalize};
use super::keys;
use super::report::{self, HARDENED};
use super::session::{Session, Settings};
use crate::api::v1alpha1::Space;
use crate::api::{EventReason, ObjectName, Problem, Reason};
use crate::index::Wake;
use crate::operator::shared::Operator;
use crate::runtime::{Login, Next, status};

pub(super) struct Controller {
    operator: Arc<Operator>,
    sessions: Mutex<HashMap<ObjectName, RunningSession>>,
}

struct RunningSession {
    settings: Settings,
    /// It contains its own panics, and never ends.
    _task: AbortOnDropHandle<()>,
}

impl Controller {
    pub(super) fn new(operator: Arc<Operator>) -> Self {
        Self { operator, sessions: Mutex::default() }
    }

    pub(super) async fn reconcile(self: Arc<Self>, name: ObjectName) -> Result<Next, Problem> {
        let Some(space) = self.served_space(&name) else { return Ok(Next::OnChange) };
        let client = &self.operator.context.client;
        let api = Api::<Space>::namespaced(client.clone(), &name.namespace);
        let terminating = space.metadata.deletion_timestamp.is_some();
        if !status::has_finalizer(&space.metadata) {
            if !terminating {
                status::set_finalizer(&api, &space.metadata, true).await?;
            }
            return Ok(Next::OnChange);
        }

        let (signer, issuer) = (keys::signer(client, &space).await, keys::issuer(client, &space).await);
        // A Space that is to sign gets no session without its key. Without its issuer, only enrolment stops.
        let login = Login::read(client, &space).await.and_then(|login| signer.clone().map(|_| login));
        let problems = [login.as_ref().err().cloned(), issuer.as_ref().err().cloned()].into_iter().flatten();
        let unread = problems.clone().find(|problem| problem.reason == Reason::KubernetesError);
        let mut obstacle = problems.chain(unusable_selector(&space)).next();
        self.ensure_session(&name, &space, Settings::new(&space, login, signer.unwrap_or_default(), issuer));

        let mut next = Next::OnChange;
        if terminating {
            match finalize(&self.operator, &name, &space).await {
                Finalization::Done => {
                    status::set_finalizer(&api, &space.metadata, false).await?;
                    return Ok(Next::OnChange);
                }
                Finalization::Waits(problem, recheck) => (obstacle, next) = (Some(problem), recheck),
            }
        }
        self.write_status(&api, &space, obstacle).await?;
        unread.map_or(Ok(next), Err)
    }

    /// The Space, if this shard is to serve it. If not, its session ends.
    fn served_space(&self, name: &ObjectName) -> Option<Arc<Space>> {
        let (served, needed) = self.operator.read(|index| match index.space(name) {
            Some(space) => ((index.serves_space(space) && !space.is_finalized()).then(|| space.clone()), false),
            // If someone has forced the Space out, its Records still clean up over the connection that is open.
            None => (None, index.key_holders_in(name).next().is_some()),
        });
        if served.is_none() && !needed {
            self.sessions.lock().remove(name);
            self.operator.connections.remove(name);
            self.operator.update(|index| index.end_session(name));
        }
        served
    }

    /// Starts a session, unless the one that runs is built on the same settings.
    fn ensure_session(&self, name: &ObjectName, space: &Arc<Space>, settings: Settings) {
        let mut sessions = self.sessions.lock();
        if sessions.get(name).is_some_and(|running| running.settings.can_serve(&settings)) {
            return;
        }
        let connection = self.operator.connections.insert(name);
        let id = self.operator.update_with(|index| {
            let id = index.start_session(name, space);
            index.set_signer(&id, settings.signer.clone());
            (id, Wake::default())
        });
        let session = Session::new(self.operator.clone(), id, settings.clone(), connection);
        sessions.insert(
            name.clone(),
            RunningSession { settings, _task: AbortOnDropHandle::new(tokio::spawn(session.run())) },
        );
    }

    async fn write_status(&self, api: &Api<Space>, space: &Space, obstacle: Option<Problem>) -> Result<(), Problem> {
        let (operator, name) = (&self.operator, ObjectName::of(&space.metadata));
        operator.update(|index| index.review_deletion_hold(&name));
        let next = operator.read(|index| report::status(index, space, obstacle, Timestamp::now()));
        let Some(next) = next.filter(|next| Some(next) != space.status.as_ref()) else { return Ok(()) };
        if status::write(api, &(), &space.metadata, &next).await?.is_some() {
            let (events, previous) = (&operator.context.events, space.status.clone().unwrap_or_default().observation);
            events.transition(|| space.object_ref(&()), &previous, &next.observation);
            if let (None, Some(weak)) = (previous.condition(HARDENED), next.observation.condition(HARDENED)) {
                events.publish(space.object_ref(&()), EventReason::NotHardened, &weak.message);
            }
        }
        Ok(())
    }
}

/// The schema of a label selector takes any word as an operator. One that means nothing admits no guest.
fn unusable_selector(space: &Space) -> Option<Problem> {
    let error = Selector::try_from(space.spec.allowed_namespaces.clone()?).err()?;
    Some(Problem::new(Reason::InvalidSpec, format!("allowedNamespaces admits no guest until it is corrected: {error}")))
}
