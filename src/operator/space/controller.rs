//! Reconciles one Space: its finalizer, its session, its status and its removal.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;
use kube::{Api, Resource};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::departure::{Departure, depart};
use super::report::{self, HARDENED};
use super::{Brake, Settings, brake, session};
use crate::api::v1alpha1::Space;
use crate::api::{EventReason, ObjectName, Problem, Reason};
use crate::operator::Operator;
use crate::operator::world::{Link, LinkId, Reach};
use crate::runtime::{Login, Next, status};

pub(super) async fn reconcile(operator: Arc<Operator>, name: ObjectName) -> Result<Next, Problem> {
    let Some(space) = served_space(&operator, &name) else { return Ok(Next::OnChange) };
    let api = Api::<Space>::namespaced(operator.context.client.clone(), &name.namespace);
    let terminating = space.metadata.deletion_timestamp.is_some();
    if !status::has_finalizer(&space.metadata) {
        if !terminating {
            status::set_finalizer(&api, &space.metadata, true).await?;
        }
        return Ok(Next::OnChange);
    }

    let login = Login::read(&operator.context.client, &space).await;
    let unread = login.as_ref().err().filter(|problem| problem.reason == Reason::KubernetesError).cloned();
    let mut obstacle = login.as_ref().err().cloned().or_else(|| unusable_selector(&space));
    keep_link(&operator, &name, &space, login);
    let mut next = Next::OnChange;
    if terminating {
        match depart(&operator, &name, &space).await {
            Departure::Done => {
                status::set_finalizer(&api, &space.metadata, false).await?;
                return Ok(Next::OnChange);
            }
            Departure::Waits(problem, recheck) => (obstacle, next) = (Some(problem), recheck),
        }
    }
    publish(&operator, &api, &space, obstacle).await?;
    unread.map_or(Ok(next), Err)
}

/// The Space, if this shard is to serve it. If not, its session ends.
fn served_space(operator: &Operator, name: &ObjectName) -> Option<Arc<Space>> {
    let mut world = operator.world.lock();
    let space = world.space(name).cloned();
    let served = space.clone().filter(|space| operator.serves(space) && !space.is_finalized());
    // If someone has forced the Space out, its Records still clean up over the connection that is open.
    let needed = space.is_none() && world.key_holders_in(name).next().is_some();
    if served.is_none() && !needed {
        world.remove_link(name);
    }
    served
}

/// The schema of a label selector takes any word as an operator. One that means nothing admits no guest.
fn unusable_selector(space: &Space) -> Option<Problem> {
    let error = Selector::try_from(space.spec.allowed_namespaces.clone()?).err()?;
    Some(Problem::new(Reason::InvalidSpec, format!("allowedNamespaces admits no guest until it is corrected: {error}")))
}

/// Starts a session, unless the one that runs is built on the same settings.
fn keep_link(operator: &Arc<Operator>, name: &ObjectName, space: &Arc<Space>, login: Result<Login, Problem>) {
    let settings = Settings::new(space, login);
    let mut world = operator.world.lock();
    let running = world.link_mut(name).filter(|link| link.settings.uid == settings.uid);
    let brake = match running {
        Some(link) if link.settings == settings => return,
        // The Secret is gone, as when a namespace is deleted. The cleanup needs the connection that is open.
        Some(link) if settings.login.is_err() && link.settings.login.is_ok() => return,
        Some(link) => std::mem::take(&mut link.brake),
        None => Brake::resumed(space),
    };
    let (id, rehearsal_wanted) = (LinkId { space: name.clone(), epoch: rand::random() }, Arc::new(Notify::new()));
    let task = tokio::spawn(session::run(operator.clone(), id.clone(), settings.clone(), rehearsal_wanted.clone()));
    let link = Link {
        epoch: id.epoch,
        space: world.space(name).unwrap_or(space).clone(),
        live: Reach::Opening,
        rehearsal: Reach::Opening,
        _task: AbortOnDropHandle::new(task),
        settings,
        rehearsal_wanted,
        brake,
    };
    world.set_link(name, link);
}

async fn publish(
    operator: &Operator,
    api: &Api<Space>,
    space: &Space,
    obstacle: Option<Problem>,
) -> Result<(), Problem> {
    let name = ObjectName::of(&space.metadata);
    let next = {
        let mut world = operator.world.lock();
        brake::release_if_due(&mut world, &name);
        let orphans = world.orphans(&name, &operator.cluster);
        world.link(&name).and_then(|link| report::status(space, link, orphans, obstacle, Timestamp::now()))
    };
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
