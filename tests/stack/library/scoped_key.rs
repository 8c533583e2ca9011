//! The grants as the scope of an account's signing key, which is where the `nsc` form puts them.

use nkeys::KeyPair;

use super::grants::{assert_denied, try_create};
use super::*;
use crate::harness::jwt;

fn scope(key: &KeyPair, grant: &Grant) -> Value {
    let permissions = grant.permissions().unwrap();
    let template = json!({"pub": {"allow": permissions.publish()}, "sub": {"allow": permissions.subscribe()}});
    json!({"kind": "user_scope", "key": key.public_key(), "role": key.public_key(), "template": template})
}

#[tokio::test]
async fn users_of_a_scoped_signing_key_get_its_grants_and_no_more() {
    let [account, for_operators, for_the_lobby] = [(); 3].map(|()| KeyPair::new_account());
    let scopes = [
        scope(&for_operators, &grant(Role::SpecWriter).managing_bucket()),
        scope(&for_the_lobby, &grant(Role::Worker).for_key(lobby())),
    ];
    let nats = Nats::with_config(&jwt::trusting(&account, &scopes)).await;

    let user_of = async |signing_key| {
        let user = KeyPair::new_user();
        let token = jwt::issue(signing_key, &user, json!({"type": "user", "issuer_account": account.public_key()}));
        let sign = move |nonce: Vec<u8>| std::future::ready(user.sign(&nonce).map_err(async_nats::AuthError::new));
        open(nats.url(), patient().jwt(token, sign), None).await
    };
    let (operator, lobby_device) = (created(user_of(&for_operators).await).await, user_of(&for_the_lobby).await);
    let _worker = Echo::start(device(lobby_device.clone()));
    until_holds(&operator, STATUS, echo(1, put(&operator, SPEC, 1).await)).await;
    assert_denied(try_create(&operator, STATUS).await, STATUS);
    assert_denied(try_create(&lobby_device, SPEC).await, SPEC);
}
