//! Decentralised NATS authentication, as `nsc` would set it up.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

/// A signed JWT with these NATS claims.
pub(crate) fn issue(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = json!(2);
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": nats});
    let signed =
        [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = signed.join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// The configuration of a server that admits the users of one account, which has JetStream and no limits.
pub(crate) fn trusting(account: &KeyPair, signing_keys: &[Value]) -> String {
    let (root, system) = (KeyPair::new_operator(), KeyPair::new_account());
    let limits = ["subs", "data", "payload", "conn", "leaf", "mem_storage", "disk_storage", "streams", "consumer"];
    let limits: Value = limits.into_iter().map(|limit| (limit, -1)).collect();
    let claims = json!({"type": "account", "limits": limits, "signing_keys": signing_keys});
    let accounts = json!({
        system.public_key(): issue(&root, &system, json!({"type": "account"})),
        account.public_key(): issue(&root, account, claims),
    });
    let (operator, system) = (issue(&root, &root, json!({"type": "operator"})), system.public_key());
    format!("operator: {operator}\nsystem_account: {system}\nresolver: MEMORY\nresolver_preload: {accounts:#}")
}
