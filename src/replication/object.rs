//! One ConfigMap or Secret at the API server.
//!
//! Both kinds are handled untyped: they differ only in which fields they use, and base64 can stay as it is.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GetParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::Request;
use kube::{Api, Client};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::protocol::{Content, Kind, Path};
use crate::api::Decoded;
use crate::runtime::Isolated;
use crate::runtime::status::bounded;

const FIELD_MANAGER: &str = "splitkey";

pub(super) fn resource(kind: Kind) -> ApiResource {
    match kind {
        Kind::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
        Kind::Secret => ApiResource::erase::<Secret>(&()),
    }
}

/// Splits an object into its metadata, and the part that replicates.
pub(super) fn split(DynamicObject { metadata, data: mut body, .. }: DynamicObject) -> (ObjectMeta, Content) {
    let mut take = |field: &str| body.get_mut(field).map(Value::take).unwrap_or_default();
    let content = Content {
        secret_type: take("type").as_str().map(str::to_owned),
        immutable: take("immutable") == true,
        labels: metadata.labels.clone().unwrap_or_default(),
        annotations: metadata.annotations.clone().unwrap_or_default(),
        data: serde_json::from_value(take("data")).unwrap_or_default(),
        binary_data: serde_json::from_value(take("binaryData")).unwrap_or_default(),
        lineage: None,
    };
    (metadata, content.without_local_metadata())
}

/// An object as it was last seen. A write to it fails if it has changed since.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub(super) uid: &'a str,
    pub(super) resource_version: &'a str,
}

/// An item of `managedFields`.
#[derive(Deserialize)]
pub(super) struct ManagedFields {
    pub(super) time: Option<Timestamp>,
    #[serde(default, rename = "fieldsV1")]
    pub(super) fields: Value,
}

impl ManagedFields {
    /// `map` is `labels` or `annotations`.
    pub(super) fn owns(&self, map: &str, key: &str) -> bool {
        !self.fields["f:metadata"][format!("f:{map}")][format!("f:{key}")].is_null()
    }
}

/// The requests for one name. `marks` is always a merge patch of `metadata`, for what does not replicate.
pub(super) struct Object<'a> {
    api: Api<DynamicObject>,
    path: &'a Path,
}

impl<'a> Object<'a> {
    pub(super) fn new(client: &Client, namespace: &str, path: &'a Path) -> Self {
        Self { api: Api::namespaced_with(client.clone(), namespace, &resource(path.kind())), path }
    }

    pub(super) async fn get(&self) -> kube::Result<DynamicObject> {
        bounded(Isolated::api(&self.api).get(self.path.name())).await?.into_answer()
    }

    /// For an object that may be somebody else's Secret. `None` if there is none.
    pub(super) async fn metadata(&self) -> kube::Result<Option<ObjectMeta>> {
        Ok(self.get_metadata::<Decoded>().await?.map(|object| object.metadata))
    }

    /// Every other read leaves these out, since they need not parse. Those that do not count as none.
    pub(super) async fn managed_fields(&self) -> kube::Result<Vec<ManagedFields>> {
        let mut object = self.get_metadata::<Value>().await?.unwrap_or_default();
        let found = object.pointer_mut("/metadata/managedFields").map(Value::take).unwrap_or_default();
        Ok(serde_json::from_value(found).unwrap_or_default())
    }

    async fn get_metadata<T: DeserializeOwned>(&self) -> kube::Result<Option<T>> {
        let request = Request::new(self.api.resource_url()).get_metadata(self.path.name(), &GetParams::default());
        let client = self.api.clone().into_client();
        match bounded(client.request(request.map_err(kube::Error::BuildRequest)?)).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) async fn create(&self, content: &Content, marks: &Value) -> kube::Result<DynamicObject> {
        self.post(content, marks, false).await
    }

    /// The API server checks the name last, so `AlreadyExists` means that all else passed, and counts as a success.
    pub(super) async fn try_create(&self, content: &Content, marks: &Value) -> kube::Result<()> {
        match self.post(content, marks, true).await {
            Err(error) if !is_taken(&error) => Err(error),
            _ => Ok(()),
        }
    }

    async fn post(&self, content: &Content, marks: &Value, dry_run: bool) -> kube::Result<DynamicObject> {
        let kind = format!("{:?}", self.path.kind());
        let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": self.path.name()}});
        json_patch::merge(&mut object, &merge_patch(&Content::default(), content));
        json_patch::merge(&mut object["metadata"], marks);
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.to_owned()) };
        let request = Request::new(self.api.resource_url()).create(&params, object.to_string().into());
        let client = self.api.clone().into_client();
        bounded(client.request(request.map_err(kube::Error::BuildRequest)?)).await.and_then(Isolated::into_answer)
    }

    /// Changes `old` to `new`, by replacing the object if the API server allows no other way.
    pub(super) async fn update(
        &self,
        seen: Seen<'_>,
        (old, new): (&Content, &Content),
        marks: &Value,
    ) -> kube::Result<DynamicObject> {
        if needs_replacing(old, new) {
            self.try_create(new, marks).await?;
            self.delete(seen).await?;
            return self.create(new, marks).await;
        }
        let mut body = merge_patch(old, new);
        for (field, entries) in marks.as_object().into_iter().flatten() {
            for (key, value) in entries.as_object().into_iter().flatten() {
                body["metadata"][field][key] = value.clone();
            }
        }
        self.patch(seen, body).await
    }

    pub(super) async fn mark(&self, seen: Seen<'_>, marks: Value) -> kube::Result<DynamicObject> {
        self.patch(seen, json!({ "metadata": marks })).await
    }

    async fn patch(&self, seen: Seen<'_>, mut body: Value) -> kube::Result<DynamicObject> {
        body["metadata"]["resourceVersion"] = json!(seen.resource_version);
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        bounded(Isolated::api(&self.api).patch(self.path.name(), &params, &Patch::Merge(body))).await?.into_answer()
    }

    pub(super) async fn delete(&self, Seen { uid, resource_version }: Seen<'_>) -> kube::Result<()> {
        let seen = Preconditions { uid: Some(uid.to_owned()), resource_version: Some(resource_version.to_owned()) };
        let params = DeleteParams::default().preconditions(seen);
        bounded(Isolated::api(&self.api).delete(self.path.name(), &params)).await.map(drop)
    }
}

impl<'a> From<&'a ObjectMeta> for Seen<'a> {
    fn from(metadata: &'a ObjectMeta) -> Self {
        let text = |field: &'a Option<String>| field.as_deref().unwrap_or_default();
        Self { uid: text(&metadata.uid), resource_version: text(&metadata.resource_version) }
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

pub(super) fn is_taken(error: &kube::Error) -> bool {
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

/// Whether a create was refused because its namespace is being deleted.
pub(super) fn is_namespace_terminating(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "NamespaceTerminating")
}
