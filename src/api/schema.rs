//! Pieces of OpenAPI schema that several resources share.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::json;

pub(crate) const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
pub(crate) const DNS_LABEL: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub(crate) const DOTTED_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
/// An RFC 6901 pointer below the root.
pub(crate) const JSON_POINTER: &str = r"^(/([^/~]|~[01])*)+$";
/// What both Go and `humantime` read as the same duration.
pub(crate) const DURATION: &str = r"^([0-9]{1,6}(ms|s|m|h)){1,4}$";
pub(super) const AWS_REGION: &str = r"^[a-z]+(-[a-z]+)+-[0-9]+$";
pub(super) const AWS_ROLE: &str = r"^arn:[-a-z]+:iam::[0-9]{12}:role/[!-~]+$";

pub(crate) fn any_json(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
}

pub(crate) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

/// What the derived schema cannot say.
pub(crate) fn finish(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    for root in crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        drop_nulls(root);
        // With no status at all, kstatus would call an object healthy before any controller had seen it.
        if let Some(status) = root.properties.as_mut().and_then(|properties| properties.get_mut("status")) {
            status.default = Some(JSON(json!({ "observedGeneration": -1 })));
            // It has one writer. Tracking an owner for each field would cost the API server on every write.
            status.x_kubernetes_map_type = Some("atomic".to_owned());
        }
    }
    crd
}

/// A field left empty in YAML is null. Where that is not allowed the API server drops it, and CEL sees it as unset.
fn drop_nulls(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    schema.enum_.iter_mut().for_each(|values| values.retain(|value| !value.0.is_null()));
    schema.properties.iter_mut().flat_map(|properties| properties.values_mut()).for_each(drop_nulls);
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        drop_nulls(items);
    }
}
