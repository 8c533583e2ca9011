//! What a copy's metadata says, apart from the part that replicates.

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use crate::replication::member::Intent;
use crate::replication::object::ManagedFields;
use crate::replication::protocol::HelmRelease;
use crate::replication::protocol::metadata::{DELETE_EVERYWHERE, REPLICATE};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub(super) fn intent(metadata: &ObjectMeta, group: &str) -> Intent {
    match annotation(metadata, DELETE_EVERYWHERE) {
        _ if metadata.deletion_timestamp.is_some() => Intent::Terminating,
        Some(named) if named == group => Intent::DeleteEverywhere,
        _ => Intent::Keep,
    }
}

pub(super) fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(super) fn helm_release(metadata: &ObjectMeta) -> Option<HelmRelease> {
    let (namespace, name) = annotation(metadata, RELEASE_NAMESPACE).zip(annotation(metadata, RELEASE_NAME))?;
    // Helm's own limits, which keep a lineage small.
    (namespace.len() <= 63 && name.len() <= 53).then(|| HelmRelease { namespace: namespace.into(), name: name.into() })
}

/// What `helm install` requires of an object that exists.
pub(super) fn helm_marks(HelmRelease { namespace, name }: &HelmRelease) -> Value {
    json!({"labels": {MANAGED_BY: "Helm"}, "annotations": {RELEASE_NAME: name, RELEASE_NAMESPACE: namespace}})
}

/// Whether the group's label was set after `delete-everywhere`, as far as the times of their managers tell.
pub(super) fn was_labelled_after_deletion(managers: &[ManagedFields]) -> bool {
    let set_at = |map, key| managers.iter().filter(|it| it.owns(map, key)).filter_map(|it| it.time).min();
    set_at("labels", REPLICATE)
        .zip(set_at("annotations", DELETE_EVERYWHERE))
        .is_some_and(|(label, asked)| label > asked)
}

/// `managedFields` that give Helm the fields that splitkey has just created. Helm 4 applies on the server, and would
/// otherwise refuse to change a value.
pub(super) fn managed_by_helm(managers: &[ManagedFields]) -> Value {
    let entry = |manager: &ManagedFields| json!({"manager": "helm", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": manager.fields});
    json!({"managedFields": managers.iter().map(entry).take(1).collect::<Vec<_>>()})
}
