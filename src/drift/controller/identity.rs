//! The AWS identity with which a DriftWatch is observed.
//!
//! A DriftWatch may always use a Secret of its own namespace. The observer's identity, and each role that it can
//! assume, serve only the namespaces that its flags list.

use std::str::FromStr;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};

use crate::api::v1alpha1::AwsSpec;
use crate::api::{Problem, Reason};
use crate::drift::aws::{Access, Credentials};
use crate::runtime::status;

pub(crate) struct Grants {
    pub(crate) identity_namespaces: Vec<String>,
    pub(crate) roles: Vec<RoleGrant>,
}

#[derive(Clone, Debug)]
pub(crate) struct RoleGrant {
    namespace: String,
    role_arn: String,
}

impl FromStr for RoleGrant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('=').filter(|(namespace, arn)| !namespace.is_empty() && arn.starts_with("arn:"));
        let (namespace, role_arn) = parts.ok_or("write NAMESPACE=ROLE_ARN")?;
        Ok(Self { namespace: namespace.to_owned(), role_arn: role_arn.to_owned() })
    }
}

impl Grants {
    fn check(&self, namespace: &str, aws: &AwsSpec) -> Result<(), Problem> {
        let serves = |listed: &String| listed == "*" || listed == namespace;
        let refusal = match &aws.role_arn {
            _ if aws.secret_ref.is_some() => return Ok(()),
            Some(role) if self.roles.iter().any(|it| it.role_arn == *role && serves(&it.namespace)) => return Ok(()),
            None if self.identity_namespaces.iter().any(serves) => return Ok(()),
            Some(role) => {
                format!("this role: set aws.secretRef, or run the observer with --allow-role {namespace}={role}")
            }
            None => {
                "the observer's own AWS identity: set aws.secretRef, or list it in --identity-namespaces".to_owned()
            }
        };
        Err(Problem::new(Reason::IdentityNotAllowed, format!("the namespace {namespace} may not use {refusal}")))
    }

    pub(super) async fn access(&self, client: &Client, namespace: &str, aws: &AwsSpec) -> Result<Access, Problem> {
        self.check(namespace, aws)?;
        let keys = match &aws.secret_ref {
            Some(secret) => Some(keys(&Api::namespaced(client.clone(), namespace), &secret.name).await?),
            None => None,
        };
        let (role_arn, external_id) = (aws.role_arn.clone(), aws.external_id.clone());
        Ok(Access { region: Some(aws.region.clone()), keys, role_arn, external_id })
    }
}

async fn keys(secrets: &Api<Secret>, name: &str) -> Result<Credentials, Problem> {
    let missing = || Problem::new(Reason::SecretNotFound, format!("the Secret {name} does not exist: create it"));
    let data = status::read(secrets, name).await?.ok_or_else(missing)?.data.unwrap_or_default();
    // `kubectl create secret --from-file` keeps a file's byte order mark and line end.
    let text = |key: &str| {
        let text = str::from_utf8(&data.get(key)?.0).ok()?.trim_start_matches('\u{feff}').trim();
        (!text.is_empty()).then(|| text.to_owned())
    };
    let (id, secret) = text("AWS_ACCESS_KEY_ID").zip(text("AWS_SECRET_ACCESS_KEY")).ok_or_else(|| {
        Problem::new(
            Reason::InvalidSecret,
            format!("the Secret {name} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        )
    })?;
    Ok(Credentials::new(id, secret, text("AWS_SESSION_TOKEN"), None, "Secret"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_identity_and_each_role_serve_only_their_own_namespaces() {
        let roles = vec!["shop=arn:reader".parse().unwrap(), "*=arn:public".parse().unwrap()];
        let grants = Grants { identity_namespaces: vec!["platform".into()], roles };
        for (namespace, role, secret, allowed) in [
            ("platform", None, false, true),
            ("platform", Some("arn:reader"), false, false),
            ("shop", None, false, false),
            ("shop", Some("arn:reader"), false, true),
            ("shop", Some("arn:reader2"), false, false),
            ("other", Some("arn:public"), false, true),
            ("other", Some("arn:reader"), true, true),
        ] {
            let aws = json!({"region": "r", "roleArn": role, "secretRef": secret.then(|| json!({"name": "aws"}))});
            let verdict = grants.check(namespace, &serde_json::from_value(aws).unwrap());
            assert_eq!(verdict.is_ok(), allowed, "{namespace} {role:?}");
        }
    }
}
