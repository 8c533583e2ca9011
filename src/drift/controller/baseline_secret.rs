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
/// The UID of the watch that the baseline is of, where that is not the Secret's owner.
const TAKEN_FOR: &str = "splitkey.dev/watch-uid";
/// A Secret holds 1 MiB.
const MAX_BYTES: usize = 1_000_000;

pub(super) struct BaselineSecret {
    secrets: Api<Secret>,
    /// As it was read, so that saving is pinned to that version; or as it will be created.
    secret: Secret,
    stored: Option<Baseline>,
    /// It belongs to a watch, and `baselineRef` now names it so that it outlives that.
    is_to_be_released: bool,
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
        let is_this_watchs = |uid: &String| Some(uid) == watch.metadata.uid.as_ref();
        let mut takers =
            secret.owner_references().iter().map(|owner| &owner.uid).chain(secret.annotations().get(TAKEN_FOR));
        // An earlier watch of this name has left it. A change of owner can need the right to delete Secrets, so it stays
        // that watch's, and is made again once the garbage collector has removed it.
        if is_a_watchs && owners.is_some() && !takers.any(is_this_watchs) {
            secret.annotations_mut().insert(TAKEN_FOR.to_owned(), watch.uid().unwrap_or_default());
            stored = None;
        }
        Ok(Self { secrets, secret, stored, is_to_be_released: is_a_watchs && owners.is_none() })
    }

    pub(super) fn stored(&self) -> Option<&Baseline> {
        self.stored.as_ref()
    }

    /// Writes only if something changed. Returns a warning if the Secret will not outlive its watch as it should.
    pub(super) async fn save(mut self, baseline: &Baseline) -> Result<Option<String>, Problem> {
        let bytes = encode(baseline)?;
        let earlier = self.secret.data.get_or_insert_default().insert(KEY.to_owned(), ByteString(bytes.clone()));
        let mut warning = None;
        if self.is_to_be_released {
            let mut released = self.secret.clone();
            released.metadata.owner_references = None;
            match status::save(&self.secrets, &released).await {
                Err(kube::Error::Api(status)) if status.code == 403 => {
                    let name = released.name_any();
                    warning = Some(format!("the Secret {name} still goes with its watch: remove its ownerReferences"));
                }
                saved => return saved.map(|_| None).map_err(|error| status::api_problem(&error)),
            }
        }
        if earlier != Some(ByteString(bytes)) {
            status::save(&self.secrets, &self.secret).await.map_err(|error| status::api_problem(&error))?;
        }
        Ok(warning)
    }
}

fn encode(baseline: &Baseline) -> Result<Vec<u8>, Problem> {
    let bytes = baseline.encode_within(MAX_BYTES);
    if bytes.len() > MAX_BYTES {
        let remedy = "watch the nested stacks singly, or ignore some resources";
        let message = format!("the baseline takes {} bytes, and a Secret holds {MAX_BYTES}: {remedy}", bytes.len());
        return Err(Problem::new(Reason::BaselineTooLarge, message));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_baseline_is_stored_up_to_the_limit_and_refused_with_its_size_beyond_it() {
        let overhead = Baseline::new("").encode().len();
        let of_size = |bytes: usize| encode(&Baseline::new(&"s".repeat(bytes - overhead)));
        assert_eq!(of_size(MAX_BYTES).unwrap().len(), MAX_BYTES);
        let refusal = of_size(MAX_BYTES + 1).unwrap_err();
        assert_eq!(refusal.reason, Reason::BaselineTooLarge);
        assert!(refusal.message.contains("takes 1000001 bytes"), "{refusal}");
    }
}
