//! The simulated controller: caches that lag, a status that trails, and steps that may fail.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;

use super::bucket::{Bucket, Origin, digest};
use super::{Object, World, checks, place};
use crate::api::v1alpha1::{ProviderMode, RemovalPolicy};
use crate::contract::Revision;
use crate::lifecycle::{
    Answerer, Author, BucketId, Deletable, Desired, Goal, Half, InstanceId, KeyTemplate, Mark, Observed, Pair, Place,
    Plan, Policy, RecordId, Rewrite, Rival, Row, Shape, Step, Wish, Writer, plan,
};

pub(super) type Verified = BTreeMap<Place, Revision>;

/// All that a crash loses.
#[derive(Default)]
pub(super) struct Memory {
    /// As last seen, each with the row that is still to reach the API server.
    objects: BTreeMap<&'static str, Object>,
    view: Bucket,
}

pub(super) fn author(name: &str, object: &Object) -> Author {
    let (record, uid) = (RecordId::new("Record", "ns", name), object.uid.to_string().into());
    Author { cluster: "here".into(), record, uid, generation: object.generation }
}

pub(super) fn desired(object: &Object) -> Desired {
    let spec = &object.spec;
    let base = if spec.per_instance { format!("i.{}.0", spec.device) } else { format!("k.{}", spec.device) };
    let Place { space, mode, key } = place(spec.space, spec.mode, &base);
    Desired {
        space,
        mode,
        key: KeyTemplate { key, instance_token: spec.per_instance.then_some(2) },
        digest: digest(spec.value),
        shape: Shape(spec.per_instance.then(|| ("/parity".to_owned(), digest(spec.value % 2))).into_iter().collect()),
        rewrite: Rewrite::Always,
        answerer: Answerer::Worker,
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
        let claimed = object.status.generations().map(|generation| generation.place.clone());
        // The rehearsal bucket is watched only while some Record names it.
        let watched = |place: &Place| place.mode == ProviderMode::Live || self.names_rehearsal(place);
        let signed = self.operator.view.places.iter().filter(|(place, keys)| {
            watched(place)
                && keys
                    .live_spec()
                    .and_then(|spec| spec.mark.as_ref())
                    .is_some_and(|mark| mark.author.record.name() == name)
        });
        let places: BTreeSet<_> =
            claimed.chain(signed.map(|(place, _)| place.clone())).chain([desired.place(spare_instance)]).collect();
        let observed =
            Observed(places.into_iter().map(|place| (place.clone(), Ok(self.pair(name, &place, verified)))).collect());
        let wish = Wish {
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
            recorded: self.objects.get(name).and_then(|stored| Some(stored.status.current.as_ref()?.instance)),
            spare_instance,
        };
        Some(plan(&wish, object.status.clone(), &observed))
    }

    fn names_rehearsal(&self, place: &Place) -> bool {
        let mut claims = self.operator.objects.values().flat_map(|object| object.status.generations());
        claims.any(|generation| (&generation.place.space, generation.place.mode) == (&place.space, place.mode))
    }

    fn pair(&self, name: &str, place: &Place, verified: &Verified) -> Pair {
        let (keys, objects) = (self.operator.view.at(place), &self.operator.objects);
        let mark = keys.spec.as_ref().and_then(|spec| spec.mark.as_ref());
        let holds_on = |mark: &Mark| {
            let object =
                objects.get(mark.author.record.name()).filter(|object| *object.uid.to_string() == *mark.author.uid);
            object.is_some_and(|object| object.status.retained_through < Some(mark.author.generation))
        };
        let rivals = objects.iter().filter(|(other, _)| **other != name).filter_map(|(other, object)| {
            let claim = object.status.generations().find(|generation| generation.place == *place)?;
            let Author { record, uid, .. } = author(other, object);
            Some(Rival { record, uid, revision: claim.tenure().map(|tenure| tenure.revision) })
        });
        Pair {
            bucket: BucketId("bucket".into()),
            writer: mark.map_or(Writer::Stranger, |mark| if holds_on(mark) { Writer::Live } else { Writer::Gone }),
            rivals: rivals.collect(),
            verified: verified.get(place) == Some(&keys.revision(Half::Spec)),
            hold: None,
            deletable: Deletable::Both,
            spec: keys.spec,
            status: keys.status,
        }
    }

    /// Plans and takes one step, and says whether there may be another.
    fn step(&mut self, name: &'static str, verified: &mut Verified, fault: Fault) -> bool {
        let spare_instance = InstanceId(self.random.random());
        let Some(Plan { row, step, .. }) = self.plan_for(name, spare_instance, verified) else { return false };
        let object = self.note_row(name, row);
        let (place, half, instance, expected, value) = match step {
            Step::Rest => return false,
            Step::Blocked(problem) => panic!("nothing here blocks a removal: {problem}"),
            Step::Answer { .. } => panic!("every kind here has a worker"),
            _ if fault == Fault::RequestLost => return false,
            Step::Record => {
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
            Step::Verify(place) => return self.verify(name, place, verified),
            Step::Write { place, instance, expected, .. } => {
                (place, Half::Spec, instance, expected, Some(object.spec.value))
            }
            Step::Delete { place, instance, expected, half } => (place, half, instance, expected, None),
        };
        if self.bucket.at(&place).revision(half) != expected {
            return self.verify(name, place, verified);
        }
        checks::before_write(self, name, &object, &place, half, value.is_none());
        self.bucket.put(&place, half, value, Origin::Operator(Mark { author: author(name, &object), instance }));
        if fault != Fault::AcknowledgementLost {
            let (written, seen) = (self.bucket.at(&place), self.operator.view.places.entry(place).or_default());
            if half == Half::Spec { seen.spec = written.spec } else { seen.status = written.status }
        }
        true
    }

    /// Returns the cached object with its new row.
    fn note_row(&mut self, name: &str, row: Row) -> Object {
        let object = self.operator.objects.get_mut(name).unwrap();
        if object.spec.removal == RemovalPolicy::Retain {
            let ours = self.bucket.places.iter().filter(|(place, keys)| {
                let mark = keys.live_spec().and_then(|spec| spec.mark.as_ref());
                object.status.claims(place) || mark.is_some_and(|mark| *mark.author.uid == *object.uid.to_string())
            });
            self.retained.extend(ours.filter(|(place, _)| !row.claims(place)).map(|(place, _)| place.clone()));
        }
        object.status = row;
        object.clone()
    }

    fn verify(&mut self, name: &'static str, place: Place, verified: &mut Verified) -> bool {
        let keys = self.bucket.at(&place);
        let writer = keys.spec.as_ref().and_then(|spec| spec.mark.as_ref()).map(|mark| mark.author.record.name());
        for other in super::NAMES.into_iter().filter(|other| *other == name || Some(*other) == writer) {
            self.refresh(other);
        }
        verified.insert(place.clone(), keys.revision(Half::Spec));
        self.operator.view.places.insert(place, keys);
        true
    }
}
