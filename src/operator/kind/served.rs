//! Reads a typed CRD as the API server holds it.

use kube::ResourceExt;
use kube::api::{ApiResource, GroupVersionKind};
use serde::Deserialize;
use serde_json::Value;

use crate::api::v1alpha1::TypedResource;
use crate::api::{Decoded, Fields, TYPED_GROUP, VERSION};
use crate::record::crd::{DIGEST, MADE_FOR, SELECTOR};

/// The RecordKind that splitkey made this CRD for, if it made it.
pub(crate) fn made_for(crd: &Decoded) -> Option<&str> {
    crd.annotations().get(MADE_FOR).map(String::as_str)
}

/// Without its label a CRD is not followed, and its objects could never lose their finalizers.
pub(crate) fn is_current(crd: &Decoded, wanted: &Value) -> bool {
    crd.labels().iter().any(|(label, value)| SELECTOR.split_once('=') == Some((label, value)))
        && crd.annotations().get(DIGEST).map(String::as_str) == wanted["metadata"]["annotations"][DIGEST].as_str()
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
pub(crate) fn condition(crd: &Decoded, type_: &str) -> Option<(bool, String)> {
    let status: Status = crd.status().and_then(Fields::parse).unwrap_or_default();
    let found = status.conditions?.into_iter().find(|condition| condition.r#type == type_)?;
    Some((found.status == "True", found.message))
}

/// The resource that one of splitkey's CRDs serves, once it does, and the RecordKind that it stands for.
pub(crate) fn served(crd: &Decoded) -> Option<(ApiResource, String)> {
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
