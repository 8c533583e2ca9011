//! A device's whole life, on servers that admit only the users of one account.

use nkeys::KeyPair;
use splitkey::contract::BucketName;
use splitkey::store::{ConnectOptions, Connection, ErrorKind};

use super::*;
use crate::cli::{data, each, fails_naming, saved};
use crate::harness::{NatsOptions, Port, Process, Role, jwt};

struct Estate {
    site: Site,
    operator: Role,
    account: KeyPair,
    key: TrustedKey,
    /// What devices connect to, if that is not the hub.
    leaf: Option<(Nats, Port)>,
    bootstrap: String,
}

/// A user with the permissions that `splitkey grants -o json` printed.
fn creds(account: &KeyPair, grants: &Value) -> String {
    let user = KeyPair::new_user();
    let claims = json!({"type": "user", "subs": -1, "data": -1, "payload": -1, "pub": grants["publish"], "sub": grants["subscribe"]});
    let block = |name: &str, text: String| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n");
    block("NATS USER JWT", jwt::issue(account, &user, merged(json!({}), &claims)))
        + &block("USER NKEY SEED", user.seed().unwrap())
}

fn space(lifetime: &str, account: &KeyPair) -> Value {
    let issuer = json!({"account": account.public_key(), "secretRef": {"name": "issuer"}});
    let enrollment = json!({"issuer": issuer, "credentialLifetime": lifetime});
    merged(signing(), &json!({"nats": {"auth": {"secretRef": {"name": "login"}}}, "enrollment": enrollment}))
}

impl Estate {
    async fn start(behind_leaf: bool) -> Self {
        let (account, issuer, port) = (KeyPair::new_account(), KeyPair::new_account(), Port::reserve());
        let server = async |domain: &str, leafnodes: String| {
            let config = format!("{}\n{leafnodes}", jwt::trusting(&account, &[json!(issuer.public_key())]));
            Nats::start_with(NatsOptions { config, domain: behind_leaf.then(|| domain.to_owned()), old: false }).await
        };
        let hub = server("hub", format!("leafnodes {{ listen: \"{}\" }}", port.addr())).await;
        let remote = json!({"url": format!("nats://{}", port.addr()), "account": account.public_key(), "credentials": saved(&creds(&account, &json!({})))});
        let leaf = if behind_leaf {
            Some((server("leaf", format!("leafnodes {{ remotes: [{remote:#}] }}")).await, port))
        } else {
            None
        };

        let site = Site::empty(hub).await.in_own_shard();
        site.apply_kind(gateable()).await;
        let grants =
            async |line: &str| creds(&account, &data(0, splitkey(&site, &format!("grants {line} --space demo"))).await);
        let login =
            grants(&format!("spec-writer --kind {} --manage-bucket --artifacts --serve-enrollment", site.kind)).await;
        for (name, fields) in [("login", json!({"creds": login})), ("issuer", json!({"seed": issuer.seed().unwrap()}))]
        {
            let secret =
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": fields});
            site.ns.apply(&secret.to_string()).await;
        }
        let (bootstrap, operator) = (grants("bootstrap").await, site.operator().start().await);
        let key = site.sign(space("8s", &account)).await;
        Self { site, operator, account, key, leaf, bootstrap }
    }

    async fn open(&self, creds: &str) -> Bucket {
        let options = ConnectOptions::with_credentials(creds).unwrap();
        Bucket::new(
            Connection::open(&[self.site.nats.url()], options, None).await.unwrap(),
            BucketName::for_space(SPACE),
        )
    }

    async fn as_administrator(&self) -> Bucket {
        self.open(&creds(&self.account, &json!({}))).await
    }

    /// Starts new hardware, and returns its fingerprint once it awaits approval.
    async fn unbox(&self) -> (Device, Process, String) {
        let url = self.leaf.as_ref().map_or_else(|| self.site.nats.url(), |(leaf, _)| leaf.url());
        let nats = json!({"auth": {"credsFile": "bootstrap.creds"}, "jsDomain": self.leaf.as_ref().map(|_| "hub")});
        let files = json!([{"path": "etc/a", "from": "/v", "format": "text"}, {"path": "etc/b", "from": "/model", "format": "artifact"}]);
        let config = json!({"nats": nats, "enroll": true, "presence": "1s", "files": files, "apply": null});
        let device = self.site.device(self.as_administrator().await, &url, &self.key, &config);
        device.write("bootstrap.creds", &self.bootstrap);
        let (agent, (_, fingerprint)) = (device.start(), device.identity().await);
        self.site.enrollment_is(&format!("demo-{fingerprint}"), "AwaitingApproval").await;
        agent.wait_for_log(&format!("splitkey enrollment approve {fingerprint}")).await;
        (device, agent, fingerprint)
    }
}

fn expiry(device: &Device) -> u64 {
    let stored: Value = serde_json::from_str(&device.read("state/login.json")).unwrap_or_default();
    stored["login"]["credential"]["expiresAt"].as_u64().unwrap_or_default()
}

async fn until_past(second: u64) {
    eventually("the login has lapsed", async || {
        ensure!(std::time::UNIX_EPOCH.elapsed()?.as_secs() > second);
        Ok(())
    })
    .await;
}

async fn a_devices_life(estate: Estate) {
    let site = &estate.site;
    let model = site.run(&format!("artifact push {}", saved("a model"))).await;
    site.put_secret("wifi", PSK).await;
    site.apply("lobby", merged(secret_from("wifi"), &json!({"value": {"model": model.trim()}}))).await;
    site.is("lobby", "NotEnrolled").await;

    let (old, agent, fingerprint) = estate.unbox().await;
    site.run(&format!("enrollment approve {fingerprint}")).await;
    site.is("lobby", "Confirmed").await;
    site.until("lobby", "is Online", |status| status.observation.holds("Online")).await;
    assert_eq!(old.files(), [PSK, "a model"]);

    let first = expiry(&old);
    eventually_eq("the login is renewed", true, async || Ok(expiry(&old) > first)).await;

    agent.terminate().await;
    until_past(expiry(&old)).await;
    site.put_secret("wifi", "second").await;
    agent.respawn();
    old.comes_to_hold("second").await;

    let advice = site.run(&format!("enrollment revoke {}", site.key("lobby"))).await;
    assert!(advice.contains("nsc revocations add-user --user-public-key U"), "{advice}");
    site.is("lobby", "NotEnrolled").await;
    site.put_secret("wifi", "third").await;
    agent.wait_for_log("waiting for NATS: the enrolment is refused").await;
    assert_eq!(old.read("etc/a"), "second");

    site.run(&format!("enrollment approve {fingerprint}")).await;
    old.comes_to_hold("third").await;
    site.apply_space(space("1h", &estate.account)).await;
    site.space_is("Connected").await;
    let (new, new_agent, new_fingerprint) = estate.unbox().await;
    fails_naming(splitkey(site, &format!("enrollment approve {new_fingerprint}")), "--replace").await;
    site.run(&format!("enrollment approve {new_fingerprint} --replace")).await;
    site.enrollment_is(&format!("demo-{fingerprint}"), "NotApproved").await;
    new.comes_to_hold("third").await;
    site.put_secret("wifi", "fourth").await;
    new.comes_to_hold("fourth").await;
    assert_eq!(old.read("etc/a"), "third");

    // With the operator down, it restarts, logs in, and reports a change of its health.
    agent.terminate().await;
    estate.operator.terminate().await;
    new_agent.terminate().await;
    new.write("sick", "");
    new_agent.respawn();
    new_agent.wait_for_log(r#"with {"error":"check exited"#).await;
    assert!(!site.nats.logs().contains("Violation"), "{}", site.nats.logs());
}

#[tokio::test]
async fn a_device_is_approved_renews_lapses_is_revoked_and_is_replaced() {
    Box::pin(a_devices_life(Estate::start(false).await)).await;
}

#[tokio::test]
async fn a_device_behind_a_leaf_node_does_the_same() {
    Box::pin(a_devices_life(Estate::start(true).await)).await;
}

#[tokio::test]
async fn neither_the_bootstrap_login_nor_a_devices_own_reaches_another_key() {
    let estate = Estate::start(false).await;
    let site = &estate.site;
    site.apply_space(space("1h", &estate.account)).await;
    site.space_is("Connected").await;
    let (identity, key) = (site.enrol("lobby").await, site.record_key("lobby"));
    let bootstrap = estate.open(&estate.bootstrap).await;
    let ask = async || Ok(splitkey::store::DeviceLogin::request(&bootstrap, &key, &identity, &[estate.key]).await?);
    let options = eventually("the device is approved", ask).await.apply(&identity, ConnectOptions::new());
    let own = Bucket::new(Connection::open(&[site.nats.url()], options, None).await.unwrap(), bootstrap.name().clone());
    let write = async |bucket: &Bucket, key: String| {
        let written =
            bucket.write_entry(&key, splitkey::contract::Revision::NONE, async_nats::HeaderMap::new(), "{}".into());
        written.await.map(drop).map_err(|error| error.kind())
    };
    let (hall, denied) = (site.record_key("hall"), Err(ErrorKind::PermissionDenied));
    assert_eq!(write(&bootstrap, key.status().unwrap()).await, denied);
    assert_eq!(write(&own, key.spec()).await, denied);
    assert_eq!(write(&own, hall.status().unwrap()).await, denied);
    assert_eq!(own.read_entry(&hall.spec()).await.map(drop).map_err(|error| error.kind()), denied);
    assert_eq!(write(&own, key.status().unwrap()).await, Ok(()));
}

#[tokio::test]
async fn without_an_issuer_the_server_lists_the_users_that_grants_prints() {
    let users = |more: &str| {
        format!("authorization {{ users: [\n{{user: admin, password: x}}\n{more}] }}\nno_auth_user: admin")
    };
    let site = Site::empty(Nats::with_config(&users("")).await).await;
    site.apply_kind(gateable()).await;
    let key = site.sign(json!({"enrollment": {}})).await;
    let device = site.device(site.bucket().await, &site.nats.url(), &key, &json!({"enroll": true}));
    site.declare("lobby", "lobby", &device.identity().await.0).await;
    site.nats.reload(&users(&site.run("grants --enrollments --space demo").await)).await;

    site.apply("lobby", json!({"value": {"v": "one"}})).await;
    let _agent = device.start();
    site.is("lobby", "Confirmed").await;
    let user = data(0, splitkey(&site, "grants --enrollments --space demo")).await[0]["nkey"].take();
    let connections = site.nats.monitor("/connz?auth=true").await.unwrap();
    assert!(each(&connections["connections"], "authorized_user").as_array().unwrap().contains(&user), "{connections}");
}
