use std::collections::BTreeSet;

use bytes::Bytes;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::message::Term;
use super::wire::{Dropped, Message, envelope};
use super::*;
use crate::fuzz;

const SCOPE: &str = "splitkey_group_demo_fleet";

fn name(text: &str) -> MemberName {
    text.parse().unwrap()
}

fn path(text: &str) -> Path {
    text.parse().unwrap()
}

fn version(revision: u64) -> Version {
    Version { epoch: 2, revision, term: TermId(0xbeef) }
}

fn content(value: &str) -> Content {
    Content { data: [("password".to_owned(), value.to_owned())].into(), ..Content::default() }
}

fn rng() -> StdRng {
    StdRng::seed_from_u64(7)
}

fn roster(identity: &Identity) -> Roster {
    let peer = |read_only| Peer { key: identity.public_key(), read_only };
    Roster([(name("eu"), peer(false)), (name("us"), peer(false)), (name("edge"), peer(true))].into())
}

/// One message of every sort.
fn samples(identity: &Identity, rng: &mut StdRng) -> Vec<Message> {
    let (path, sealing) = (path("secret/db.prod"), identity.first_sealing_key().public_key());
    let binding = Binding { scope: SCOPE, path: &path, version: version(4) };
    let (payload, attachment) = Payload::pack(&content("hunter2"), binding, &[sealing], rng).unwrap();
    let provenance = Provenance { version: version(4), base: version(1), origin: name("us"), at: 1_800_000_000 };
    let (at, about) = (version(3), Some(identity.fingerprint("a", b"b")));
    let earlier = vec![Term { epoch: 1, id: TermId(1), holder: name("us") }];
    let live = Some(Listing { payload: payload.clone(), source: Some(name("us")) });
    let bodies = [
        Body::Lease(Lease {
            holder: name("eu"),
            at,
            floor: version(1),
            lineage: version(0),
            earlier,
            taken_over: false,
        }),
        Body::Entry(Entry { path: path.clone(), commit: version(5), provenance: provenance.clone(), live }),
        Body::Proposal(Proposal {
            path: path.clone(),
            at,
            change: Change::Restore(provenance),
            payload: Some(payload),
            about,
        }),
        Body::Verdict(Verdict { path: path.clone(), proposer: name("us"), at, about, reason: Reason::ReadOnly }),
        Body::Chunk(Chunk { path, blob: BlobId([9; 16]), index: 10 }),
        Body::Heartbeat(Heartbeat {
            copies_to_namespaces: true,
            session: 1,
            uptime_ms: 2,
            role: Role::Master(TermId(3)),
            sealing,
            trusts: roster(identity).key_ids(),
            roster: roster(identity).digest(),
            reached: at,
            floor: at,
            head: at,
            digest: [1; 16],
            applied: 3,
            problems: 0,
        }),
    ];
    bodies.into_iter().map(|body| Message { sender: name("eu"), body, attachment: attachment.clone() }).collect()
}

#[test]
fn fuzzed_messages_never_pass_for_the_original_or_upset_the_parser() {
    let identity = Identity::generate(&mut rng());
    let (roster, keys, samples) = (roster(&identity), [identity.first_sealing_key()], samples(&identity, &mut rng()));
    let signed: Vec<_> = samples.iter().map(|sample| (sample, sample.clone().sign(SCOPE, &identity))).collect();
    fuzz::cases(2_000, |rng| {
        let (sample, original) = signed.choose(rng).unwrap();
        let key = sample.body.key(&sample.sender);

        let tampered = fuzz::mutated(original, &[], rng);
        let untouched = tampered == *original;
        assert_eq!(Message::verify(&tampered.into(), &key, SCOPE, &roster).is_ok(), untouched);

        let subject = fuzz::mutated_text(&key.to_string(), &[], rng);
        let is_plain = |token: &str| !token.is_empty() && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        assert!(subject.parse::<Key>().is_err() || subject.split('.').all(is_plain), "{subject}");

        // A member can sign anything, so what lies behind the signature check must hold up too.
        let header = fuzz::mutated(&original[13..original.len() - 64 - sample.attachment.len()], &[], rng);
        let length = u32::try_from(header.len()).unwrap().to_be_bytes();
        let resigned = envelope(&[&length[..], &header, &sample.attachment].concat(), &identity);
        let Ok(message) = Message::verify(&resigned, &key, SCOPE, &roster) else { return false };
        let signed_again = message.clone().sign(SCOPE, &identity);
        assert_eq!(Message::verify(&signed_again, &key, SCOPE, &roster).as_ref(), Ok(&message));
        if let Body::Entry(Entry { path, provenance, live: Some(listing), .. }) = &message.body {
            let binding = Binding { scope: SCOPE, path, version: provenance.version };
            let opened = listing.payload.open(&message.attachment, binding, &keys).ok();
            assert!(opened.is_none_or(|opened| opened == content("hunter2")));
        }
        true
    });
}

#[test]
fn every_message_and_its_key_survive_the_round_trip() {
    let identity = Identity::generate(&mut rng());
    for message in samples(&identity, &mut rng()) {
        let key: Key = message.body.key(&message.sender).to_string().parse().unwrap();
        let signed = message.clone().sign(SCOPE, &identity);
        assert_eq!(Message::verify(&signed, &key, SCOPE, &roster(&identity)), Ok(message));
    }
}

#[test]
fn a_message_of_another_format_or_past_the_limits_is_malformed() {
    let identity = Identity::generate(&mut rng());
    let lease = samples(&identity, &mut rng()).remove(0);
    let mut next_format = lease.clone().sign(SCOPE, &identity).to_vec();
    next_format[8] = 2;
    let oversized = Message { attachment: vec![0; payload::CHUNK_BYTES + 1].into(), ..lease }.sign(SCOPE, &identity);
    for bytes in [next_format.into(), oversized, Bytes::new()] {
        assert_eq!(Message::verify(&bytes, &Key::Lease, SCOPE, &roster(&identity)), Err(Dropped::Malformed));
    }
    assert!("9007199254740992.0.0".parse::<Version>().is_err());
}

#[test]
fn a_sealed_secret_opens_only_for_its_recipient_group_path_and_version() {
    let rng = &mut rng();
    let (ours, theirs) = ([SealingKey::generate(rng)], [SealingKey::generate(rng)]);
    let (tls, other) = (path("secret/tls"), path("secret/other"));
    let binding = Binding { scope: SCOPE, path: &tls, version: version(4) };
    let (payload, bytes) = Payload::pack(&content("hunter2"), binding, &[ours[0].public_key()], rng).unwrap();
    assert_eq!(payload.open(&bytes, binding, &ours), Ok(content("hunter2")));
    assert_eq!(payload.open(&bytes, binding, &theirs), Err(Unreadable::NotSealedToUs));
    for wrong in [
        Binding { scope: "x", ..binding },
        Binding { path: &other, ..binding },
        Binding { version: version(5), ..binding },
    ] {
        assert_eq!(payload.open(&bytes, wrong, &ours), Err(Unreadable::Corrupt));
    }
    let (again, other_bytes) = Payload::pack(&content("hunter2"), binding, &[ours[0].public_key()], rng).unwrap();
    assert!(again != payload && other_bytes != bytes, "equal Secrets must not look equal");
}

#[test]
fn the_worst_mebibyte_that_kubernetes_stores_still_fits() {
    let path = path("configmap/escapes");
    let binding = Binding { scope: SCOPE, path: &path, version: version(1) };
    let mut worst = content(&"\u{1}".repeat(1 << 20));
    worst.annotations.insert("note".to_owned(), "\u{1}".repeat(1 << 18));
    let (payload, bytes) = Payload::pack(&worst, binding, &[], &mut rng()).unwrap();
    assert_eq!(payload.blob().map(|(_, chunks)| usize::from(chunks)), Some(Payload::split(&bytes).count()));
    assert!(Payload::pack(&content(&"x".repeat(8 << 20)), binding, &[], &mut rng()).is_none());
}

#[test]
fn keys_survive_being_saved_by_any_editor_and_errors_do_not_quote_them() {
    let identity = Identity::generate(&mut rng());
    let saved = format!("\u{feff}{}\r\n", identity.expose());
    assert_eq!(saved.parse::<Identity>().unwrap().public_key(), identity.public_key());
    assert_eq!(identity.public_key().to_string().parse::<PublicKey>().unwrap(), identity.public_key());
    let error = identity.expose().parse::<PublicKey>().unwrap_err().to_string();
    assert_eq!(error, "expected \"ed25519:\" followed by the 44 base64 characters of a key");
}

#[test]
fn fingerprints_differ_between_members_and_between_names() {
    let rng = &mut rng();
    let (one, other) = (Identity::generate(rng), Identity::generate(rng));
    assert_ne!(one.fingerprint("a", b"same"), other.fingerprint("a", b"same"));
    assert_ne!(one.fingerprint("a", b"same"), one.fingerprint("b", b"same"));
}

#[test]
fn other_tools_marks_stay_in_their_cluster() {
    let travel = [
        "app.kubernetes.io/name",
        "argocd.argoproj.io/secret-type",
        "cert-manager.io/issuer-name",
        "helm.sh/chart",
        "kustomize.toolkit.fluxcd.io/substitute",
        "splitkey.dev/deliverable",
        "splitkey.dev/source",
        "team",
        "velero.io/exclude-from-backup",
    ];
    let stay = [
        "app.kubernetes.io/managed-by",
        "argocd.argoproj.io/tracking-id",
        "kubectl.kubernetes.io/last-applied-configuration",
        "kustomize.toolkit.fluxcd.io/name",
        "meta.helm.sh/release-name",
        metadata::DELETE_EVERYWHERE,
        metadata::STAMP,
    ];
    let annotations = travel.iter().chain(&stay).map(|key| ((*key).to_owned(), String::new())).collect();
    let received = Content::decode(&Content { annotations, ..Content::default() }.encode()).unwrap();
    assert_eq!(received.annotations.keys().collect::<Vec<_>>(), travel);
}

#[test]
fn the_manual_lists_every_key_that_stays_in_its_cluster() {
    let manual = include_str!("../../../docs/replication.md");
    let is_listed = |key: &&&str| {
        let (domain, name) = key.split_once('/').unwrap();
        let (domain, name) = (format!("`{domain}/`"), if name.is_empty() { "all".into() } else { format!("`{name}`") });
        manual.lines().any(|line| line.contains(&domain) && line.contains(&name))
    };
    assert_eq!(metadata::TRACKING.iter().find(|key| !is_listed(key)), None);
}

#[test]
fn tokens_releases_keys_and_credentials_are_forbidden() {
    let protected = BTreeSet::from(["nats".to_owned()]);
    let forbidden = |object, secret_type: &str| {
        let content = Content { secret_type: Some(secret_type.to_owned()), ..Content::default() };
        policy::is_forbidden(&path(object), Some(&content), &protected)
    };
    assert!(forbidden("secret/token", "kubernetes.io/service-account-token"));
    assert!(forbidden("secret/renamed", "helm.sh/release.v1"));
    assert!(forbidden("configmap/sh.helm.release.v1.shop.v3", ""));
    assert!(forbidden("secret/splitkey-group-other", "Opaque"));
    assert!(forbidden("secret/spare", policy::IDENTITY_SECRET_TYPE));
    assert!(forbidden("secret/nats", "Opaque"));
    assert!(!forbidden("configmap/nats", "") && !forbidden("secret/tls", "kubernetes.io/tls"));
}

#[test]
fn a_source_binds_everyone_else_until_it_hands_over_or_leaves() {
    let roster = roster(&Identity::generate(&mut rng()));
    for (member, current, wanted, expected) in [
        ("eu", None, None, Ok(())),
        ("eu", None, Some("eu"), Ok(())),
        ("eu", None, Some("us"), Err(Reason::NotSource)),
        ("eu", Some("eu"), Some("us"), Ok(())),
        ("eu", Some("eu"), None, Ok(())),
        ("eu", Some("eu"), Some("ue"), Err(Reason::NotSource)),
        ("us", Some("eu"), None, Err(Reason::NotSource)),
        ("us", Some("eu"), Some("us"), Err(Reason::NotSource)),
        ("us", Some("gone"), Some("gone"), Ok(())),
        ("edge", None, None, Err(Reason::ReadOnly)),
    ] {
        let found = roster.may_change(&name(member), current.map(name).as_ref(), wanted);
        assert_eq!(found, expected, "{member}: {current:?} to {wanted:?}");
    }
}
