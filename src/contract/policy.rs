//! `policy` keys, whose last qualifier is the digest of their value.

use serde_json::Value;

use super::{KeyError, Kind, RecordKey, core_kinds, digest};

/// The key under which an endpoint's admission policy is stored.
///
/// ```
/// let policy = serde_json::json!({"mode": "on-demand", "capacity": 8});
/// let key = splitkey::contract::policy_key("com.acme.deploy", &policy)?;
/// assert!(key.base().starts_with("policy.com_acme_deploy.caf04202"));
/// # Ok::<(), splitkey::contract::KeyError>(())
/// ```
///
/// # Errors
/// If `endpoint` is not an endpoint's name, or the policy has no digest.
pub fn policy_key(endpoint: &str, policy: &Value) -> Result<RecordKey, KeyError> {
    Kind::policy().key(&[endpoint, &digest(policy).unwrap_or_default()])
}

impl Kind {
    /// The core kind `policy`.
    pub fn policy() -> Self {
        core_kinds::policy()
    }

    /// Whether each key names the only value that it may hold.
    pub(crate) fn is_keyed_by_digest(&self) -> bool {
        self.token() == "policy"
    }

    /// Whether `value` may be stored under `key`.
    pub(crate) fn key_matches_value(&self, key: &RecordKey, value: &Value) -> bool {
        !self.is_keyed_by_digest() || digest(value).is_ok_and(|digest| key.base().rsplit('.').next() == Some(&digest))
    }
}
