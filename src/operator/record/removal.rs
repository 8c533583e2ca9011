//! What the deletion of a Record waits for, and how a person bounds that wait.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::api::v1alpha1::{ProviderMode, RemovalPolicy};
use crate::api::{Problem, annotation};
use crate::lifecycle::{Goal, PersistedState};
use crate::operator::space::apply_brake;
use crate::operator::world::World;
use crate::record::RecordObject;

/// The goal of a Record that is being deleted. `None` while it is too early to say.
pub(super) fn goal(
    world: &mut World,
    object: &RecordObject,
    state: &PersistedState,
    policy: RemovalPolicy,
) -> Option<Goal> {
    let waits_for = match state.instances().next() {
        _ if policy == RemovalPolicy::Retain => None,
        Some(newest) => world
            .remaining_dependants(world.slot(&object.id)?)
            .or_else(|| apply_brake(world, &newest.location.space, &object.id)),
        // Its status names no key, but a bucket may hold one that was written just before a crash.
        None if world.is_any_opening() => return None,
        None => {
            let name = object.space();
            let ever_reached = world.space(&name).and_then(|space| space.status.as_ref()?.bucket.as_ref()).is_some();
            if ever_reached { world.open(&name, ProviderMode::Live)?.err() } else { None }
        }
    };
    Some(Goal::Gone { waits_for })
}

pub(super) enum Blocked {
    /// With what to tell of the keys that stay.
    Released(String),
    /// With the way out, and the time until it is taken if it has been asked for.
    Waiting(Problem, Option<Duration>),
}

/// What becomes of a deletion that cannot go on.
pub(super) fn blocked(
    world: &World,
    object: &RecordObject,
    state: &PersistedState,
    cause: &Problem,
    now: Timestamp,
) -> Blocked {
    let of_space = || world.space(&object.space())?.annotations().get(annotation::RELEASE_AFTER).map(String::as_str);
    let bound = object.annotation(annotation::RELEASE_AFTER).or_else(of_space);
    let keys = state.instances().map(|generation| generation.location.key.base()).collect::<Vec<_>>().join(", ");
    match time_to_release(bound, object.deleted_at.as_ref(), now) {
        Some(Duration::ZERO) => Blocked::Released(format!("keys left behind: [{keys}]; let go while {cause}")),
        left => {
            let remedy = format!("to let go and leave [{keys}] behind, annotate with {}=0s", annotation::RELEASE_AFTER);
            Blocked::Waiting(Problem { message: format!("{cause}; {remedy}"), ..cause.clone() }, left)
        }
    }
}

/// How much longer a blocked deletion waits, if `splitkey.dev/release-after` bounds it.
pub(in crate::operator) fn time_to_release(
    bound: Option<&str>,
    deleted: Option<&Time>,
    now: Timestamp,
) -> Option<Duration> {
    let bound = humantime::parse_duration(bound?.trim()).ok()?;
    Some(bound.saturating_sub(Duration::try_from(now.duration_since(deleted?.0)).unwrap_or_default()))
}
