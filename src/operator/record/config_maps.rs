//! The ConfigMaps that Records read. The operator watches only the names and versions of all, and fetches and parses
//! each one that is used once per change, however many Records share it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::api::v1alpha1::ConfigMapKeyRef;
use crate::api::{ObjectName, Problem};
use crate::document::parse_document;
use crate::record::value::missing_source;
use crate::runtime::status;

pub(in crate::operator) struct ConfigMaps {
    client: Client,
    /// A change removes the cell, so a read that was under way fills one that nobody will look at again.
    cells: Mutex<HashMap<ObjectName, Arc<OnceCell<Contents>>>>,
}

/// `None` for a ConfigMap that does not exist.
#[derive(Clone, Default)]
pub(super) struct Contents(Option<Arc<HashMap<String, Text>>>);

struct Text {
    text: String,
    parsed: OnceLock<Result<Arc<Value>, Problem>>,
}

impl ConfigMaps {
    pub(in crate::operator) fn new(client: Client) -> Self {
        Self { client, cells: Mutex::default() }
    }

    pub(super) fn forget(&self, name: &ObjectName) {
        self.cells.lock().remove(name);
    }

    pub(super) async fn get(&self, name: &ObjectName) -> Result<Contents, Problem> {
        let cell = self.cells.lock().entry(name.clone()).or_default().clone();
        let fetch = || async {
            let api = Api::<ConfigMap>::namespaced(self.client.clone(), &name.namespace);
            let texts = status::read(&api, &name.name).await?.map(|found| {
                let data = found.data.into_iter().flatten();
                Arc::new(data.map(|(key, text)| (key, Text { text, parsed: OnceLock::new() })).collect())
            });
            Ok(Contents(texts))
        };
        cell.get_or_try_init(fetch).await.cloned()
    }
}

impl Contents {
    fn entry(&self, key: &ConfigMapKeyRef) -> Result<&Text, Problem> {
        self.0.as_ref().and_then(|texts| texts.get(&key.key)).ok_or_else(|| missing_source(key, self.0.is_some()))
    }

    pub(super) fn text(&self, key: &ConfigMapKeyRef) -> Result<String, Problem> {
        self.entry(key).map(|entry| entry.text.clone())
    }

    pub(super) fn document(&self, key: &ConfigMapKeyRef) -> Result<Arc<Value>, Problem> {
        let entry = self.entry(key)?;
        entry.parsed.get_or_init(|| parse_document(key, &entry.text).map(Arc::new)).clone()
    }
}
