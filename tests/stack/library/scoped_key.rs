//! The grants as the scope of an account's signing key, which is where the `nsc` form puts them.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use nkeys::KeyPair;

use super::grants::{assert_denied, try_create};
use super::*;

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = json!(2);
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": nats});
    let signed =
        [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = signed.join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

fn scope(key: &KeyPair, grant: &Grant) -> Value {
    let permissions = grant.permissions().unwrap();
    let template = json!({"pub": {"allow": permissions.publish()}, "sub": {"allow": permissions.subscribe()}});
    json!({"kind": "user_scope", "key": key.public_key(), "role": key.public_key(), "template": template})
}

#[tokio::test]
async fn users_of_a_scoped_signing_key_get_its_grants_and_no_more() {
    let root = KeyPair::new_operator();
    let [system, account, for_operators, for_the_lobby] = [(); 4].map(|()| KeyPair::new_account());
    let scopes = [
        scope(&for_operators, &grant(Role::SpecWriter).managing_bucket()),
        scope(&for_the_lobby, &grant(Role::Worker).for_key(lobby())),
    ];
    let limits = ["subs", "data", "payload", "conn", "mem_storage", "disk_storage", "streams", "consumer"];
    let limits: Value = limits.into_iter().map(|limit| (limit, -1)).collect();
    let accounts = json!({
        system.public_key(): jwt(&root, &system, json!({"type": "account"})),
        account.public_key(): jwt(&root, &account, json!({"type": "account", "limits": limits, "signing_keys": scopes})),
    });
    let (operator, system) = (jwt(&root, &root, json!({"type": "operator"})), system.public_key());
    let config =
        format!("operator: {operator}\nsystem_account: {system}\nresolver: MEMORY\nresolver_preload: {accounts:#}");
    let nats = Nats::with_config(&config).await;

    let user_of = async |signing_key| {
        let user = KeyPair::new_user();
        let token = jwt(signing_key, &user, json!({"type": "user", "issuer_account": account.public_key()}));
        let sign = move |nonce: Vec<u8>| std::future::ready(user.sign(&nonce).map_err(async_nats::AuthError::new));
        open(nats.url(), patient().jwt(token, sign), None).await
    };
    let (operator, lobby_device) = (created(user_of(&for_operators).await).await, user_of(&for_the_lobby).await);
    let _worker = Echo::start(device(lobby_device.clone()));
    until_holds(&operator, STATUS, echo(1, put(&operator, SPEC, 1).await)).await;
    assert_denied(try_create(&operator, STATUS).await, STATUS);
    assert_denied(try_create(&lobby_device, SPEC).await, SPEC);
}
