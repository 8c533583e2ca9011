//! Carries out the steps of one reconcile. Their effects reach the planner only through the index.

use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::core::PartialObjectMeta;
use tracing::debug;

use super::watch;
use crate::api::{EventReason, Problem, Reason, TYPED_GROUP};
use crate::contract::{Part, Revision, parse_json};
use crate::index::{KeyEntry, KeyWrite, Payload, ReconcileState, Source};
use crate::json::{JsonText, MAX_DEPTH, depth};
use crate::lifecycle::{Cause, Digest, Half, KeyLocation, RecordId};
use crate::operator::connections::OpenBucket;
use crate::operator::shared::Operator;
use crate::record::{MAX_STATUS_BYTES, RecordObject, headers};
use crate::runtime::{nats_problem, status};
use crate::store::ErrorKind;
use crate::trust::signature::{self, Content};

/// After this many lost races the spec is deleted first, which stops a worker that keeps rewriting its status.
const STATUS_DELETES: u8 = 3;

pub(super) struct Executor<'a> {
    operator: &'a Operator,
    pub(super) attempt: ReconcileState,
    status_deletes_lost: u8,
    resource_checked: bool,
}

impl<'a> Executor<'a> {
    pub(super) fn new(operator: &'a Operator) -> Self {
        Self { operator, attempt: ReconcileState::default(), status_deletes_lost: 0, resource_checked: false }
    }

    pub(super) async fn write(&mut self, object: &RecordObject, write: &KeyWrite) -> Result<(), Problem> {
        let operator = self.operator;
        let (open, (key, part), value) = (self.bucket(&write.location)?, write.key(), write.value());
        if !operator.context.leadership.is_held() {
            return Err(Problem::new(Reason::NotLeading, "this operator no longer holds its lease"));
        }
        let operation = match write.payload {
            Payload::Spec(..) => "spec",
            Payload::Confirmation(_) => "status",
            Payload::Tombstone(_) => "delete",
        };
        debug!(record = %object.id, key, operation, expected = write.expected.get(), "writing");
        let bucket = if part == Part::Status { &open.status_bucket } else { &open.bucket };
        let mut headers = headers::encode(&write.writer, part);
        let signing = (part != Part::Status).then(|| operator.read(|index| index.signing(&write.location))).flatten();
        let stamp = signing.map(|(signer, last)| {
            let content = Content { bucket: bucket.name(), key: &key, value: value.as_deref() };
            let micros = u64::try_from(Timestamp::now().as_microsecond()).unwrap_or_default();
            let (signature, stamp) = signer.sign(content, last, micros);
            headers.insert(signature::HEADER, signature);
            stamp
        });
        let written = match value.clone() {
            Some(value) => bucket.write_entry(&key, write.expected, headers, value).await,
            None => bucket.delete_entry(&key, write.expected, headers).await,
        };
        let deletes_status = matches!(write.payload, Payload::Tombstone(Half::Status));
        match written {
            Ok(revision) => {
                operator.metrics.bucket_writes.with_label_values(&[operation]).inc();
                let entry = KeyEntry::written(write, revision).stamped(stamp);
                if let Some(latency) =
                    operator.update_with(|index| index.key_written(write, &open.id, entry, Instant::now()))
                {
                    operator.metrics.apply_to_key.observe(latency.as_secs_f64());
                }
                self.announce(object, write);
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::Conflict => {
                operator.metrics.cas_conflicts.with_label_values(&[operation]).inc();
                self.status_deletes_lost += u8::from(deletes_status);
                self.attempt.leaves_status |= self.status_deletes_lost >= STATUS_DELETES;
                self.verify(object, write.location.clone()).await
            }
            // The login may not delete `.status`, which the next plan allows for.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && deletes_status => {
                self.attempt.leaves_status = true;
                Ok(())
            }
            Err(error) => Err(nats_problem(&error)),
        }
    }

    /// Publishes an Event for a write that is more than an ordinary create, update or deletion.
    fn announce(&self, object: &RecordObject, write: &KeyWrite) {
        let (key, over) = (&write.location.key, write.expected);
        let foreign = |outcome: &str| {
            self.operator.metrics.conflicts.with_label_values(&[outcome]).inc();
            format!("{key} was written by someone else at revision {over}, and has been {outcome}")
        };
        let (reason, message) = match write.payload {
            Payload::Spec(.., Cause::Adopt) => (EventReason::Adopted, format!("took over {key}")),
            Payload::Spec(.., Cause::Revert) => (EventReason::Conflict, foreign("reverted")),
            Payload::Spec(.., Cause::Overwrite) => (EventReason::Overwritten, foreign("overwritten")),
            Payload::Tombstone(Half::Spec) if !object.is_terminating() => {
                (EventReason::Replaced, format!("removed the old key {key}"))
            }
            _ => return,
        };
        self.operator.context.events.publish(object.reference(), reason, &message);
    }

    /// Reads the keys from the stream's leader, and then everything that the decision rests on from the API server. In
    /// that order the object is at least as new as whatever wrote the key.
    pub(super) async fn verify(&mut self, object: &RecordObject, location: KeyLocation) -> Result<(), Problem> {
        self.attempt.verified.remove(&location);
        let spec = self.read_from_leader(object, &location, &location.key.spec()).await?;
        self.read_status(object, &location).await?;

        let author = spec.as_ref().and_then(KeyEntry::writer).map(|writer| &writer.author);
        if let Some(other) = author.filter(|author| author.cluster == self.operator.cluster && author.uid != object.uid)
        {
            self.refresh(&other.record).await?;
        }
        self.refresh(&object.id).await?;
        if !object.is_terminating() {
            object.config_maps().for_each(|name| self.operator.config_maps.forget(&name));
            object.secrets().for_each(|name| self.operator.secrets.forget(&name));
            for upstream in object.dependencies() {
                self.refresh(upstream).await?;
            }
        }
        self.attempt.verified.insert(location, spec.map_or(Revision::NONE, |spec| spec.revision()));
        Ok(())
    }

    pub(super) async fn read_status(&self, object: &RecordObject, location: &KeyLocation) -> Result<(), Problem> {
        let Some(key) = location.key.status() else { return Ok(()) };
        self.read_from_leader(object, location, &key).await.map(drop)
    }

    /// Reads the spec that an observer shows. One that is too large or too deep for a status is left out, and so is a
    /// bare null, which the API server would drop.
    pub(super) async fn read_spec_value(&mut self, location: &KeyLocation) -> Result<(), Problem> {
        let entry = self.bucket(location)?.bucket.read_entry(&location.key.spec()).await;
        let bytes = entry.map_err(|error| nats_problem(&error))?.and_then(|entry| entry.value).unwrap_or_default();
        let value = parse_json(&bytes).ok();
        let digest = value.as_ref().map(Digest::of);
        let shown =
            value.filter(|value| bytes.len() <= MAX_STATUS_BYTES && depth(value) <= MAX_DEPTH && !value.is_null());
        self.attempt.spec_value = Some((digest, shown.map(JsonText::as_stored)));
        Ok(())
    }

    /// Finds out, once for each reconcile, whether a typed object is being deleted because its CRD is. That is asked of
    /// the API server itself, as the watch of CRDs may trail that of the objects.
    pub(super) async fn check_resource(&mut self, id: &RecordId) -> Result<(), Problem> {
        let typed = watch::resource_of(self.operator, id).filter(|resource| resource.typed.is_some());
        let Some(resource) = typed.filter(|_| !std::mem::replace(&mut self.resource_checked, true)) else {
            return Ok(());
        };
        let crds = Api::<PartialObjectMeta<CustomResourceDefinition>>::all(self.operator.context.client.clone());
        let crd = status::read(&crds, &format!("{}.{TYPED_GROUP}", resource.api_resource.plural)).await?;
        self.attempt.resource_is_deleting = crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some());
        Ok(())
    }

    /// The bucket that the index shows at this location.
    fn bucket(&self, KeyLocation { space, mode, .. }: &KeyLocation) -> Result<Arc<OpenBucket>, Problem> {
        let is_shown = |open: &Arc<OpenBucket>| {
            self.operator.read(|index| index.view(space, *mode).is_some_and(|view| *view.id() == open.id))
        };
        let open = self.operator.connections.bucket(space, *mode).filter(is_shown);
        open.ok_or_else(|| Problem::new(Reason::NatsUnavailable, "the bucket was just lost"))
    }

    async fn read_from_leader(
        &self,
        reader: &RecordObject,
        location: &KeyLocation,
        key: &str,
    ) -> Result<Option<KeyEntry>, Problem> {
        let open = self.bucket(location)?;
        let known = self.operator.read(|index| Some(index.view(&location.space, location.mode)?.revision(key)));
        let signer = self.operator.read(|index| index.session(&location.space)?.signer().cloned());
        let entry = open.bucket.read_entry(key).await.map_err(|error| nats_problem(&error))?;
        let entry = entry.map(|entry| KeyEntry::verified(&entry, open.bucket.name(), signer.as_deref()));
        self.operator.update(|index| index.key_read(&reader.id, (location, &open.id), key, known, entry.clone()));
        Ok(entry)
    }

    /// Brings one Record up to date past the watch. Only the watch may add or remove one, so that has to be waited for.
    async fn refresh(&self, id: &RecordId) -> Result<(), Problem> {
        let operator = self.operator;
        let Some(resource) = watch::resource_of(operator, id) else { return Ok(()) };
        let known = || {
            operator.read(|index| {
                let version = index.record(id).and_then(|it| it.resource_version().parse::<u64>().ok());
                index.uid_of(id).map(|uid| (uid.to_string(), version))
            })
        };
        let before = known();
        let fresh = status::read(&watch::api(operator, &resource, id), id.name()).await?;
        let uid = fresh.as_ref().and_then(|fresh| fresh.metadata.uid.clone());
        if let Some(fresh) = fresh {
            // An object that is older than what was known before the request means that etcd has been restored.
            let version = fresh.metadata.resource_version.as_ref().and_then(|version| version.parse().ok());
            let restored =
                before.is_some_and(|(known_uid, known_version)| Some(known_uid) == uid && version < known_version);
            watch::ingest(operator, &resource, fresh, if restored { Source::List } else { Source::Response });
        }
        if known().map(|(uid, _)| uid) == uid {
            return Ok(());
        }
        Err(Problem::new(Reason::Progressing, format!("the watch has yet to report the latest state of {id}")))
    }
}
