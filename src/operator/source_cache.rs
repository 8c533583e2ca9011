//! The ConfigMaps or the Secrets that values are made from. The operator watches only the names and versions of all of
//! them. It fetches one that is read once for each change, and keeps it for as long as something reads it.

use std::collections::HashMap;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use crate::api::{ObjectName, Problem};
use crate::runtime::status;

/// `None` for an object that does not exist.
type Fetched<Data> = Option<Arc<Data>>;

/// Keeps each object of the kind `K` as `Data`.
pub(super) struct SourceCache<K, Data> {
    client: Client,
    /// A change removes the cell, so a fetch that was under way fills one that nobody will look at again.
    cells: Mutex<HashMap<ObjectName, Arc<OnceCell<Fetched<Data>>>>>,
    kind: PhantomData<K>,
}

impl<K, Data> SourceCache<K, Data>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Into<Data>,
{
    pub(super) fn new(client: Client) -> Self {
        Self { client, cells: Mutex::default(), kind: PhantomData }
    }

    pub(super) fn forget(&self, name: &ObjectName) {
        self.cells.lock().remove(name);
    }

    pub(super) fn names(&self) -> Vec<ObjectName> {
        self.cells.lock().keys().cloned().collect()
    }

    pub(super) async fn get(&self, name: &ObjectName) -> Result<Fetched<Data>, Problem> {
        let cell = self.cells.lock().entry(name.clone()).or_default().clone();
        let fetch = || async {
            let api = Api::<K>::namespaced(self.client.clone(), &name.namespace);
            Ok(status::read(&api, &name.name).await?.map(|found| Arc::new(found.into())))
        };
        cell.get_or_try_init(fetch).await.cloned()
    }
}
