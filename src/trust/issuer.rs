//! Issues NATS user JWTs, in version 2 of NATS's own format.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::{KeyPair, KeyPairType};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::device::DeviceKey;
use super::enrollment::Credential;
use super::error::TrustError;
use crate::contract::grants::Permissions;

/// A signing key of a NATS account.
#[derive(Clone)]
pub(crate) struct Issuer {
    account: String,
    key: KeyPair,
}

impl Issuer {
    pub(crate) fn new(account: &str, seed: &str) -> Result<Self, TrustError> {
        let key = KeyPair::from_seed(seed.trim_start_matches('\u{feff}').trim()).ok();
        let key = key.filter(|key| key.key_pair_type() == KeyPairType::Account);
        let key = key.ok_or_else(|| TrustError::new("expected the seed of an account's signing key: SA..."))?;
        Ok(Self { account: account.to_owned(), key })
    }

    /// A login for the device's own NKey, so that it is of no use to anyone who overhears it.
    pub(crate) fn issue(
        &self,
        device: &DeviceKey,
        name: &str,
        permissions: &Permissions,
        (issued_at, lifetime): (u64, u64),
    ) -> Result<Credential, TrustError> {
        let (issuer, expires_at) = (self.key.public_key(), issued_at.saturating_add(lifetime));
        let mut claims = json!({
            "iss": issuer, "sub": device.nats_user(), "name": name, "iat": issued_at, "exp": expires_at,
            "nats": {
                "type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1,
                "pub": {"allow": permissions.publish()}, "sub": {"allow": permissions.subscribe()},
            },
        });
        if issuer != self.account {
            claims["nats"]["issuer_account"] = self.account.as_str().into();
        }
        claims["jti"] = hex::encode(Sha256::digest(claims.to_string())).into();
        let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature =
            self.key.sign(signed.as_bytes()).map_err(|_| TrustError::new("the issuer's key cannot sign"))?;
        Ok(Credential { jwt: format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)), issued_at, expires_at })
    }
}

impl PartialEq for Issuer {
    fn eq(&self, other: &Self) -> bool {
        (&self.account, self.key.public_key()) == (&other.account, other.key.public_key())
    }
}
