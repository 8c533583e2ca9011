//! The simulated controller: caches that lag, a status that trails, and steps that may fail.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;

use super::bucket::{Bucket, Origin, digest};
use super::{Object, World, checks, location};
use crate::api::v1alpha1::{ProviderMode, RemovalPolicy};
use crate::contract::Revision;
use crate::lifecycle::{
    Author, BucketId, Deletable, Desired, Goal, Half, InstanceId, KeyLocation, KeyPair, KeyTemplate, Observed,
    OtherClaim, PersistedState, Plan, PlanInput, Policy, RecordId, ReplaceOnDigests, Rewrite, StatusWriter, Step,
    WriterHeaders, WriterState, plan,
};

pub(super) type Verified = BTreeMap<KeyLocation, Revision>;

/// All that a crash loses.
#[derive(Default)]
pub(super) struct Memory {
    /// As last seen, each with the state that is still to reach the API server.
    objects: BTreeMap<&'static str, Object>,
    view: Bucket,
}

pub(super) fn author(name: &str, object: &Object) -> Author {
    let (record, uid) = (RecordId::new("Record", "ns", name), object.uid.to_string().into());
    Author {
        cluster: "here".into(),
        record,
        uid,
        generation: object.generation,
        source_version: None,
        fleet_revision: None,
    }
}

pub(super) fn desired(object: &Object) -> Desired {
    let spec = &object.spec;
    let base = if spec.per_instance { format!("i.{}.0", spec.device) } else { format!("k.{}", spec.device) };
    let KeyLocation { space, mode, key } = location(spec.space, spec.mode, &base);
    Desired {
        space,
        mode,
        key: KeyTemplate { key, instance_token: spec.per_instance.then_some(2) },
        digest: digest(spec.value),
        replace_on: ReplaceOnDigests(
            spec.per_instance.then(|| ("/parity".to_owned(), digest(spec.value % 2))).into_iter().collect(),
        ),
        rewrite: Rewrite::Always,
        status_writer: StatusWriter::Worker,
        waits_for: None,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    RequestLost,
    AcknowledgementLost,
    CrashAfter,
}

impl World {
    pub(super) fn crash(&mut self) {
        self.operator = Memory { objects: self.objects.clone(), view: self.bucket.clone() };
    }

    pub(super) fn sync_caches(&mut self) {
        for name in super::NAMES {
            self.refresh(name);
        }
        self.operator.view = self.bucket.clone();
    }

    fn refresh(&mut self, name: &'static str) {
        let cached = self.operator.objects.remove(name);
        if let Some(mut object) = self.objects.get(name).cloned() {
            object.status =
                cached.filter(|cached| cached.uid == object.uid).map_or(object.status, |cached| cached.status);
            self.operator.objects.insert(name, object);
        }
    }

    /// The object as the API server has it, if the cache is current. Every write to it is pinned to that.
    fn pinned(&mut self, name: &str) -> Option<(&mut Object, &Object)> {
        let both = self.objects.get_mut(name).zip(self.operator.objects.get(name));
        both.filter(|(stored, cached)| (stored.uid, stored.generation) == (cached.uid, cached.generation))
    }

    pub(super) fn write_status(&mut self, name: &str) {
        if let Some((stored, cached)) = self.pinned(name) {
            stored.status = cached.status.clone();
        }
    }

    pub(super) fn reconcile(&mut self, name: &'static str) {
        let mut verified = Verified::new();
        let steps = (0..100).take_while(|_| self.step(name, &mut verified, Fault::None)).count();
        assert!(steps < 100, "{name} never rests");
    }

    /// A crash may follow any step, and the rest of the world moves on between two.
    pub(super) fn reconcile_with_faults(&mut self, name: &'static str) {
        let mut verified = Verified::new();
        self.refresh(name);
        loop {
            let fault = match self.random.random_range(0..20) {
                0 => Fault::RequestLost,
                1 => Fault::AcknowledgementLost,
                2 | 3 => Fault::CrashAfter,
                _ => Fault::None,
            };
            let more = self.step(name, &mut verified, fault);
            match self.random.random_range(0..20) {
                _ if fault == Fault::CrashAfter => return self.crash(),
                _ if !more || fault != Fault::None => return,
                0 => self.foreign_write(),
                1 | 2 => self.bucket.answer_all(),
                _ => {}
            }
        }
    }

    pub(super) fn plan_for(&self, name: &str, spare_instance: InstanceId, verified: &Verified) -> Option<Plan> {
        let object = self.operator.objects.get(name)?;
        let (spec, desired) = (&object.spec, desired(object));
        let claimed = object.status.instances().map(|instance| instance.location.clone());
        // The rehearsal bucket is watched only while some Record names it.
        let watched = |location: &KeyLocation| location.mode == ProviderMode::Live || self.names_rehearsal(location);
        let written_by_me = self.operator.view.locations.iter().filter(|(location, keys)| {
            watched(location)
                && keys
                    .live_spec()
                    .and_then(|spec| spec.writer.as_ref())
                    .is_some_and(|writer| writer.author.record.name() == name)
        });
        let locations: BTreeSet<_> = claimed
            .chain(written_by_me.map(|(location, _)| location.clone()))
            .chain([desired.location(spare_instance)])
            .collect();
        let observed = Observed(
            locations
                .into_iter()
                .map(|location| (location.clone(), Ok(self.pair(name, &location, verified))))
                .collect(),
        );
        let input = PlanInput {
            me: author(name, object),
            goal: if object.terminating { Goal::Gone { waits_for: None } } else { Goal::Present(desired) },
            policy: Policy {
                conflict: spec.conflict,
                removal: spec.removal,
                adopt: spec.adopt,
                delete_first: spec.delete_first,
                may_leave_live: true,
                ..Policy::default()
            },
            recorded: self.objects.get(name).and_then(|stored| Some(stored.status.current.as_ref()?.id)),
            spare_instance,
        };
        Some(plan(&input, object.status.clone(), &observed))
    }

    fn names_rehearsal(&self, location: &KeyLocation) -> bool {
        let mut claims = self.operator.objects.values().flat_map(|object| object.status.instances());
        claims.any(|instance| (&instance.location.space, instance.location.mode) == (&location.space, location.mode))
    }

    fn pair(&self, name: &str, location: &KeyLocation, verified: &Verified) -> KeyPair {
        let (keys, objects) = (self.operator.view.at(location), &self.operator.objects);
        let writer = keys.spec.as_ref().and_then(|spec| spec.writer.as_ref());
        let still_holds = |writer: &WriterHeaders| {
            let object =
                objects.get(writer.author.record.name()).filter(|object| *object.uid.to_string() == *writer.author.uid);
            object.is_some_and(|object| object.status.retained_through < Some(writer.author.generation))
        };
        let other_claims = objects.iter().filter(|(other, _)| **other != name).filter_map(|(other, object)| {
            let claim = object.status.instances().find(|instance| instance.location == *location)?;
            let Author { record, uid, .. } = author(other, object);
            Some(OtherClaim { record, uid, revision: claim.last_write().map(|last_write| last_write.revision) })
        });
        KeyPair {
            lacks_signature: false,
            bucket: BucketId("bucket".into()),
            writer_state: writer.map_or(WriterState::Foreign, |writer| {
                if still_holds(writer) { WriterState::Live } else { WriterState::Gone }
            }),
            other_claims: other_claims.collect(),
            verified: verified.get(location) == Some(&keys.revision(Half::Spec)),
            successor: self.successor(name, location),
            suspension: None,
            deletable: Deletable::Both,
            spec: keys.spec,
            status: keys.status,
        }
    }

    fn successor(&self, name: &str, location: &KeyLocation) -> Option<RecordId> {
        let adopts = |object: &Object| {
            let wanted = desired(object).location(InstanceId([0; 16]));
            object.spec.adopt && !object.terminating && !object.spec.per_instance && wanted == *location
        };
        let (other, _) = self.operator.objects.iter().find(|(other, object)| **other != name && adopts(object))?;
        Some(RecordId::new("Record", "ns", other))
    }

    /// Plans and takes one step, and says whether there may be another.
    fn step(&mut self, name: &'static str, verified: &mut Verified, fault: Fault) -> bool {
        let spare_instance = InstanceId(self.random.random());
        let Some(Plan { state, step, .. }) = self.plan_for(name, spare_instance, verified) else { return false };
        let object = self.note_state(name, state);
        if object.terminating {
            let locations = self.operator.view.locations.keys();
            let left: Vec<_> = locations.filter(|location| self.successor(name, location).is_some()).cloned().collect();
            self.retained.extend(left);
        }
        let (location, half, instance, expected, value) = match step {
            Step::Idle => return false,
            Step::Blocked(problem) => panic!("nothing here blocks a removal: {problem}"),
            Step::Answer { .. } => panic!("every kind here has a worker"),
            _ if fault == Fault::RequestLost => return false,
            Step::PersistStatus => {
                self.write_status(name);
                return self.pinned(name).is_some();
            }
            Step::Finish => {
                if self.pinned(name).is_some() {
                    self.objects.remove(name);
                    self.operator.objects.remove(name);
                }
                return false;
            }
            Step::Verify(location) => return self.verify(name, location, verified),
            Step::Write { location, instance, expected, .. } => {
                (location, Half::Spec, instance, expected, Some(object.spec.value))
            }
            Step::Delete { location, instance, expected, half } => (location, half, instance, expected, None),
        };
        if self.bucket.at(&location).revision(half) != expected {
            return self.verify(name, location, verified);
        }
        checks::before_write(self, name, &object, &location, half, value.is_none());
        self.bucket.put(
            &location,
            half,
            value,
            Origin::Operator(WriterHeaders { author: author(name, &object), instance }),
        );
        if fault != Fault::AcknowledgementLost {
            let (written, seen) =
                (self.bucket.at(&location), self.operator.view.locations.entry(location).or_default());
            if half == Half::Spec { seen.spec = written.spec } else { seen.status = written.status }
        }
        true
    }

    /// Returns the cached object with its new row.
    fn note_state(&mut self, name: &str, state: PersistedState) -> Object {
        let object = self.operator.objects.get_mut(name).unwrap();
        if object.spec.removal == RemovalPolicy::Retain {
            let ours = self.bucket.locations.iter().filter(|(location, keys)| {
                let writer = keys.live_spec().and_then(|spec| spec.writer.as_ref());
                object.status.claims(location)
                    || writer.is_some_and(|writer| *writer.author.uid == *object.uid.to_string())
            });
            self.retained
                .extend(ours.filter(|(location, _)| !state.claims(location)).map(|(location, _)| location.clone()));
        }
        object.status = state;
        object.clone()
    }

    fn verify(&mut self, name: &'static str, location: KeyLocation, verified: &mut Verified) -> bool {
        let keys = self.bucket.at(&location);
        let writer = keys.spec.as_ref().and_then(|spec| spec.writer.as_ref()).map(|writer| writer.author.record.name());
        for other in super::NAMES.into_iter().filter(|other| *other == name || Some(*other) == writer) {
            self.refresh(other);
        }
        verified.insert(location.clone(), keys.revision(Half::Spec));
        self.operator.view.locations.insert(location, keys);
        true
    }
}
