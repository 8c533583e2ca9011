//! Every way to log in to NATS.

use std::fs;

use nkeys::KeyPair;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa};

use super::*;

/// A server that admits one login, and the Secret and the fields of `spec.nats` that give it.
pub(crate) struct Login {
    pub(crate) nats: Nats,
    pub(crate) secret: Value,
    fields: fn(&str) -> Value,
    /// Text that must show nowhere.
    hidden: String,
}

fn auth(secret: &str) -> Value {
    json!({"auth": {"secretRef": {"name": secret}}})
}

fn tls(secret: &str) -> Value {
    json!({"tls": {"secretRef": {"name": secret}}})
}

fn tls_first(secret: &str) -> Value {
    merged(tls(secret), &json!({"tls": {"handshakeFirst": true}}))
}

fn password_config(password: &str) -> String {
    format!("authorization {{ users: [{{user: ada, password: {password}}}] }}")
}

impl Login {
    pub(crate) async fn password() -> Self {
        let hidden = unique("password");
        let nats = Nats::with_config(&password_config(&hidden)).await;
        Self { nats, secret: json!({"username": "ada", "password": hidden}), fields: auth, hidden }
    }

    pub(crate) async fn token() -> Self {
        let hidden = unique("token");
        let nats = Nats::with_config(&format!("authorization {{ token: {hidden} }}")).await;
        Self { nats, secret: json!({"token": hidden}), fields: auth, hidden }
    }

    pub(crate) async fn nkey() -> Self {
        let user = KeyPair::new_user();
        let nats = Nats::with_config(&format!("authorization {{ users: [{{nkey: {}}}] }}", user.public_key())).await;
        let hidden = user.seed().unwrap();
        Self { nats, secret: json!({"nkey": hidden}), fields: auth, hidden }
    }

    pub(crate) async fn creds() -> Self {
        let (account, user) = (KeyPair::new_account(), KeyPair::new_user());
        let nats = Nats::with_config(&jwt::trusting(&account, &[])).await;
        let token = jwt::issue(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
        let hidden = user.seed().unwrap();
        let creds = format!(
            "-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n\
             -----BEGIN USER NKEY SEED-----\n{hidden}\n------END USER NKEY SEED------"
        );
        Self { nats, secret: json!({"creds": creds}), fields: auth, hidden }
    }

    /// With `verify` among the server's options, the Secret has a client certificate too.
    pub(crate) async fn tls(options: &str, fields: fn(&str) -> Value) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
        let [(server_certificate, server_key), (certificate, key)] = [(); 2].map(|()| {
            let (params, key) =
                (CertificateParams::new(["127.0.0.1".into()]).unwrap(), rcgen::KeyPair::generate().unwrap());
            (params.signed_by(&key, &authority).unwrap().pem(), key.serialize_pem())
        });
        let dir = scratch_dir("tls");
        let files = [("ca_file", authority.pem()), ("cert_file", server_certificate), ("key_file", server_key)];
        let files = files.map(|(option, pem)| {
            fs::write(dir.join(option), pem).unwrap();
            format!("{option}: {}", json!(dir.join(option)))
        });
        let nats = Nats::with_config(&format!("tls {{\n{}\ntimeout: 30\n{options}\n}}", files.join("\n"))).await;
        let client =
            if options.contains("verify") { json!({"tls.crt": certificate, "tls.key": key}) } else { json!({}) };
        let secret = merged(json!({"ca.crt": authority.pem()}), &client);
        Self { nats, secret, fields, hidden: key.lines().nth(1).unwrap().to_owned() }
    }

    /// Applies a Secret, a Space and a Record, all of this name.
    async fn apply(&self, site: &Site, name: &str, secret: &Value) {
        site.apply_secret(name, secret).await;
        let nats = merged(json!({"servers": [self.nats.url()]}), &(self.fields)(name));
        site.apply_named_space(name, &json!({"nats": nats})).await;
        site.apply(name, json!({"spaceRef": {"name": name}})).await;
    }

    fn secret_saved(&self, save: impl Fn(&str) -> String) -> Value {
        let entries = self.secret.as_object().unwrap().iter();
        entries.map(|(key, text)| (key.clone(), save(text.as_str().unwrap()))).collect()
    }
}

#[tokio::test]
async fn every_login_works_as_people_save_it_and_shows_nowhere() {
    let site = Site::without_space(Nats::start().await).await.in_own_shard();
    let operator = site.operator().args(["--log-level", "trace,async_nats=trace,kube=trace"]).start().await;
    let logins = [
        ("password", Login::password().await),
        ("token", Login::token().await),
        ("nkey", Login::nkey().await),
        ("creds", Login::creds().await),
        ("tls", Login::tls("", tls).await),
        ("mutual", Login::tls("verify: true", tls).await),
        ("first", Login::tls("handshake_first: true", tls_first).await),
    ];
    let unix = |text: &str| format!("{text}\n");
    let windows = |text: &str| format!("\u{feff}{text}\n").replace('\n', "\r\n");
    let mangled = |text: &str| format!("x{}", text.replace("---", ""));
    for (name, login) in &logins {
        login.apply(&site, name, &login.secret).await;
        login.apply(&site, &format!("{name}-unix"), &login.secret_saved(unix)).await;
        login.apply(&site, &format!("{name}-windows"), &login.secret_saved(windows)).await;
        login.apply(&site, &format!("{name}-mangled"), &login.secret_saved(mangled)).await;
    }
    for (name, _) in &logins {
        for saved in ["", "-unix", "-windows"] {
            site.is_synced(&format!("{name}{saved}")).await;
        }
        let reason =
            if ["password", "token", "nkey"].contains(name) { "AuthenticationFailed" } else { "InvalidSecret" };
        let name = format!("{name}-mangled");
        assert_mentions(&site.event(&name, reason).await, &[&format!("Secret {name}")]);
    }

    let shown = site.ns.kubectl(&["get", "spaces,records,events", "-o", "json"]).await + &operator.logs();
    for (name, login) in &logins {
        assert!(!shown.contains(&login.hidden), "the secret of {name} shows");
    }
}

#[tokio::test]
async fn tls_fails_closed() {
    let site = Site::without_space(Nats::start().await).await;
    let (mutual, other) = (Login::tls("verify: true", tls).await, Login::tls("", tls).await);
    mutual.apply(&site, "untrusted", &other.secret).await;
    mutual.apply(&site, "anonymous", &json!({"ca.crt": mutual.secret["ca.crt"]})).await;
    mutual.apply(&site, "keyless", &merged(mutual.secret.clone(), &json!({"tls.key": null}))).await;
    site.apply_named_space("plain", &json!({"nats": tls("untrusted")})).await;

    for (name, reason, cause) in [
        ("untrusted", "NatsUnavailable", "certificate"),
        ("anonymous", "NatsUnavailable", "cannot connect"),
        ("keyless", "InvalidSecret", "needs both a certificate and its key"),
        ("plain", "NatsUnavailable", "cannot connect"),
    ] {
        assert_mentions(message(&site.named_space_is(name, reason).await.observation), &[cause]);
    }
    assert_eq!(stream_info(&site.nats, "KV_cotal_records_plain").await, None);
}

#[tokio::test]
async fn a_secret_that_arrives_is_corrected_or_rotated_takes_effect_with_no_restart() {
    let site = Site::without_space(Nats::with_config(&password_config("first")).await).await;
    site.apply_space(json!({})).await;
    assert_mentions(message(&site.space_is("AuthenticationFailed").await.observation), &["spec.nats.auth"]);
    site.apply_space(logging_in("nats")).await;
    site.space_is("SecretNotFound").await;
    site.apply_secret("nats", &json!({"username": "ada"})).await;
    assert_mentions(message(&site.space_is("InvalidSecret").await.observation), &["exactly one login"]);
    site.apply_secret("nats", &json!({"username": "ada", "password": "wrong"})).await;
    site.space_is("AuthenticationFailed").await;
    site.apply_secret("nats", &json!({"username": "ada", "password": "first"})).await;
    site.deliver("lobby", 21).await;

    site.nats.reload(&password_config("second")).await;
    site.space_is("AuthenticationFailed").await;
    site.apply_secret("nats", &json!({"username": "ada", "password": "second"})).await;
    site.deliver("lobby", 22).await;
}

#[tokio::test]
async fn a_bucket_in_the_hubs_domain_is_reached_through_a_leaf_node() {
    let servers = HubAndLeaf::start().await;
    let site = Site::without_space(servers.hub).await;
    site.apply_space(json!({"nats": {"servers": [servers.leaf.url()], "jsDomain": "hub"}})).await;
    site.apply("lobby", json!({})).await;
    site.confirm("lobby").await;
    assert_eq!(stream_info(&servers.leaf, STREAM).await, None);

    site.delete("lobby").await;
    site.is_gone("lobby").await;
    assert_eq!(site.live_keys().await, [""; 0]);
}
