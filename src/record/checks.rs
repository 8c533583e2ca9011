//! The checks that come before any write of a Record's key.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::core::{Selector, SelectorExt};

use super::headers;
use super::policy::is_guest;
use super::prepared::Prepared;
use crate::api::v1alpha1::Space;
use crate::api::{ObjectName, Problem, Reason};
use crate::lifecycle::{Desired, InstanceId, WriterHeaders};

/// The Space that a Record names, and what decides whether it may use it.
pub(crate) struct SpaceAccess<'a> {
    pub(crate) space: Option<&'a Space>,
    /// The labels of the Record's own namespace.
    pub(crate) namespace_labels: Option<&'a BTreeMap<String, String>>,
}

/// What the checks need to know of other objects, and of NATS.
pub(crate) struct Circumstances<'a> {
    pub(crate) cluster: &'a Arc<str>,
    pub(crate) access: SpaceAccess<'a>,
    pub(crate) kind_is_deleting: bool,
    /// Set for a guest that asks for an enrolled device's key.
    pub(crate) enrolled_for_host: Option<Problem>,
    /// The Spaces in which the Record claims a key already.
    pub(crate) claimed_in: Vec<ObjectName>,
    /// The most bytes that the bucket takes in one message, if it has been reached.
    pub(crate) max_message: Option<usize>,
    /// A fault of the dependency graph that no wait will mend.
    pub(crate) bad_dependencies: Option<Problem>,
    pub(crate) unready_dependency: Option<Problem>,
}

pub(crate) fn space_not_found(name: &ObjectName) -> Problem {
    Problem::new(Reason::SpaceNotFound, format!("the Space {name} does not exist: create it"))
}

/// What a Record is to hold. An error leaves its key as it is, whatever that holds. A problem in `waits_for` holds only
/// a new write.
pub(crate) fn desired(prepared: &Prepared, circumstances: Circumstances<'_>) -> Result<Desired, Problem> {
    prepared.object.fingerprint.as_ref().map_or(Ok(()), |fingerprint| fingerprint.check())?;
    let space = usable_space(prepared, &circumstances.access)?;
    circumstances.enrolled_for_host.clone().map_or(Ok(()), Err)?;
    circumstances.bad_dependencies.clone().map_or(Ok(()), Err)?;
    let desired = prepared.desired.clone()?;
    let waits_for = being_deleted(prepared, space, &circumstances)
        .or_else(|| too_large(prepared, &circumstances))
        .or(circumstances.unready_dependency.filter(|_| !prepared.membership.is_rollback));
    Ok(Desired { waits_for, ..desired })
}

/// The Space that a Record names, if it may use it as it asks to.
pub(crate) fn usable_space<'a>(prepared: &Prepared, access: &SpaceAccess<'a>) -> Result<&'a Space, Problem> {
    let (object, name) = (&prepared.object, prepared.object.space());
    let kind = prepared.definition.as_ref().map_err(Clone::clone)?;
    let space = access.space.ok_or_else(|| space_not_found(name))?;
    let refused = |message: String| Err(Problem::new(Reason::NotAllowed, message));
    if is_guest(object) {
        let selector = space.spec.allowed_namespaces.clone().and_then(|selector| Selector::try_from(selector).ok());
        if !selector.zip(access.namespace_labels).is_some_and(|(selector, labels)| selector.matches(labels)) {
            let namespace = object.id.namespace();
            return refused(format!(
                "the allowedNamespaces of the Space {name} do not select {namespace}: ask its owner"
            ));
        }
        if object.spec.adopt || object.spec.observe_only {
            return refused(format!(
                "a guest of the Space {name} uses its own keys only: remove adopt and observeOnly"
            ));
        }
    }
    kind.check_access(object.spec.observe_only, &space.spec.allow_core_kinds)?;
    Ok(space)
}

/// A Space or a kind that is being deleted keeps serving the Records that it has, and takes no new one.
fn being_deleted(prepared: &Prepared, space: &Space, circumstances: &Circumstances<'_>) -> Option<Problem> {
    let (name, kind) = (prepared.object.space(), &prepared.object.spec.kind);
    if space.metadata.deletion_timestamp.is_some() && !circumstances.claimed_in.contains(name) {
        return Some(Problem::new(Reason::SpaceDeleting, format!("the Space {name} is being deleted: use another")));
    }
    (circumstances.kind_is_deleting && circumstances.claimed_in.is_empty())
        .then(|| Problem::new(Reason::KindDeleting, format!("the RecordKind {kind} is being deleted: use another")))
}

/// Known before the write, so that `deleteFirst` never gives up a key for a value that cannot be stored.
fn too_large(prepared: &Prepared, circumstances: &Circumstances<'_>) -> Option<Problem> {
    let author = prepared.author(circumstances.cluster);
    let writer = WriterHeaders { author, instance: InstanceId([0; 16]) };
    let (size, room) = (prepared.body.len(), circumstances.max_message?.saturating_sub(headers::size(&writer)));
    (size > room).then(|| {
        let remedy = "make it smaller, or raise the server's max_payload";
        Problem::new(Reason::ValueTooLarge, format!("the value has {size} bytes and NATS takes {room}: {remedy}"))
    })
}
