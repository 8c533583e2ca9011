//! Reads a Space's signing key and its issuer from their Secrets.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use crate::api::v1alpha1::{LocalRef, Space};
use crate::api::{Problem, Reason};
use crate::runtime::status;
use crate::trust::{Issuer, Signer, TrustError};

/// `None` if the Space does not sign.
pub(super) async fn signer(client: &Client, space: &Space) -> Result<Option<Arc<Signer>>, Problem> {
    let Some(signing) = &space.spec.signing else { return Ok(None) };
    let remedy = "`splitkey keygen --signing` makes one";
    read(client, space, &signing.secret_ref, "signingKey", remedy, str::parse).await.map(|key| Some(Arc::new(key)))
}

/// `None` if the Space issues no logins.
pub(super) async fn issuer(client: &Client, space: &Space) -> Result<Option<Issuer>, Problem> {
    let Some(issuer) = space.spec.enrollment.as_ref().and_then(|policy| policy.issuer.as_ref()) else {
        return Ok(None);
    };
    let remedy = "put an unscoped signing key of the account there";
    read(client, space, &issuer.secret_ref, "seed", remedy, |seed| Issuer::new(&issuer.account, seed)).await.map(Some)
}

async fn read<T>(
    client: &Client,
    space: &Space,
    LocalRef { name }: &LocalRef,
    field: &str,
    remedy: &str,
    parse: impl FnOnce(&str) -> Result<T, TrustError>,
) -> Result<T, Problem> {
    let api = Api::<Secret>::namespaced(client.clone(), &space.namespace().unwrap_or_default());
    let secret = status::read(&api, name).await?.ok_or_else(|| {
        Problem::new(Reason::SecretNotFound, format!("the Secret {name} with {field} does not exist: {remedy}"))
    })?;
    let invalid = |why: String| Problem::new(Reason::InvalidSecret, format!("the Secret {name} {why}: {remedy}"));
    let bytes =
        secret.data.as_ref().and_then(|data| data.get(field)).ok_or_else(|| invalid(format!("has no {field}")))?;
    parse(&String::from_utf8_lossy(&bytes.0)).map_err(|error| invalid(format!("has an unusable {field} ({error})")))
}
