//! What must hold, judged from the API server and the bucket themselves and not from the planner's view of them.

use super::operator::{Verified, desired};
use super::{Object, World};
use crate::api::Reason;
use crate::api::v1alpha1::{ConflictPolicy, RemovalPolicy};
use crate::lifecycle::{Body, Half, Instance, InstanceId, KeyLocation, SpecEntry};

fn written_by(entry: &SpecEntry, object: &Object) -> bool {
    entry.writer.as_ref().is_some_and(|writer| *writer.author.uid == *object.uid.to_string())
}

/// Whether the object's status names this very entry, as after an adoption with no write.
fn recorded_by(entry: &SpecEntry, object: &Object, location: &KeyLocation) -> bool {
    let mut last_writes =
        object.status.instances().filter(|instance| instance.location == *location).filter_map(Instance::last_write);
    last_writes.any(|last_write| last_write.revision == entry.revision)
}

/// `writer` is the object as the operator has it cached, with its latest state.
pub(super) fn before_write(
    world: &World,
    name: &str,
    writer: &Object,
    location: &KeyLocation,
    half: Half,
    deletes: bool,
) {
    let keys = world.bucket.at(location);
    if deletes {
        let object = &world.objects[name];
        assert_eq!(object.spec.removal, RemovalPolicy::Delete, "{name} deletes {location:?} under Retain");
        let in_service = writer.status.current.as_ref().is_some_and(|current| current.location == *location);
        let declared = !object.terminating
            && in_service
            && desired(object).location(writer.status.current.as_ref().unwrap().id) == *location;
        assert!(!declared, "{name} deletes its live key {location:?}");
    }
    // A stranger may write the spec after it was verified, and no pin spans two keys.
    let Some(entry) = keys.live_spec().filter(|_| half == Half::Spec) else { return };
    let owner = |object: &Object| written_by(entry, object) || recorded_by(entry, object, location);
    if owner(writer) {
        let headers = entry.writer.as_ref().filter(|_| written_by(entry, writer));
        assert!(
            headers.is_none_or(|headers| headers.author.generation <= writer.generation),
            "{name} takes {location:?} backwards"
        );
        return;
    }
    assert!(!deletes, "{name} deletes {location:?}, which is not its own");
    assert!(
        writer.spec.adopt || writer.spec.conflict == ConflictPolicy::Revert,
        "{name} overwrites {location:?} under Halt"
    );
    let holder = world
        .objects
        .iter()
        .find(|(other, object)| **other != name && !world.retained.contains(location) && written_by(entry, object));
    assert!(holder.is_none(), "{name} takes {location:?} from {holder:?}");
}

pub(super) fn at_rest(world: &World) {
    let mut declared = Vec::new();
    for (name, object) in &world.objects {
        assert!(!object.terminating, "{name} is never let go");
        match world.plan_for(name, InstanceId([0; 16]), &Verified::new()).unwrap().synced {
            Ok(()) => declared.push(check_converged(world, name, object)),
            Err(problem) => {
                assert_eq!(problem.reason, Reason::Conflict, "{name} is stuck: {problem}");
                check_conflict_is_real(world, name, object);
                // Its keys stay in service for as long as the new one cannot be had.
                declared.extend(object.status.instances().map(|instance| instance.location.clone()));
            }
        }
    }
    for (location, keys) in &world.bucket.locations {
        let writer = keys.spec.as_ref().and_then(|spec| spec.writer.as_ref());
        if keys.live_spec().is_some() && writer.is_some() {
            assert!(
                declared.contains(location) || world.retained.contains(location),
                "{location:?} is an orphan: {writer:?}"
            );
        }
    }
}

fn check_converged(world: &World, name: &str, object: &Object) -> KeyLocation {
    let (current, desired) = (object.status.current.as_ref().unwrap(), desired(object));
    let keys = world.bucket.at(&current.location);
    assert_eq!(current.location, desired.location(current.id), "{name} is at the wrong key");
    assert_eq!(keys.live_spec().map(|spec| spec.body), Some(Body::Json(desired.digest)), "{name} has the wrong value");
    assert_eq!(
        keys.answer().map(|answer| answer.observed),
        Some(keys.revision(Half::Spec)),
        "{name} is never confirmed"
    );
    assert_eq!(object.status.old, [], "{name} keeps old keys");
    let also = world.objects.iter().find(|(other, theirs)| **other != name && theirs.status.claims(&current.location));
    assert!(also.is_none(), "{name} shares its key with {also:?}");
    current.location.clone()
}

/// A conflict needs someone else: a write at a key that fits the Record, or another Record's claim.
fn check_conflict_is_real(world: &World, name: &str, object: &Object) {
    let desired = desired(object);
    let others = world.objects.iter().filter(|(other, _)| **other != name);
    let claimed = others
        .flat_map(|(_, theirs)| theirs.status.instances())
        .any(|instance| desired.location(instance.id) == instance.location);
    let mut specs = world.bucket.locations.iter().filter_map(|(location, keys)| Some((location, keys.spec.as_ref()?)));
    let written = specs.any(|(location, spec)| {
        let instance = spec.writer.as_ref().map_or(InstanceId([0; 16]), |writer| writer.instance);
        desired.location(instance) == *location && !written_by(spec, object)
    });
    assert!(claimed || written, "{name} reports a conflict with nobody");
}
