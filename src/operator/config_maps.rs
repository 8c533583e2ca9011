//! The ConfigMaps that Records read. The operator watches only the names and versions of all ConfigMaps. It fetches one
//! that a Record reads once for each change, and keeps it for as long as some Record reads it.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::api::{ObjectName, Problem};
use crate::record::ConfigMapData;
use crate::runtime::status;

/// `None` for a ConfigMap that does not exist.
type Fetched = Option<Arc<ConfigMapData>>;

pub(super) struct ConfigMaps {
    client: Client,
    /// A change removes the cell, so a fetch that was under way fills one that nobody will look at again.
    cells: Mutex<HashMap<ObjectName, Arc<OnceCell<Fetched>>>>,
}

impl ConfigMaps {
    pub(super) fn new(client: Client) -> Self {
        Self { client, cells: Mutex::default() }
    }

    pub(super) fn forget(&self, name: &ObjectName) {
        self.cells.lock().remove(name);
    }

    pub(super) async fn get(&self, name: &ObjectName) -> Result<Fetched, Problem> {
        let cell = self.cells.lock().entry(name.clone()).or_default().clone();
        let fetch = || async {
            let api = Api::<ConfigMap>::namespaced(self.client.clone(), &name.namespace);
            Ok(status::read(&api, &name.name).await?.map(|found| Arc::new(found.into())))
        };
        cell.get_or_try_init(fetch).await.cloned()
    }
}
