//! Typed CRDs as the API server holds them, and the resources whose objects are Records.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::{ApiResource, GroupVersionKind};
use parking_lot::RwLock;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::api::v1alpha1::TypedResource;
use crate::api::{Decoded, Fields, TYPED_GROUP, VERSION};
use crate::lifecycle::Digest;
use crate::record::crd::{DIGEST, MADE_FOR, SELECTOR};

/// The annotation with the `metadata.generation` that a CRD had when splitkey wrote it. Any edit of its spec raises that.
pub(super) const WRITTEN_GENERATION: &str = "splitkey.dev/written-generation";

/// `Record`, or one typed resource.
pub(super) struct RecordResource {
    pub(super) api_resource: ApiResource,
    pub(super) typed: Option<Typed>,
    /// The newest `resourceVersion` that its watch has reported.
    pub(super) watched_to: watch::Sender<u64>,
}

impl RecordResource {
    pub(super) fn new(api_resource: ApiResource, typed: Option<Typed>) -> Self {
        Self { api_resource, typed, watched_to: watch::Sender::default() }
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Typed {
    /// The RecordKind that the resource stands for.
    pub(super) kind: String,
    /// The digest of the CRD's spec, as splitkey wrote it.
    pub(super) crd: Digest,
    /// The resource versions between which the CRD stood as someone had edited it, if that was just put back.
    pub(super) edited: Option<Range<u64>>,
}

/// The resources that are being watched, by Kubernetes kind.
#[derive(Default)]
pub(super) struct Resources(RwLock<HashMap<String, Arc<RecordResource>>>);

impl Resources {
    pub(super) fn get(&self, kind: &str) -> Option<Arc<RecordResource>> {
        self.0.read().get(kind).cloned()
    }

    pub(super) fn insert(&self, resource: Arc<RecordResource>) {
        self.0.write().insert(resource.api_resource.kind.clone(), resource);
    }

    pub(super) fn remove(&self, kind: &str) {
        self.0.write().remove(kind);
    }
}

/// The RecordKind that splitkey made this CRD for, if it made it.
pub(super) fn made_for(crd: &Decoded) -> Option<&str> {
    crd.annotations().get(MADE_FOR).map(String::as_str)
}

/// The digest of the spec that splitkey last wrote.
pub(super) fn written_digest(crd: &Decoded) -> Option<Digest> {
    crd.annotations().get(DIGEST)?.parse().ok()
}

/// Whether the CRD's spec is still as splitkey wrote it.
pub(super) fn is_unedited(crd: &Decoded) -> bool {
    if let Some(written) = crd.annotations().get(WRITTEN_GENERATION) {
        return written.parse().ok() == crd.metadata.generation;
    }
    // Release 0.1 wrote only the digest, which does not cover the defaults that the API server adds.
    let Ok(mut spec) = crd.spec().and_then(Fields::parse::<Value>) else { return false };
    json_patch::merge(&mut spec, &json!({"names": {"listKind": null}}));
    if spec["conversion"] == json!({"strategy": "None"}) {
        json_patch::merge(&mut spec, &json!({"conversion": null}));
    }
    crd.metadata.generation == Some(1) || written_digest(crd) == Some(Digest::of(&spec))
}

/// Whether the CRD is `wanted`. Without its label it is not watched, and its objects could never lose their finalizers.
pub(super) fn is_current(crd: &Decoded, wanted: &Value) -> bool {
    crd.labels().iter().any(|(label, value)| SELECTOR.split_once('=') == Some((label, value)))
        && has_spec_of(crd, wanted)
}

pub(super) fn has_spec_of(crd: &Decoded, wanted: &Value) -> bool {
    crd.annotations().get(DIGEST).map(String::as_str) == wanted["metadata"]["annotations"][DIGEST].as_str()
        && is_unedited(crd)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
    #[serde(default)]
    message: String,
}

/// Whether the CRD's condition of this type is true, and its message.
pub(super) fn condition(crd: &Decoded, type_: &str) -> Option<(bool, String)> {
    let status: Status = crd.status().and_then(Fields::parse).unwrap_or_default();
    let found = status.conditions?.into_iter().find(|condition| condition.r#type == type_)?;
    Some((found.status == "True", found.message))
}

/// The resource that one of splitkey's CRDs defines, once it is established, and the RecordKind that it stands for.
pub(super) fn established(crd: &Decoded) -> Option<(ApiResource, String)> {
    #[derive(Deserialize)]
    struct Spec {
        group: String,
        names: TypedResource,
    }
    condition(crd, "Established").filter(|(established, _)| *established)?;
    let Spec { group, names } = crd.spec().and_then(Fields::parse).ok()?;
    let resource =
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(&group, VERSION, &names.kind), &names.plural);
    (group == TYPED_GROUP).then_some((resource, made_for(crd)?.to_owned()))
}
