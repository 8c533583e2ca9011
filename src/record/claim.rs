//! A [`Claim`] in the compact form that the operator keeps.

use std::collections::BTreeMap;

use internment::ArcIntern;

use crate::api::ObjectName;
use crate::api::v1alpha1::{Claim, ProviderMode};
use crate::lifecycle::{Digest, InstanceId};

/// An id or a digest that cannot be read counts as unset.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct CompactClaim {
    pub(crate) key: Option<Box<str>>,
    pub(crate) atomic: bool,
    pub(crate) instance_id: Option<InstanceId>,
    pub(crate) space: Option<ArcIntern<ObjectName>>,
    pub(crate) provider_mode: Option<ProviderMode>,
    pub(crate) bucket: Option<ArcIntern<String>>,
    pub(crate) spec_revision: Option<i64>,
    pub(crate) spec_digest: Option<Digest>,
    pub(crate) held_since_revision: Option<i64>,
    pub(crate) replace_on: ArcIntern<BTreeMap<String, String>>,
}

impl CompactClaim {
    /// The identity of the bucket that its spec was written to.
    pub(crate) fn bucket(&self) -> Option<&str> {
        self.bucket.as_deref().map(String::as_str)
    }

    /// Its Space and its base key.
    pub(crate) fn location(&self) -> Option<(&ObjectName, &str)> {
        self.space.as_deref().zip(self.key.as_deref())
    }
}

impl From<Claim> for CompactClaim {
    fn from(claim: Claim) -> Self {
        Self {
            key: claim.key.as_deref().map(Box::from),
            atomic: claim.atomic,
            instance_id: claim.instance_id.and_then(|id| id.parse().ok()),
            space: claim.space.map(|space| ObjectName::parse(&space).into()),
            provider_mode: claim.provider_mode,
            bucket: claim.bucket.map(ArcIntern::new),
            spec_revision: claim.spec_revision,
            spec_digest: claim.spec_digest.and_then(|digest| digest.parse().ok()),
            held_since_revision: claim.held_since_revision,
            replace_on: claim.replace_on.into(),
        }
    }
}

impl From<&CompactClaim> for Claim {
    fn from(claim: &CompactClaim) -> Self {
        Self {
            key: claim.key.as_deref().map(String::from),
            atomic: claim.atomic,
            instance_id: claim.instance_id.map(|id| id.to_string()),
            space: claim.space.as_ref().map(ToString::to_string),
            provider_mode: claim.provider_mode,
            bucket: claim.bucket().map(String::from),
            spec_revision: claim.spec_revision,
            spec_digest: claim.spec_digest.map(|digest| digest.to_string()),
            held_since_revision: claim.held_since_revision,
            replace_on: (*claim.replace_on).clone(),
        }
    }
}
