//! Reconciles one Space: its finalizer, its session, its status and its removal.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::bucket::{self, BUCKET_NOT_FOUND};
use super::report::{self, HARDENED};
use super::{Brake, Settings, session};
use crate::api::{ObjectName, Problem, ProviderMode, RemovalPolicy, Space, annotation};
use crate::operator::Operator;
use crate::operator::record::time_to_release;
use crate::operator::world::{Link, LinkId, Reach, Slot, Topic, World};
use crate::runtime::{Login, Next, nats_problem, status};
use crate::store::{Bucket, ErrorKind};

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

    let login = match Login::read(&operator.context.client, &space).await {
        Err(problem) if problem.reason == status::API_ERROR => return Err(problem),
        login => login,
    };
    let mut obstacle = login.as_ref().err().cloned();
    keep_link(&operator, &name, &space, login);
    let mut next = Next::OnChange;
    if terminating {
        match depart(&operator, &name, &space).await {
            Departure::Done => {
                status::set_finalizer(&api, &space.metadata, false).await?;
                return Ok(Next::OnChange);
            }
            Departure::Waits(problem, recheck) => (obstacle, next) = (Some(problem), recheck.map_or(next, Next::After)),
        }
    }
    publish(&operator, &api, &space, obstacle).await?;
    Ok(next)
}

/// The Space, if this shard is to serve it. If not, its session ends.
fn served_space(operator: &Operator, name: &ObjectName) -> Option<Arc<Space>> {
    let mut world = operator.world.lock();
    let space = world.space(name).cloned();
    let finalized =
        |space: &Space| space.metadata.deletion_timestamp.is_some() && !status::has_finalizer(&space.metadata);
    let served = space.clone().filter(|space| operator.serves(space) && !finalized(space));
    // If someone has forced the Space out, its Records still clean up over the connection that is open.
    let needed = space.is_none() && world.subscribers(Topic::Space(name)).any(|slot| holds_keys_in(slot, name));
    if served.is_none() && !needed {
        world.remove_link(name);
    }
    served
}

fn holds_keys_in(slot: &Slot, space: &ObjectName) -> bool {
    slot.is_live() && slot.claims().any(|(claimed, _)| claimed == *space)
}

/// A Record of another namespace counts only if it holds a key, so that a stranger cannot hold up a deletion.
pub(super) fn remaining_records(world: &World, space: &ObjectName) -> usize {
    let counts = |slot: &&Slot| {
        let is_local = slot.object.id.namespace() == space.namespace && slot.object.space() == *space;
        holds_keys_in(slot, space) || (is_local && slot.is_live())
    };
    world.subscribers(Topic::Space(space)).filter(counts).count()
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
        None => Brake::holding_since(space.status.as_ref().and_then(|status| status.deletions_held_since.clone())),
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
        let pending = world.subscribers(Topic::Space(&name)).any(|slot| slot.is_live() && slot.object.is_terminating());
        if let Some(link) = world.link_mut(&name)
            && link.brake.held_since.is_some()
            && (!pending || space.spec.max_deletions.is_none())
        {
            link.brake = Brake::default();
        }
        let orphans = world.orphans(&name, &operator.cluster);
        world.link(&name).and_then(|link| report::status(space, link, orphans, obstacle, Timestamp::now()))
    };
    let Some(next) = next.filter(|next| Some(next) != space.status.as_ref()) else { return Ok(()) };
    if status::write(api, &(), &space.metadata, &next).await?.is_some() {
        let (events, previous) = (&operator.context.events, space.status.clone().unwrap_or_default().observation);
        events.transition(|| space.object_ref(&()), &previous, &next.observation);
        if let (None, Some(weak)) = (previous.condition(HARDENED), next.observation.condition(HARDENED)) {
            events.warning(space.object_ref(&()), &weak.reason, &weak.message);
        }
    }
    Ok(())
}

enum Departure {
    Done,
    /// With the time after which to look again, if no watch would tell.
    Waits(Problem, Option<Duration>),
}

const RETRY_DESTROY: Duration = Duration::from_secs(5);

async fn depart(operator: &Operator, name: &ObjectName, space: &Space) -> Departure {
    let remaining = remaining_records(&operator.world.lock(), name);
    if remaining > 0 {
        let message = format!("{remaining} Records still use this Space: delete them, or move them to another");
        return Departure::Waits(Problem::waiting("RecordsRemain", message), None);
    }
    let Err(problem) = remove_buckets(operator, name, space).await else { return Departure::Done };
    let bound = space.annotations().get(annotation::RELEASE_AFTER).map(String::as_str);
    match time_to_release(bound, space.metadata.deletion_timestamp.as_ref(), Timestamp::now()) {
        Some(Duration::ZERO) => {
            let bucket = space.bucket_name(ProviderMode::Live).map(|name| name.to_string()).unwrap_or_default();
            let message = format!("let go while {problem}; the bucket {bucket} is left behind");
            operator.context.events.warning(space.object_ref(&()), "Released", &message);
            Departure::Done
        }
        left => {
            let message =
                format!("cannot delete the bucket, as {problem}; to leave it behind, set removalPolicy: Retain");
            Departure::Waits(
                Problem { message, ..problem },
                Some(left.map_or(RETRY_DESTROY, |left| left.min(RETRY_DESTROY))),
            )
        }
    }
}

async fn remove_buckets(operator: &Operator, name: &ObjectName, space: &Space) -> Result<(), Problem> {
    if space.spec.removal_policy == RemovalPolicy::Retain {
        return Ok(());
    }
    let made_one = space.status.as_ref().and_then(|status| status.bucket.as_ref()).is_some_and(|bucket| bucket.managed);
    let live = match operator.world.lock().link(name).map(|link| &link.live) {
        Some(Reach::Open(view)) => view.handle.bucket.clone(),
        Some(Reach::Down { problem, .. }) if made_one && problem.reason != BUCKET_NOT_FOUND => {
            return Err(problem.clone());
        }
        Some(Reach::Down { .. }) => return Ok(()),
        Some(Reach::Opening) | None => return Err(Problem::waiting("Progressing", "it is still being opened")),
    };
    if space.spec.suspend || !operator.context.fence.is_open() {
        return Err(Problem::waiting("Suspended", "the Space is suspended"));
    }
    // The policy may just have been changed to Retain, and this cannot be undone.
    let api = Api::<Space>::namespaced(operator.context.client.clone(), &name.namespace);
    if status::read(&api, &name.name).await?.is_none_or(|fresh| fresh.resource_version() != space.resource_version()) {
        return Err(Problem::waiting("Progressing", "the Space has just changed"));
    }
    let rehearsal = Bucket::new(live.connection().clone(), space.bucket_name(ProviderMode::Local)?);
    match bucket::destroy_if_own(&rehearsal, space).await {
        // A login that may not see a rehearsal bucket has made none.
        Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(nats_problem(&error)),
        _ => {}
    }
    let deleted = bucket::destroy_if_own(&live, space).await.map_err(|error| nats_problem(&error))?;
    let (reason, what) =
        if deleted { ("BucketDeleted", "was deleted") } else { ("Retained", "stays, as this Space did not make it") };
    operator.context.events.normal(space.object_ref(&()), reason, &format!("the bucket {} {what}", live.name()));
    Ok(())
}
