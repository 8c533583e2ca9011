//! The Secret in which a watch's baseline is kept.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Api, Client, Resource, ResourceExt};

use crate::api::v1alpha1::DriftWatch;
use crate::api::{Problem, Reason};
use crate::drift::baseline::{Baseline, BaselineError};
use crate::runtime::status;

const KEY: &str = "baseline.json";
/// A Secret holds 1 MiB.
const MAX_BYTES: usize = 1_000_000;

pub(super) struct BaselineSecret {
    secrets: Api<Secret>,
    /// As it was read, so that saving is pinned to that version; or as it will be created.
    secret: Secret,
    stored: Option<Baseline>,
}

impl BaselineSecret {
    pub(super) async fn open(client: &Client, watch: &DriftWatch, scope: &str) -> Result<Self, Problem> {
        let secrets = Api::<Secret>::namespaced(client.clone(), &watch.namespace().unwrap_or_default());
        let named = watch.spec.baseline_ref.as_ref().map(|secret| secret.name.clone());
        let owners = watch.owner_ref(&()).filter(|_| named.is_none()).map(|owner| vec![owner]);
        let name = named.unwrap_or_else(|| format!("{}-drift-baseline", watch.name_any()));
        let unusable = |why: &dyn std::fmt::Display| {
            let remedy = "name another in baselineRef, or delete it to start afresh";
            Problem::new(
                Reason::BaselineUnusable,
                format!("the Secret {name} cannot keep the baseline: {why}; {remedy}"),
            )
        };

        let mut secret = status::read(&secrets, &name).await?.unwrap_or_else(|| Secret {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                owner_references: owners.clone(),
                ..ObjectMeta::default()
            },
            type_: Some("splitkey.dev/drift-baseline".to_owned()),
            ..Secret::default()
        });
        let data = secret.data.get_or_insert_default();
        let mut stored = match data.get(KEY).map(|bytes| Baseline::decode(&bytes.0, scope)) {
            None if data.is_empty() => None,
            None => return Err(unusable(&"it holds something else")),
            // The watch now names another stack or region, perhaps by a typo. Keep the pins until other resources have
            // been observed.
            Some(Err(BaselineError::Scope { found, .. })) if owners.is_some() => {
                data.get(KEY).and_then(|bytes| Baseline::decode(&bytes.0, &found).ok())
            }
            Some(decoded) => Some(decoded.map_err(|error| unusable(&error))?),
        };
        let is_a_watchs = secret.owner_references().iter().any(|owner| owner.kind == DriftWatch::kind(&()));
        if is_a_watchs && secret.metadata.owner_references != owners {
            // Left by an earlier watch of this name, or now named in `baselineRef` so as to outlive this one.
            stored = stored.filter(|_| owners.is_none());
            secret.metadata.owner_references = owners;
            secret.data = None;
        }
        Ok(Self { secrets, secret, stored })
    }

    pub(super) fn stored(&self) -> Option<&Baseline> {
        self.stored.as_ref()
    }

    /// Writes only if something changed.
    pub(super) async fn save(mut self, baseline: &Baseline) -> Result<(), Problem> {
        if self.secret.data.is_some() && self.stored.as_ref() == Some(baseline) {
            return Ok(());
        }
        let bytes = baseline.encode();
        if bytes.len() > MAX_BYTES {
            let remedy = "watch the nested stacks singly, or ignore some resources";
            let message = format!("the baseline takes {} bytes, and a Secret holds {MAX_BYTES}: {remedy}", bytes.len());
            return Err(Problem::new(Reason::BaselineTooLarge, message));
        }
        self.secret.data.get_or_insert_default().insert(KEY.to_owned(), ByteString(bytes));
        status::save(&self.secrets, &self.secret).await.map(drop).map_err(|error| status::api_problem(&error))
    }
}
