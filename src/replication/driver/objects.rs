//! The group's ConfigMaps and Secrets in this cluster.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ApiResource, DeleteParams, DynamicObject, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::input::Input;
use crate::api::Decoded;
use crate::replication::member::{Edit, Intent, LocalCopy, Mutation, Outcome, Stamp, Stamper, Write};
use crate::replication::protocol::{Content, DELETE_EVERYWHERE, Kind, Path, REFUSED, REPLICATE, STAMP};
use crate::runtime::Isolated;
use crate::runtime::status::bounded;
use crate::runtime::watch::{Change, changes};

const FIELD_MANAGER: &str = "splitkey";

/// Both kinds are handled untyped: they differ only in which fields they use, and base64 can stay as it is.
#[derive(Clone)]
pub(super) struct Objects {
    config_maps: Api<DynamicObject>,
    secrets: Api<DynamicObject>,
    stamper: Arc<Stamper>,
}

impl Objects {
    pub(super) fn new(client: &Client, namespace: &str, stamper: Stamper) -> Self {
        let api = |resource| Api::namespaced_with(client.clone(), namespace, &resource);
        Self {
            config_maps: api(ApiResource::erase::<ConfigMap>(&())),
            secrets: api(ApiResource::erase::<Secret>(&())),
            stamper: Arc::new(stamper),
        }
    }

    /// Reports the labelled objects of `kind`, and then each change, until dropped.
    pub(super) async fn watch(self, kind: Kind, inputs: mpsc::Sender<Input>) {
        let config = watcher::Config::default().labels(&format!("{REPLICATE}={}", self.stamper.group));
        let mut changes = pin!(changes(vec![self.api(kind).clone()], &config));
        while let Some(change) = changes.next().await {
            let input = match change {
                Change::Synced => Ok(Input::Listed(kind)),
                Change::Removed(object) => Path::new(kind, &object.name).map(|path| Input::Observed(path, None)),
                Change::Listed(object) | Change::Applied(object) => Path::new(kind, &object.name_any()).map(|path| {
                    let copy = self.copy(&path, object);
                    Input::Observed(path, Some(Box::new(copy)))
                }),
            };
            if let Ok(input) = input
                && inputs.send(input).await.is_err()
            {
                return;
            }
        }
    }

    pub(super) async fn write(&self, write: &Write) -> Outcome {
        match self.try_write(write).await {
            Ok(outcome) => outcome,
            Err(kube::Error::Api(status)) if status.code == 409 || (status.code == 404 && write.over.is_some()) => {
                Outcome::Stale
            }
            Err(error) => Outcome::Failed(describe(&error)),
        }
    }

    async fn try_write(&self, Write { path, over, edit, name_was_taken }: &Write) -> kube::Result<Outcome> {
        if *name_was_taken && over.is_none() && self.is_foreign(path).await? {
            return Ok(Outcome::NotOwned);
        }
        match (edit, over) {
            (Edit::Put { content, stamp, refused }, _) => {
                let own_annotations = self.own_annotations(path, Some(stamp.clone()), refused.as_deref());
                let Some(stored) = self.put(path, over.as_ref(), content, own_annotations).await? else {
                    return Ok(Outcome::NotOwned);
                };
                return self.accept_mutation(path, stored, stamp).await;
            }
            (Edit::Annotate { stamp, refused }, Some(copy)) => {
                let stored =
                    self.annotate(path, copy, self.own_annotations(path, stamp.clone(), refused.as_deref())).await?;
                if let Some(stamp) = stamp {
                    return self.accept_mutation(path, stored, stamp).await;
                }
            }
            (Edit::Delete, Some(copy)) => self.delete(path, copy).await?,
            (Edit::Annotate { .. } | Edit::Delete, None) => return Ok(Outcome::Stale),
        }
        Ok(Outcome::Done)
    }

    /// `None` if an object that is not the group's has the name.
    async fn put(
        &self,
        path: &Path,
        over: Option<&LocalCopy>,
        content: &Content,
        own_annotations: Value,
    ) -> kube::Result<Option<DynamicObject>> {
        let Some(copy) = over else {
            return self.create(path, &self.new_object(path, content, &own_annotations)?).await;
        };
        if !needs_replacing(&copy.content, content) {
            let mut body = merge_patch(&copy.content, content);
            body["metadata"]["annotations"][DELETE_EVERYWHERE] = Value::Null;
            for (key, value) in own_annotations.as_object().into_iter().flatten() {
                body["metadata"]["annotations"][key] = value.clone();
            }
            return self.patch(path, copy, body).await.map(Some);
        }
        // Try the create as a dry run before deleting. The API server checks the name last, so `AlreadyExists` means
        // that all else passed.
        let replacement = self.new_object(path, content, &own_annotations)?;
        let dry_run = PostParams { dry_run: true, field_manager: None };
        match bounded(self.api(path.kind()).create(&dry_run, &replacement)).await {
            Err(error) if !is_taken(&error) => return Err(error),
            _ => self.delete(path, copy).await?,
        }
        self.create(path, &replacement).await
    }

    async fn create(&self, path: &Path, object: &DynamicObject) -> kube::Result<Option<DynamicObject>> {
        let params = PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.to_owned()) };
        match bounded(self.api(path.kind()).create(&params, object)).await {
            Err(error) if is_taken(&error) && self.is_foreign(path).await? => Ok(None),
            created => created.map(Some),
        }
    }

    async fn is_foreign(&self, path: &Path) -> kube::Result<bool> {
        // Only the metadata: the holder may be a Secret that is not the group's.
        let requests = Request::new(self.api(path.kind()).resource_url());
        let request = requests.get_metadata(path.name(), &GetParams::default()).map_err(kube::Error::BuildRequest)?;
        let holder = match bounded(self.api(path.kind()).clone().into_client().request::<Decoded>(request)).await {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(false),
            found => found?,
        };
        Ok(holder.labels().get(REPLICATE) != Some(&self.stamper.group))
    }

    /// Corrects the stamp if admission changed the copy. If that change counted as an edit, two clusters' webhooks
    /// could replicate changes back and forth for ever.
    async fn accept_mutation(&self, path: &Path, written: DynamicObject, stamp: &Stamp) -> kube::Result<Outcome> {
        let copy = self.copy(path, written);
        match stamp {
            Stamp::Synced { provenance, fingerprint } if *fingerprint != copy.fingerprint => {
                let stamp = Stamp::Synced { provenance: provenance.clone(), fingerprint: copy.fingerprint };
                let stored = self
                    .annotate(path, &copy, self.own_annotations(path, Some(stamp), copy.refused.as_deref()))
                    .await?;
                let mutation =
                    Mutation { version: provenance.version, fingerprint: self.copy(path, stored).fingerprint };
                Ok(if mutation.fingerprint == copy.fingerprint { Outcome::Done } else { Outcome::Mutated(mutation) })
            }
            _ => Ok(Outcome::Done),
        }
    }

    async fn annotate(&self, path: &Path, copy: &LocalCopy, own_annotations: Value) -> kube::Result<DynamicObject> {
        self.patch(path, copy, json!({ "metadata": { "annotations": own_annotations } })).await
    }

    async fn patch(&self, path: &Path, copy: &LocalCopy, mut body: Value) -> kube::Result<DynamicObject> {
        body["metadata"]["resourceVersion"] = json!(copy.resource_version);
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        let api = Isolated::api(self.api(path.kind()));
        bounded(api.patch(path.name(), &params, &Patch::Merge(body))).await?.into_answer()
    }

    async fn delete(&self, path: &Path, copy: &LocalCopy) -> kube::Result<()> {
        let seen = Preconditions { uid: Some(copy.uid.clone()), resource_version: Some(copy.resource_version.clone()) };
        let api = Isolated::api(self.api(path.kind()));
        bounded(api.delete(path.name(), &DeleteParams::default().preconditions(seen))).await.map(drop)
    }

    /// splitkey's own annotations, as a merge patch.
    fn own_annotations(&self, path: &Path, stamp: Option<Stamp>, refused: Option<&str>) -> Value {
        let mut own_annotations = json!({ REFUSED: refused });
        if let Some(stamp) = stamp {
            own_annotations[STAMP] = json!(self.stamper.encode(path, stamp));
        }
        own_annotations
    }

    fn new_object(&self, path: &Path, content: &Content, own_annotations: &Value) -> kube::Result<DynamicObject> {
        let mut object = json!({
            "apiVersion": "v1",
            "kind": format!("{:?}", path.kind()),
            "metadata": { "name": path.name(), "labels": { REPLICATE: self.stamper.group } },
        });
        json_patch::merge(&mut object, &merge_patch(&Content::default(), content));
        json_patch::merge(&mut object["metadata"]["annotations"], own_annotations);
        serde_json::from_value(object).map_err(kube::Error::SerdeError)
    }

    fn copy(&self, path: &Path, DynamicObject { metadata, data: mut body, .. }: DynamicObject) -> LocalCopy {
        let annotations = metadata.annotations.unwrap_or_default();
        let intent = match annotations.get(DELETE_EVERYWHERE) {
            _ if metadata.deletion_timestamp.is_some() => Intent::Terminating,
            Some(group) if *group == self.stamper.group => Intent::DeleteEverywhere,
            _ => Intent::Keep,
        };
        let stamp = annotations.get(STAMP).and_then(|text| self.stamper.decode(path, text));
        let refused = annotations.get(REFUSED).cloned();
        let mut take = |field: &str| body.get_mut(field).map(Value::take).unwrap_or_default();
        let content = Content {
            secret_type: take("type").as_str().map(str::to_owned),
            immutable: take("immutable") == true,
            labels: metadata.labels.unwrap_or_default(),
            annotations,
            data: serde_json::from_value(take("data")).unwrap_or_default(),
            binary_data: serde_json::from_value(take("binaryData")).unwrap_or_default(),
        };
        let content = content.without_local_metadata();
        LocalCopy {
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            fingerprint: self.stamper.fingerprint(path, &content),
            content: Arc::new(content),
            stamp,
            refused,
            intent,
        }
    }

    fn api(&self, kind: Kind) -> &Api<DynamicObject> {
        match kind {
            Kind::ConfigMap => &self.config_maps,
            Kind::Secret => &self.secrets,
        }
    }
}

/// Whether the API server would refuse to make the change in place.
fn needs_replacing(old: &Content, new: &Content) -> bool {
    let same_data = old.data == new.data && old.binary_data == new.binary_data;
    old.secret_type != new.secret_type || (old.immutable && !(new.immutable && same_data))
}

/// A merge patch of the replicated fields only, so that owners, finalizers and other tools' labels stay.
fn merge_patch(old: &Content, new: &Content) -> Value {
    fn changes(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Value {
        let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key, None));
        let set = new.iter().filter(|(key, value)| old.get(*key) != Some(value)).map(|(key, value)| (key, Some(value)));
        json!(removed.chain(set).collect::<BTreeMap<_, _>>())
    }
    let mut patch = json!({
        "metadata": {
            "labels": changes(&old.labels, &new.labels),
            "annotations": changes(&old.annotations, &new.annotations),
        },
        "immutable": new.immutable.then_some(true),
        "data": changes(&old.data, &new.data),
    });
    match &new.secret_type {
        Some(secret_type) => patch["type"] = json!(secret_type),
        None => patch["binaryData"] = changes(&old.binary_data, &new.binary_data),
    }
    patch
}

fn is_taken(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_already_exists())
}

/// Describes an API error without the server's message, which can quote the values that validation or admission
/// refused.
pub(super) fn describe(error: &kube::Error) -> String {
    let kube::Error::Api(status) = error else { return "the API server did not answer".to_owned() };
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let fields: Vec<_> = causes.map(|cause| cause.field.as_str()).filter(|field| !field.is_empty()).collect();
    let about = if fields.is_empty() { String::new() } else { format!(" for {}", fields.join(", ")) };
    format!("the API server answered {} {}{about}", status.code, status.reason)
}
