//! Works out what a Record asks for, from its spec, its kind, its Space and its sources.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::config_maps::Contents;
use crate::api::v1alpha1::{BoundValue, ConfigMapKeyRef, RecordStatus, Space, StatusRef};
use crate::api::{ObjectName, Problem, Reason};
use crate::lifecycle::{Desired, Digest, Goal, InstanceId, RecordId, WriterHeaders};
use crate::operator::Operator;
use crate::operator::world::{Slot, World};
use crate::record::value::{self, Composed, Sources};
use crate::record::{Definition, RecordObject, headers, is_guest};

/// The part of a Record's wish that takes parsing and hashing, and so is worked out before the world is locked.
pub(super) struct Prepared {
    pub(super) object: Arc<RecordObject>,
    pub(super) definition: Result<Arc<Definition>, Problem>,
    pub(super) desired: Result<Desired, Problem>,
    /// The digest of a value that its kind's schema refuses, by which `splitkey wait` knows which value that was.
    pub(super) misfit: Option<Digest>,
    pub(super) body: Bytes,
    pub(super) bindings: Vec<BoundValue>,
}

/// Fails only if a source cannot be read from the API server.
pub(super) async fn prepare(operator: &Operator, object: Arc<RecordObject>) -> Result<Prepared, Problem> {
    let definition = definition(&operator.world.lock(), &object);
    let mut composed = if object.is_terminating() || object.spec.observe_only {
        Ok(Composed { value: Value::Null, bindings: Vec::new() })
    } else {
        desired_value(operator, &object).await?
    };
    let mut misfit = None;
    let desired = definition.clone().and_then(|kind| {
        let key = kind.key(&object.qualifiers())?;
        let value = &mut composed.as_mut().map_err(|problem| problem.clone())?.value;
        if !object.is_terminating() && !object.spec.observe_only {
            kind.admit(&object, value).inspect_err(|_| misfit = Some(Digest::of(value)))?;
        }
        Ok(kind.desired(&object, key, value))
    });
    let (body, bindings) = composed.map(|made| (made.value.to_string().into(), made.bindings)).unwrap_or_default();
    Ok(Prepared { object, definition, desired, misfit, body, bindings })
}

fn definition(world: &World, object: &RecordObject) -> Result<Arc<Definition>, Problem> {
    let name = &object.spec.kind;
    match world.kind(name) {
        Some(kind) => kind.definition.clone(),
        None => Definition::core(name, &object.qualifiers()).map(Arc::new).ok_or_else(|| {
            Problem::new(Reason::UnknownKind, format!("there is no RecordKind {name}: create it, or correct spec.kind"))
        }),
    }
}

/// The outer error is a failure to read a source, and the inner one a fault in the Record or its sources.
pub(in crate::operator) async fn desired_value(
    operator: &Operator,
    object: &RecordObject,
) -> Result<Result<Composed, Problem>, Problem> {
    let mut sources = Cached { object, config_maps: HashMap::new(), statuses: HashMap::new() };
    for name in object.config_maps() {
        let contents = operator.config_maps.get(&name).await?;
        sources.config_maps.insert(name.name, contents);
    }
    for id in object.dependencies() {
        let status = operator.world.lock().slot(&id).map(|slot| slot.latest.clone());
        sources.statuses.extend(status.map(|status| (id, status)));
    }
    Ok(value::compose(object, &sources))
}

struct Cached<'a> {
    object: &'a RecordObject,
    config_maps: HashMap<String, Contents>,
    statuses: HashMap<RecordId, Arc<RecordStatus>>,
}

impl Sources for Cached<'_> {
    fn document(&self, key: &ConfigMapKeyRef) -> Result<Arc<Value>, Problem> {
        self.config_maps.get(&key.name).cloned().unwrap_or_default().document(key)
    }

    fn text(&self, key: &ConfigMapKeyRef) -> Result<String, Problem> {
        self.config_maps.get(&key.name).cloned().unwrap_or_default().text(key)
    }

    fn status(&self, of: &StatusRef) -> Option<&Value> {
        self.statuses.get(&self.object.resolve(&of.record))?.value.as_ref()
    }
}

/// The goal of a Record that is not being deleted.
pub(super) fn goal(operator: &Operator, world: &World, slot: &Slot, prepared: &Prepared) -> Goal {
    let checked = || {
        let space = usable_space(operator, world, prepared)?;
        world.check_dependencies(slot)?;
        let desired = prepared.desired.clone()?;
        let waits_for = departing(world, slot, space)
            .or_else(|| oversized(operator, world, prepared, &desired))
            .or_else(|| world.unready_dependency(slot));
        Ok(Desired { waits_for, ..desired })
    };
    checked().map_or_else(Goal::Unknown, Goal::Present)
}

/// The Space that a Record names, if it may use it as it asks to.
pub(super) fn usable_space<'a>(
    operator: &Operator,
    world: &'a World,
    prepared: &Prepared,
) -> Result<&'a Space, Problem> {
    let (object, name) = (&prepared.object, prepared.object.space());
    let kind = prepared.definition.as_ref().map_err(Clone::clone)?;
    let space = world
        .space(&name)
        .ok_or_else(|| Problem::new(Reason::SpaceNotFound, format!("the Space {name} does not exist: create it")))?;
    let refused = |message: String| Err(Problem::new(Reason::NotAllowed, message));
    if is_guest(object) {
        let namespace = object.id.namespace();
        let labels = operator.namespaces.get(&ObjectName::new("", namespace));
        let selector = space.spec.allowed_namespaces.clone().and_then(|selector| Selector::try_from(selector).ok());
        if !selector.zip(labels).is_some_and(|(selector, namespace)| selector.matches(namespace.labels())) {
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
fn departing(world: &World, slot: &Slot, space: &Space) -> Option<Problem> {
    let (name, kind) = (slot.object.space(), &slot.object.spec.kind);
    if space.metadata.deletion_timestamp.is_some() && slot.claims().all(|(claimed, _)| claimed != name) {
        return Some(Problem::new(Reason::SpaceDeleting, format!("the Space {name} is being deleted: use another")));
    }
    let gone = world.kind(kind).is_some_and(|known| known.terminating) && slot.claims().next().is_none();
    gone.then(|| Problem::new(Reason::KindDeleting, format!("the RecordKind {kind} is being deleted: use another")))
}

/// Known before the write, so that `deleteFirst` never gives up a key for a value that cannot be stored.
fn oversized(operator: &Operator, world: &World, prepared: &Prepared, desired: &Desired) -> Option<Problem> {
    let mark = WriterHeaders { author: prepared.object.author(&operator.cluster), instance: InstanceId([0; 16]) };
    let room = world.view(&desired.space, desired.mode)?.handle.max_message().saturating_sub(headers::size(&mark));
    let size = prepared.body.len();
    (size > room).then(|| {
        let remedy = "make it smaller, or raise the server's max_payload";
        Problem::new(Reason::ValueTooLarge, format!("the value has {size} bytes and NATS takes {room}: {remedy}"))
    })
}
