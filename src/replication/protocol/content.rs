//! The part of a ConfigMap or Secret that replicates.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The label that offers an object to the group it names.
pub(crate) const REPLICATE: &str = "splitkey.dev/replicate";
/// The annotation, or label, that names the only member that may change an object.
pub(crate) const SOURCE: &str = "splitkey.dev/source";
/// The annotation that proposes an object's deletion to the group it names.
pub(crate) const DELETE_EVERYWHERE: &str = "splitkey.dev/delete-everywhere";
/// The annotation in which a member records which version a copy holds.
pub(crate) const STAMP: &str = "splitkey.dev/replicated";
/// The annotation that says why the last change made to a copy was refused.
pub(crate) const REFUSED: &str = "splitkey.dev/refused";

/// Domains, with their subdomains, under which tools record that an object in one cluster is theirs. Elsewhere such a
/// mark would have the tool prune the copy, or adopt it.
const TRACKING_DOMAINS: &[&str] = &[
    "applyset.kubernetes.io",
    "argocd.argoproj.io",
    "config.k8s.io",
    "config.kubernetes.io",
    "configmanagement.gke.io",
    "configsync.gke.io",
    "controller.cert-manager.io",
    "helm.sh",
    "kapp.k14s.io",
    "kubectl.kubernetes.io",
    "objectset.rio.cattle.io",
    "reconcile.external-secrets.io",
    "reflector.v1.k8s.emberstack.com",
    "replicator.v1.mittwald.de",
    "splitkey.dev",
    "toolkit.fluxcd.io",
    "velero.io",
];

/// Single marks of the same sort. Argo CD's label tracking prunes by `app.kubernetes.io/instance`.
const TRACKING_KEYS: &[&str] =
    &["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "cert-manager.io/certificate-name"];

fn replicates(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let within = |parent| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    key == SOURCE || !(TRACKING_KEYS.contains(&key) || TRACKING_DOMAINS.iter().any(within))
}

type Map = BTreeMap<String, String>;

/// What every copy of an object has in common.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Content {
    /// A Secret's type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(crate) secret_type: Option<String>,
    pub(crate) immutable: bool,
    pub(crate) labels: Map,
    pub(crate) annotations: Map,
    /// As the Kubernetes API spells it: text for a ConfigMap and base64 for a Secret.
    pub(crate) data: Map,
    /// A ConfigMap's binary data, in base64.
    pub(crate) binary_data: Map,
}

impl Content {
    /// Drops the labels and annotations that belong to one cluster.
    pub(crate) fn without_local_metadata(mut self) -> Self {
        self.labels.retain(|key, _| replicates(key));
        self.annotations.retain(|key, _| replicates(key));
        self
    }

    /// The member that alone may change the object, as the user wrote it.
    pub(crate) fn source(&self) -> Option<&str> {
        self.annotations.get(SOURCE).or_else(|| self.labels.get(SOURCE)).map(String::as_str)
    }

    /// Equal contents give equal bytes.
    pub(crate) fn encode(&self) -> Vec<u8> {
        super::encoding::to_json(self)
    }

    /// The parser's error is dropped because it would quote the content.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().map(Self::without_local_metadata)
    }
}

/// Shows keys only, so that no value can reach a log.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.data.keys().chain(self.binary_data.keys())).finish()
    }
}
