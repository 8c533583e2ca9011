//! A certificate that cannot be used is explained, to a Space, on the command line and to a worker.

use async_nats::HeaderMap;
use rcgen::{ExtendedKeyUsagePurpose, SanType};
use splitkey::contract::{BucketName, Revision};
use splitkey::store::{Bucket, BucketSettings, Connection};

use super::pki::{Authority, Identity, expire, make_authority, pem};
use super::*;
use crate::fixture::message;
use crate::harness::{Nats, eventually};
use crate::spaces::assert_mentions;

/// Fails on a Rust name such as `UnknownIssuer` or `tls_first()`, and on anything as long as a line of PEM.
#[track_caller]
fn assert_plain_words(text: &str) {
    for word in text.split(|character: char| !character.is_ascii_alphabetic()) {
        let is_variant = word.starts_with(char::is_uppercase)
            && word.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        assert!(!is_variant || ["JetStream", "WebSocket"].contains(&word), "{word} in {text}");
    }
    assert!(!text.contains("()") && !text.contains("-----"), "{text}");
}

/// The command line and a Space must both give the cause.
async fn assert_explained(site: &Site, reason: &str, cases: &[(&str, Client, &str)]) {
    for (name, client, _) in cases {
        client.apply(site, name).await;
    }
    for (name, client, cause) in cases {
        let status = site.named_space_is(name, reason).await;
        // The name of a scratch folder may look like anything.
        let said = client.command_line_error().await;
        let said: Vec<_> = said.split(' ').filter(|word| !word.starts_with('/')).collect();
        for text in [message(&status.observation), &said.join(" ")] {
            assert_mentions(text, &[cause]);
            assert_plain_words(text);
        }
        site.ns.kubectl(&["delete", "space", name, "--wait=false"]).await;
    }
}

fn presenting(client: &Client, identity: &Identity) -> Client {
    client.clone().with("tls.crt", identity.pem()).with("tls.key", &identity.key)
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_named_with_its_fault() {
    let site = Site::empty(Nats::start().await).await;
    let authority = Authority::named("ours");
    let (own, other) = (authority.issue(), authority.issue());
    let sound = presenting(&Client::of(site.nats.url()).with("ca.crt", authority.pem()), &own);
    let with = |key, contents: &str| sound.clone().with(key, contents);
    let ed448 = [hex::decode("3047020100300506032b6571043b0439").unwrap(), vec![7; 57]].concat();
    let with_header = own.key.replacen("KEY-----", "KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-256-CBC,00\n", 1);
    let cases = [
        ("not-pem", with("ca.crt", "hello"), "holds no PEM certificate"),
        ("der", sound.clone().with("ca.crt", &own.der), "is not PEM text"),
        ("cut-short", with("ca.crt", &authority.pem()[..200]), "damaged or cut short"),
        ("no-usable-root", with("ca.crt", &pem("CERTIFICATE", b"hello").repeat(2)), "holds no usable certificate"),
        ("key-for-certificate", with("tls.crt", &own.key), "holds no PEM certificate"),
        ("malformed", with("tls.crt", &pem("CERTIFICATE", b"hello")), "is not a well-formed X.509 certificate"),
        ("issuer-first", with("tls.crt", &(authority.pem() + &own.pem())), "is in the wrong order"),
        ("version-1", presenting(&sound, &authority.issue().version_1()), "is X.509 version 1"),
        ("certificate-for-key", with("tls.key", &own.pem()), "holds no PEM private key"),
        ("wrong-key", with("tls.key", &other.key), "is not the private key of"),
        ("encrypted", with("tls.key", &own.key.replace("PRIVATE", "ENCRYPTED PRIVATE")), "is encrypted"),
        ("encrypted-by-header", with("tls.key", &with_header), "is encrypted"),
        ("ed448", with("tls.key", &pem("PRIVATE KEY", &ed448)), "of an unsupported type"),
    ];
    assert_explained(&site, "InvalidSecret", &cases).await;

    for (_, client, _) in &cases[5..] {
        let server = Nats::with_config(&authority.issue().tls_block("")).await;
        let error = Connection::open(&[server.url()], client.options(), None).await.unwrap_err().to_string();
        assert_mentions(&error, &["client"]);
        assert_plain_words(&error);
    }
}

#[tokio::test]
async fn a_failed_handshake_is_explained() {
    let site = Site::empty(Nats::start().await).await;
    let (ours, theirs) = (Authority::named("ours"), Authority::named("theirs"));
    let trusting = |nats: &Nats| Client::of(nats.url()).with("ca.crt", ours.pem());
    let elsewhere = vec![SanType::DnsName("nats.example.com".try_into().unwrap())];
    let for_clients = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let (mut cases, mut servers) = (Vec::new(), Vec::new());
    for (name, identity, cause) in [
        ("expired", ours.issue_with(expire), "expired at 2020-01-02T00:00:00Z"),
        ("early", ours.issue_with(|it| it.not_before = rcgen::date_time_ymd(3000, 1, 2)), "until 3000-01-02T00:00:00Z"),
        ("unknown-issuer", theirs.issue(), "is not signed by a trusted authority"),
        ("replaced-issuer", Authority::named("ours").issue(), "was the CA replaced?"),
        ("wrong-name", ours.issue_with(|it| it.subject_alt_names = elsewhere), r#"issued for "nats.example.com""#),
        ("authority", ours.issue_with(make_authority), "is a CA certificate"),
        ("for-clients", ours.issue_with(|it| it.extended_key_usages = for_clients), "is not issued for servers"),
        ("version-1", ours.issue().version_1(), "is X.509 version 1"),
    ] {
        let server = Nats::with_config(&identity.tls_block("")).await;
        cases.push((name, trusting(&server), cause));
        servers.push(server);
    }
    let verify = format!("verify: true\nca_file: {}", json!(saved(ours.pem())));
    let mutual = Nats::with_config(&ours.issue().tls_block(&verify)).await;
    // A server that closes quickly may outrun its own alert, so these share only the words of that message.
    cases.extend([
        ("anonymous", trusting(&mutual), "client certificate"),
        ("stranger", presenting(&trusting(&mutual), &theirs.issue()), "client certificate"),
        ("expired-client", presenting(&trusting(&mutual), &ours.issue_with(expire)), "client certificate"),
        ("plain-server", trusting(&site.nats), "the server does not offer it"),
        ("too-early", Client { handshake_first: true, ..trusting(&mutual) }, "answered without TLS"),
        ("plain-client", Client::of(mutual.url()), "is not signed by a trusted authority"),
    ]);
    assert_explained(&site, "NatsUnavailable", &cases).await;

    for (_, client, cause) in cases {
        let error = Connection::open(std::slice::from_ref(&client.url), client.options(), None).await.unwrap_err();
        assert_mentions(&error.to_string(), &[cause]);
        assert_plain_words(&error.to_string());
    }
}

#[tokio::test]
async fn a_client_that_waits_for_a_greeting_is_told_of_handshake_first() {
    let server = Nats::with_config(&Authority::named("ours").issue().tls_block("handshake_first: true")).await;
    assert_mentions(&Client::of(server.url()).command_line_error().await, &["expect TLS before its greeting"]);
}

#[tokio::test]
async fn a_client_that_keeps_trying_says_why_it_cannot_connect_again() {
    let authority = Authority::named("ours");
    let server = Nats::with_config(&authority.issue().tls_block("")).await;
    let options = Client::of(server.url()).with("ca.crt", authority.pem()).options();
    let bucket =
        Bucket::new(Connection::open(&[server.url()], options, None).await.unwrap(), BucketName::for_space("demo"));
    bucket.create(&BucketSettings::default()).await.unwrap();
    let write = async |key: &str| {
        let write = async || Ok(bucket.write_entry(key, Revision::NONE, HeaderMap::new(), "{}".into()).await?);
        eventually("the key is written", write).await
    };
    // One usable certificate is enough in a bundle.
    let bundle = super::saved(pem("CERTIFICATE", b"hello") + &authority.pem());
    let watch =
        Cmd::splitkey().args(["watch", "--space=demo", "--server", &server.url(), "--tls-ca"]).arg(bundle).spawn();
    write("a_door.before.spec").await;
    watch.wait_for_log("a_door.before").await;

    server.reload(&authority.issue_with(expire).tls_block("")).await;
    server.restart().await;
    watch.wait_for_log("expired at 2020-01-02").await;
    server.reload(&authority.issue().tls_block("")).await;
    write("a_door.after.spec").await;
    watch.wait_for_log("a_door.after").await;
}
