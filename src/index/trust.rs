//! Transitions and questions for signing keys, Enrollments and the Secrets that Records deliver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use kube::ResourceExt;

use super::enrollments::space_of;
use super::entry::Freshness;
use super::session::SessionId;
use super::state::Index;
use super::subscriptions::Topic;
use super::wake::{Wake, Work};
use crate::api::v1alpha1::ProviderMode::Live;
use crate::api::v1alpha1::{Enrollment, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::contract::{Form, Kind, RecordKey};
use crate::lifecycle::KeyLocation;
use crate::record::checks::space_not_found;
use crate::record::{Recipient, RecordObject, is_guest};
use crate::trust::{DeviceKey, Signer, Stamp};

/// What a device's claim to a key comes to.
#[derive(Debug, PartialEq)]
pub(crate) enum Claimant {
    /// It holds the key, which is of this kind.
    Approved(Kind),
    Pending,
    Refused(String),
    /// There is no Enrollment of this device for this key.
    New,
}

impl Index {
    // Signing.

    /// Gives a session, which has just been started, the key that it signs with.
    pub(crate) fn set_signer(&mut self, id: &SessionId, signer: Option<Arc<Signer>>) {
        if let Some(session) = self.sessions.get_mut(&id.space) {
            session.signer = signer;
        }
    }

    /// The key that signs a write to this location's spec, and the stamp of the entry that it replaces.
    pub(crate) fn signing(&self, location: &KeyLocation) -> Option<(Arc<Signer>, Option<Stamp>)> {
        let session = self.sessions.get(&location.space)?;
        let last = || session.bucket(location.mode).view()?.get(&location.key.spec())?.stamp;
        Some((session.signer.clone()?, last()))
    }

    // Enrollments.

    pub(crate) fn enrollment(&self, name: &ObjectName) -> Option<&Arc<Enrollment>> {
        self.enrollments.get(name)
    }

    pub(crate) fn pending_enrollments(&self, space: &ObjectName) -> usize {
        self.enrollments.pending(space)
    }

    pub(crate) fn are_enrollments_listed(&self) -> bool {
        !self.enrollments.incomplete
    }

    /// Until they are listed, only the Records that depend on Enrollments wait. All others are served.
    pub(crate) fn set_enrollments_listed(&mut self, listed: bool) -> Wake {
        let mut wake = Wake::default();
        self.enrollments.incomplete = !listed;
        let waiting = self.records.values().filter(|entry| self.needs_enrollments(&entry.object));
        wake.extend(waiting.map(|entry| Work::Reconcile(entry.target())));
        self.wake_enrollments(|_| true, &mut wake);
        self.wake_fleets(|fleet| self.signs(&fleet.space), &mut wake);
        wake
    }

    /// `None` removes it.
    pub(crate) fn set_enrollment(&mut self, name: &ObjectName, enrollment: Option<Enrollment>) -> Wake {
        let (mut wake, after) = (Wake::default(), enrollment.map(Arc::new));
        let before = self.enrollments.set(name, after.clone());
        wake.push(Work::ReconcileEnrollment(name.clone()));
        let claim = |it: &Arc<Enrollment>| (it.spec.clone(), it.is_approved(), it.seniority());
        if before.as_ref().map(claim) == after.as_ref().map(claim) {
            return wake;
        }
        for changed in before.iter().chain(&after).filter(|it| it.is_approved()) {
            let (space, key) = (space_of(changed), &changed.spec.key);
            self.wake_enrollments_of_key(&space, key, &mut wake);
            // If the kind is not known yet, its arrival wakes its Records.
            if let Ok((kind, values)) = self.kind_of_key(key) {
                let named = kind.qualifiers().iter().map(|it| it.name.clone()).zip(values);
                let qualifiers = named.collect::<BTreeMap<_, _>>().into();
                for entry in self.subscribers(Topic::Enrollment(&space, (kind.name(), &qualifiers))) {
                    wake.push(Work::Reconcile(entry.target()));
                    self.wake_fleet_of(&entry.object, &mut wake);
                }
            }
        }
        wake
    }

    pub(super) fn wake_enrollments(&self, concerns: impl Fn(&Enrollment) -> bool, wake: &mut Wake) {
        let concerned = self.enrollments.iter().filter(|(_, enrollment)| concerns(enrollment));
        wake.extend(concerned.map(|(name, _)| Work::ReconcileEnrollment(name.clone())));
    }

    pub(super) fn wake_enrollments_of_key(&self, space: &ObjectName, key: &str, wake: &mut Wake) {
        let approved = self.enrollments.of_key(space, key).filter(|it| it.is_approved());
        wake.extend(approved.map(|it| Work::ReconcileEnrollment(ObjectName::of(&it.metadata))));
    }

    /// The Space of an Enrollment.
    pub(crate) fn space_of_enrollment(&self, enrollment: &Enrollment) -> Result<&Arc<Space>, Problem> {
        let name = space_of(enrollment);
        self.space(&name).ok_or_else(|| space_not_found(&name))
    }

    /// Whether an Enrollment is in force.
    pub(crate) fn judge_enrollment(&self, enrollment: &Enrollment) -> Result<(), Problem> {
        let (space, key) = (self.space_of_enrollment(enrollment)?, &enrollment.spec.key);
        require_signing(space)?;
        self.kind_of_key(key)?;
        let device = enrollment.spec.public_key.parse::<DeviceKey>();
        let device = device.map_err(|error| Problem::new(Reason::InvalidSpec, format!("publicKey: {error}")))?;
        let approve = format!("`splitkey enrollment approve {}`", device.fingerprint());
        if enrollment.is_pending() {
            let message = format!("compare the fingerprint with the one that the device shows, then run {approve}");
            return Err(Problem::new(Reason::AwaitingApproval, message));
        }
        match self.enrollments.holder(&space_of(enrollment), key) {
            _ if !enrollment.is_approved() => {
                Err(Problem::new(Reason::NotApproved, format!("it gets no login and no secret without {approve}")))
            }
            Some((holder, _)) if holder.metadata.name != enrollment.metadata.name => Err(Problem::new(
                Reason::Conflict,
                format!(
                    "the older Enrollment {} holds {key}: to swap them, run {approve} --replace",
                    holder.name_any()
                ),
            )),
            _ => self.ensure_no_guest_spec(&space_of(enrollment), key),
        }
    }

    /// A guest may have taken the key before its device was approved, and its spec bears the Space's signature.
    fn ensure_no_guest_spec(&self, space: &ObjectName, key: &str) -> Result<(), Problem> {
        let spec = self.view(space, Live).and_then(|view| view.get(&format!("{key}.spec")));
        let writer = spec.filter(|spec| spec.is_live()).and_then(|spec| Some(&spec.writer()?.author.record));
        writer.filter(|record| record.namespace() != space.namespace).map_or(Ok(()), |guest| {
            let message = format!("{key} holds a spec of the guest {guest}: delete that Record, or its key");
            Err(Problem::new(Reason::Conflict, message))
        })
    }

    pub(crate) fn claimant(&self, space: &ObjectName, key: &RecordKey, device: &DeviceKey) -> Claimant {
        let kind = match self.kind_of_key(key.base()) {
            Ok((kind, _)) => kind,
            Err(problem) => return Claimant::Refused(problem.message),
        };
        if self.enrollments.holder(space, key.base()).is_some_and(|(_, holder)| holder == *device) {
            let verdict = self.ensure_no_guest_spec(space, key.base());
            return verdict.map_or_else(|problem| Claimant::Refused(problem.message), |()| Claimant::Approved(kind));
        }
        let text = device.to_string();
        match self.enrollments.of_key(space, key.base()).find(|it| it.spec.public_key.trim() == text) {
            None => Claimant::New,
            Some(own) if own.is_pending() => Claimant::Pending,
            Some(own) if own.is_approved() => Claimant::Refused(format!("another device holds {key}")),
            Some(_) => Claimant::Refused("its Enrollment is not approved".to_owned()),
        }
    }

    /// The kind and the qualifiers of one whole key. A mere prefix would let a device's pings speak for others.
    fn kind_of_key(&self, key: &str) -> Result<(Kind, Vec<String>), Problem> {
        let name = key.split('.').next().unwrap_or_default().replace('_', ".");
        let known = self.kinds.get(&name).ok_or_else(|| {
            Problem::new(Reason::UnknownKind, format!("there is no RecordKind {name}: create it, or correct the key"))
        })?;
        let definition = known.definition.clone()?;
        let values = RecordKey::from_base(key, Form::Split).ok().and_then(|key| definition.kind.qualifiers_of(&key));
        let values = values.filter(|_| definition.kind.form() == Form::Split).ok_or_else(|| {
            let message = format!("the key is not one key of a split kind, of the form {}", definition.pattern());
            Problem::new(Reason::InvalidSpec, message)
        })?;
        Ok((definition.kind.clone(), values))
    }

    // Records.

    pub(super) fn signs(&self, space: &ObjectName) -> bool {
        self.space(space).is_some_and(|space| space.spec.signing.is_some())
    }

    pub(super) fn needs_enrollments(&self, object: &RecordObject) -> bool {
        let may_need = || (is_guest(object) || object.spec.fleet_ref.is_some()) && self.signs(object.space());
        !object.is_terminating() && (!object.spec.secrets.is_empty() || may_need())
    }

    /// Refuses a guest the key of an approved device, which would take the Space's signature for its owner's.
    pub(super) fn enrolled_for_host(&self, object: &RecordObject) -> Option<Problem> {
        let space = is_guest(object).then(|| object.space())?;
        let key = self.definition(object).ok()?.key(&object.qualifiers()).ok()?.key;
        self.enrollments.holder(space, key.base())?;
        let message =
            format!("{key} belongs to a device that is enrolled in the Space {space}: choose other qualifiers");
        Some(Problem::new(Reason::NotAllowed, message))
    }

    /// Whom a Record's secrets are sealed to.
    pub(crate) fn recipient(&self, object: &RecordObject) -> Result<Recipient, Problem> {
        let name = object.space();
        if is_guest(object) {
            return Err(Problem::new(Reason::NotAllowed, format!("a guest of the Space {name} can send no secrets")));
        }
        let space = self.space(name).ok_or_else(|| space_not_found(name))?;
        require_signing(space)?;
        let signer = self.sessions.get(name).and_then(|session| session.signer.clone()).ok_or_else(|| {
            Problem::new(Reason::SpaceNotReady, format!("the signing key of the Space {name} has not been read"))
        })?;
        let template = self.definition(object)?.key(&object.qualifiers())?;
        if template.instance_token.is_some() {
            let message = "a key with an instance id cannot be enrolled beforehand: remove secrets";
            return Err(Problem::new(Reason::InvalidSpec, message));
        }
        let key = template.key;
        let (_, device) = self.enrollments.holder(name, key.base()).ok_or_else(|| {
            let message =
                format!("its secrets wait for an approved Enrollment of {key}: see `splitkey enrollment list`");
            Problem::new(Reason::NotEnrolled, message)
        })?;
        Ok(Recipient { signer, device, bucket: space.bucket_name(object.spec.provider_mode)?, key })
    }

    pub(crate) fn is_secret_read(&self, name: &ObjectName) -> bool {
        self.subscribers(Topic::Secret(name)).next().is_some() || self.fleets_naming(name).next().is_some()
    }

    fn fleets_naming<'a>(&'a self, secret: &'a ObjectName) -> impl Iterator<Item = &'a ObjectName> {
        let beside = self.fleets.iter().filter(|(name, _)| name.namespace == secret.namespace);
        beside.filter_map(|(name, fleet)| fleet.history.as_ref()?.names_secret(&secret.name).then_some(name))
    }

    /// The index holds no Secret, only which Records and Fleets deliver each.
    pub(crate) fn secret_changed(&mut self, name: &ObjectName, now: Instant) -> Wake {
        let (mut wake, fleets) = (Wake::default(), self.fleets_naming(name).cloned().collect::<Vec<_>>());
        for topic in fleets.iter().map(Topic::Fleet).chain([Topic::Secret(name)]) {
            for id in self.subscriptions.subscribers(topic) {
                if let Some(entry) = self.records.get_mut(id) {
                    (entry.freshness, entry.times.changed) = (Freshness::Outdated, Some(now));
                    wake.push(Work::Reconcile(entry.target()));
                }
            }
        }
        self.subscribers(Topic::Secret(name)).for_each(|entry| self.wake_fleet_of(&entry.object, &mut wake));
        wake.extend(fleets.into_iter().map(|fleet| Work::ReconcileFleet(fleet, None)));
        wake
    }
}

fn require_signing(space: &Space) -> Result<(), Problem> {
    if space.spec.signing.is_some() {
        return Ok(());
    }
    let message = format!("the Space {} has no signing: see `splitkey keygen --signing`", space.name_any());
    Err(Problem::new(Reason::SigningRequired, message))
}
