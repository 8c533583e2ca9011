//! The watch as a record of the kind `dev.splitkey.drift`: its spec is the watch, and its status the result.

use async_nats::HeaderMap;
use kube::Api;
use serde_json::{Value, json};

use super::outcome::Outcome;
use crate::api::v1alpha1::{DriftWatch, ProviderMode, Space};
use crate::api::{ObjectName, Problem, Reason};
use crate::contract::{Kind, OBSERVED_SPEC_REVISION, RecordKey, Revision, parse_json};
use crate::runtime::{Context, Identity, Login, nats_problem, status};
use crate::store::{self, Bucket};

const KIND: &str = "dev.splitkey.drift";
/// The version of the two values' format.
const FORMAT: u32 = 1;

/// The record's key. Dots become underscores, which no object's name has, so two names never give one key.
pub(super) fn key(watch: &ObjectName) -> Result<RecordKey, store::Error> {
    Ok(Kind::split(KIND, &["namespace", "name"])?.key(&[&watch.namespace, &watch.name.replace('.', "_")])?)
}

/// Writes the spec and the status if they differ from what the bucket holds, and returns the record's key.
pub(super) async fn publish(
    context: &Context,
    watch: &DriftWatch,
    space: &str,
    outcome: &Outcome,
) -> Result<String, Problem> {
    let record = RecordKeys::open(context, &ObjectName::of(&watch.metadata), space).await?;
    let mut spec = watch.spec.clone();
    // Declared properties are not masked, and a bucket is no place for secrets.
    spec.resources.iter_mut().for_each(|resource| resource.properties.clear());
    spec.aws.external_id = None;
    let mut spec = json!(spec);
    spec["format"] = FORMAT.into();
    let revision = record.spec.put(&[spec]).await.map_err(|error| nats_problem(&error))?;

    let ((holds, reason, message), result) = (outcome.drifted(), outcome.result());
    let forms = [json!(result), json!(result.as_released())].map(|mut result| {
        result["format"] = FORMAT.into();
        result["drifted"] = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" }).into();
        result["reason"] = reason.into();
        result["message"] = message.as_str().into();
        result[OBSERVED_SPEC_REVISION] = revision.get().into();
        result
    });
    record.status.put(&forms).await.map_err(|error| nats_problem(&error))?;
    Ok(record.key.to_string())
}

pub(super) async fn unpublish(context: &Context, watch: &ObjectName, space: &str) -> Result<(), Problem> {
    let record = RecordKeys::open(context, watch, space).await?;
    for kv_key in [record.status, record.spec] {
        match kv_key.delete().await {
            Err(error) if error.kind() != store::ErrorKind::NoSuchBucket => return Err(nats_problem(&error)),
            _ => {}
        }
    }
    Ok(())
}

struct RecordKeys {
    key: RecordKey,
    spec: KvKey,
    status: KvKey,
}

impl RecordKeys {
    /// Opens a new connection each time. Results are minutes apart, and this way a rotated Secret needs no watch.
    async fn open(context: &Context, watch: &ObjectName, name: &str) -> Result<Self, Problem> {
        let spaces = Api::<Space>::namespaced(context.client.clone(), &watch.namespace);
        let missing =
            || Problem::new(Reason::SpaceNotFound, format!("the Space {name} does not exist in this namespace"));
        let space = status::read(&spaces, name).await?.ok_or_else(missing)?;
        if space.spec.suspend {
            return Err(Problem::new(Reason::SpaceSuspended, format!("the Space {name} is suspended")));
        }
        if !context.leadership.is_held() {
            return Err(Problem::new(Reason::LeaseLost, "this observer no longer holds the Lease"));
        }
        let (bucket, login) = (space.bucket_name(ProviderMode::Live)?, Login::read(&context.client, &space).await?);
        let main = login.connect(Identity::Main).await?;
        let status = if login.has_status_identity() { login.connect(Identity::Status).await? } else { main.clone() };
        let key = key(watch).map_err(|error| nats_problem(&error))?;
        let reader = Bucket::new(main, bucket.clone());
        Ok(Self {
            status: KvKey {
                reader: reader.clone(),
                writer: Bucket::new(status, bucket),
                key: key.status().unwrap_or_default(),
            },
            spec: KvKey { writer: reader.clone(), reader, key: key.spec() },
            key,
        })
    }
}

/// One key. The identity that writes statuses need not be able to read.
struct KvKey {
    reader: Bucket,
    writer: Bucket,
    key: String,
}

impl KvKey {
    /// Writes the first of `forms`, unless the key holds any of them.
    async fn put(&self, forms: &[Value]) -> Result<Revision, store::Error> {
        let entry = self.reader.read_entry(&self.key).await?;
        let revision = entry.as_ref().map_or(Revision::NONE, |entry| entry.revision);
        let stored = entry.and_then(|entry| parse_json(&entry.value?).ok());
        if stored.is_some_and(|stored| forms.contains(&stored)) {
            return Ok(revision);
        }
        self.writer.write_entry(&self.key, revision, HeaderMap::new(), forms[0].to_string().into()).await
    }

    async fn delete(&self) -> Result<(), store::Error> {
        match self.reader.read_entry(&self.key).await?.filter(|entry| entry.value.is_some()) {
            Some(entry) => self.writer.delete_entry(&self.key, entry.revision, HeaderMap::new()).await.map(drop),
            None => Ok(()),
        }
    }
}
