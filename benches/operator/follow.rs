//! A list and a watch of Records that decode only the fields that their caller needs.

use std::ops::ControlFlow;
use std::pin::pin;

use futures::TryStreamExt;
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::stack::records;

#[derive(Clone, Deserialize)]
pub(crate) struct Record<Spec, Status> {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) resource_version: String,
    pub(crate) generation: i64,
    pub(crate) finalizers: Vec<String>,
}

#[derive(Deserialize)]
struct List<T> {
    metadata: Metadata,
    items: Vec<T>,
}

/// Shows `take` each version of each Record that matches the field selector, until it has seen enough.
pub(crate) async fn follow<Spec: Clone + DeserializeOwned, Status: Clone + DeserializeOwned>(
    client: &Client,
    selector: &str,
    mut take: impl FnMut(Record<Spec, Status>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    'list: loop {
        let request = records().list(&ListParams::default().fields(selector)).unwrap();
        let List { metadata: Metadata { mut resource_version, .. }, items } = client.request(request).await.unwrap();
        items.into_iter().try_for_each(&mut take)?;
        // A busy API server ends a watch that falls behind.
        loop {
            let request = records().watch(&WatchParams::default().fields(selector), &resource_version).unwrap();
            let mut events = pin!(client.request_events::<Record<Spec, Status>>(request).await.unwrap());
            while let Some(event) = events.try_next().await.unwrap() {
                match event {
                    WatchEvent::Added(record) | WatchEvent::Modified(record) => {
                        resource_version.clone_from(&record.metadata.resource_version);
                        take(record)?;
                    }
                    WatchEvent::Error(_) => continue 'list,
                    WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => {}
                }
            }
        }
    }
}
