//! The Enrollments, by name, by key and by device.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::api::ObjectName;
use crate::api::v1alpha1::Enrollment;
use crate::trust::DeviceKey;

pub(super) fn space_of(enrollment: &Enrollment) -> ObjectName {
    ObjectName::new(enrollment.metadata.namespace.as_deref().unwrap_or_default(), &enrollment.spec.space_ref.name)
}

#[derive(Default)]
pub(super) struct Enrollments {
    all: HashMap<ObjectName, Arc<Enrollment>>,
    /// Those of each Space and key.
    by_key: HashMap<(ObjectName, String), BTreeSet<ObjectName>>,
    /// How many of each Space are pending.
    pending: HashMap<ObjectName, usize>,
    /// They are still being listed, so one that is not here may exist.
    pub(super) incomplete: bool,
}

impl Enrollments {
    pub(super) fn get(&self, name: &ObjectName) -> Option<&Arc<Enrollment>> {
        self.all.get(name)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&ObjectName, &Arc<Enrollment>)> {
        self.all.iter()
    }

    pub(super) fn of_key(&self, space: &ObjectName, key: &str) -> impl Iterator<Item = &Arc<Enrollment>> + use<'_> {
        self.by_key.get(&(space.clone(), key.to_owned())).into_iter().flatten().filter_map(|name| self.all.get(name))
    }

    /// The oldest approved one, and its device.
    pub(super) fn holder(&self, space: &ObjectName, key: &str) -> Option<(&Arc<Enrollment>, DeviceKey)> {
        let approved = self.of_key(space, key).filter(|it| it.is_approved());
        approved.filter_map(|it| Some((it, it.spec.public_key.parse().ok()?))).min_by_key(|(it, _)| it.seniority())
    }

    pub(super) fn pending(&self, space: &ObjectName) -> usize {
        self.pending.get(space).copied().unwrap_or_default()
    }

    /// `None` removes it. Returns what it replaces.
    pub(super) fn set(&mut self, name: &ObjectName, enrollment: Option<Arc<Enrollment>>) -> Option<Arc<Enrollment>> {
        let before = self.all.remove(name);
        if let Some(before) = &before {
            let key = (space_of(before), before.spec.key.clone());
            if before.is_pending() && self.pending.get_mut(&key.0).is_some_and(decrement) {
                self.pending.remove(&key.0);
            }
            if self.by_key.get_mut(&key).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.by_key.remove(&key);
            }
        }
        if let Some(after) = enrollment {
            if after.is_pending() {
                *self.pending.entry(space_of(&after)).or_default() += 1;
            }
            self.by_key.entry((space_of(&after), after.spec.key.clone())).or_default().insert(name.clone());
            self.all.insert(name.clone(), after);
        }
        before
    }
}

/// Returns whether it has reached zero.
fn decrement(count: &mut usize) -> bool {
    *count = count.saturating_sub(1);
    *count == 0
}
