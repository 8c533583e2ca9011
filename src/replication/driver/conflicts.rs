//! The objects that keep the losing side of each conflict, in the cluster that wrote it.

use std::cmp::Reverse;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, ListParams, ObjectMeta};
use kube::{Api, Client};
use serde_json::json;
use tracing::warn;

use super::marks::annotation;
use crate::replication::member::KEEP_CONFLICTS_FOR;
use crate::replication::object::{self, Object, describe, is_taken};
use crate::replication::protocol::metadata::CONFLICT_IN;
use crate::replication::protocol::{Content, Kind, Path};
use crate::runtime::status::bounded;

const CONFLICT_OF: &str = "splitkey.dev/conflict-of";
/// The losing type, labels and annotations, as JSON. In their own places they could have another tool use the object.
const METADATA: &str = "splitkey.dev/conflict-metadata";
const EXPIRES_AT: &str = "splitkey.dev/expires-at";
/// Of each kind. Two controllers that fight over an object would otherwise fill the namespace.
const MAX_KEPT: usize = 1_000;
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);

pub(super) async fn keep(kept_in: &Object<'_>, group: &str, of: &Path, losing: &Content) -> kube::Result<()> {
    let Content { secret_type, labels, annotations, .. } = losing;
    let content = Content {
        secret_type: secret_type.as_ref().map(|_| "Opaque".to_owned()),
        data: losing.data.clone(),
        binary_data: losing.binary_data.clone(),
        ..Content::default()
    };
    let metadata = json!({"type": secret_type, "labels": labels, "annotations": annotations}).to_string();
    let expires_at = format!("{:.0}", Timestamp::now() + KEEP_CONFLICTS_FOR);
    let annotations = json!({CONFLICT_OF: of.name(), METADATA: metadata, EXPIRES_AT: expires_at});
    match kept_in.create(&content, &json!({"labels": {CONFLICT_IN: group}, "annotations": annotations})).await {
        Err(error) if !is_taken(&error) => Err(error),
        _ => Ok(()),
    }
}

/// Deletes those that have expired, until dropped.
pub(super) async fn keep_sweeping(client: Client, namespace: String, group: String) {
    loop {
        for kind in Kind::ALL {
            if let Err(error) = sweep(&client, &namespace, &group, kind).await {
                warn!(%namespace, %group, error = describe(&error), "expired conflicts were not deleted");
            }
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

async fn sweep(client: &Client, namespace: &str, group: &str, kind: Kind) -> kube::Result<()> {
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &object::resource(kind));
    let listed = bounded(api.list_metadata(&ListParams::default().labels(&format!("{CONFLICT_IN}={group}")))).await?;
    for metadata in expired(listed.iter().map(|object| &object.metadata), Timestamp::now()) {
        if let Ok(path) = Path::new(kind, metadata.name.as_deref().unwrap_or_default()) {
            Object::new(client, namespace, &path).delete(metadata.into()).await?;
        }
    }
    Ok(())
}

/// One whose expiry a user has removed stays.
fn expired<'a>(kept: impl Iterator<Item = &'a ObjectMeta>, now: Timestamp) -> impl Iterator<Item = &'a ObjectMeta> {
    let expiry = |metadata| annotation(metadata, EXPIRES_AT)?.parse::<Timestamp>().ok();
    let mut by_expiry: Vec<_> = kept.filter_map(|metadata| Some((expiry(metadata)?, metadata))).collect();
    by_expiry.sort_by_key(|(at, _)| Reverse(*at));
    by_expiry
        .into_iter()
        .enumerate()
        .filter(move |(rank, (at, _))| *rank >= MAX_KEPT || *at <= now)
        .map(|(_, (_, it))| it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_oldest_expire_early() {
        let at = |second| Timestamp::from_second(i64::try_from(second).unwrap()).unwrap();
        let kept = |second: usize| ObjectMeta {
            name: Some(second.to_string()),
            annotations: Some([(EXPIRES_AT.to_owned(), at(second).to_string())].into()),
            ..ObjectMeta::default()
        };
        let all: Vec<_> = (10..12 + MAX_KEPT).map(kept).chain([ObjectMeta::default()]).collect();
        let names = |now| expired(all.iter(), at(now)).filter_map(|it| it.name.as_deref()).collect::<Vec<_>>();
        assert_eq!((names(0), names(12)), (vec!["11", "10"], vec!["12", "11", "10"]));
    }
}
