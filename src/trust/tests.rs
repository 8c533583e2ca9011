//! The vectors were made by a second implementation of `docs/trust-protocol.md`, on Python's `cryptography`.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::enrollment::{Message, Nonce, Reply, Request};
use super::newest::Newest;
use super::sealed::{self, Location};
use super::signature::{Content, HEADER, HEADER_BYTES, verify};
use super::*;
use crate::contract::{BucketName, Form, RecordKey};
use crate::fuzz;

static VECTORS: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../tests/data/trust-vectors.json")).unwrap());
static BUCKET: LazyLock<BucketName> = LazyLock::new(|| BucketName::new(text("/bucket")).unwrap());
static KEY: LazyLock<RecordKey> = LazyLock::new(|| RecordKey::from_base(text("/key"), Form::Split).unwrap());
static SPEC_KEY: LazyLock<String> = LazyLock::new(|| KEY.spec());
const NONCE: Nonce = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

fn text(pointer: &str) -> &'static str {
    VECTORS.pointer(pointer).unwrap().as_str().unwrap()
}

fn signer() -> Signer {
    text("/space/private").parse().unwrap()
}

fn device() -> DeviceIdentity {
    text("/device/private").parse().unwrap()
}

fn content(value: Option<&'static str>) -> Content<'static> {
    Content { bucket: &BUCKET, key: &SPEC_KEY, value: value.map(str::as_bytes) }
}

fn message(name: &str) -> Message {
    let [subject, signature, payload] = ["subject", "signature", "payload"].map(|it| text(&format!("/{name}/{it}")));
    Message { subject: subject.into(), signature: signature.into(), payload: payload.into() }
}

#[test]
fn keys_are_derived_as_in_the_vectors() {
    let key = *device().public_key();
    assert_eq!(signer().public_key().to_string(), text("/space/public"));
    assert_eq!(key.to_string(), text("/device/public"));
    assert_eq!(key.fingerprint(), text("/device/fingerprint"));
    assert_eq!(key.nats_user(), text("/device/natsUser"));
    assert_eq!(device().nats_key().public_key(), key.nats_user());
}

#[test]
fn a_spec_and_its_tombstone_are_signed_as_in_the_vectors() {
    let now = VECTORS["spec"]["counter"].as_u64().unwrap();
    let (header, stamp) = signer().sign(content(Some(text("/spec/value"))), None, now);
    assert_eq!(header, text("/spec/signature"));
    // The clock has gone back, and the counter still rises.
    assert_eq!(signer().sign(content(None), Some(stamp), 0).0, text("/tombstone/signature"));
}

#[test]
fn the_longest_header_takes_the_room_that_is_left_for_it() {
    let (header, _) = signer().sign(content(None), None, u64::MAX);
    assert_eq!(format!("{HEADER}: {header}\r\n").len(), HEADER_BYTES);
}

#[test]
fn a_signature_holds_for_one_bucket_key_and_value() {
    let (trusted, header) = ([Signer::generate().public_key(), signer().public_key()], Some(text("/spec/signature")));
    let (signed, other_bucket) = (content(Some(text("/spec/value"))), BucketName::new("other").unwrap());
    assert!(verify(&trusted, signed, header).is_ok());
    assert!(verify(&trusted[..1], signed, header).is_err());
    assert!(verify(&trusted, signed, None).is_err());
    let moved = [Content { bucket: &other_bucket, ..signed }, Content { key: "other.spec", ..signed }];
    for other in moved.into_iter().chain([content(Some("{}")), content(None)]) {
        assert!(verify(&trusted, other, header).is_err());
    }
    assert!(verify(&trusted, content(Some("")), Some(text("/tombstone/signature"))).is_err());
}

#[test]
fn an_older_entry_passes_only_with_the_same_value_or_once_the_newer_ones_key_is_dropped() {
    let (old, new) = (signer(), Signer::generate());
    let both = [old.public_key(), new.public_key()];
    let stamp = |signer: &Signer, counter| Stamp { signer: signer.id(), counter };
    let known = Newest::after(None, &both, content(Some("a")), stamp(&old, 5)).unwrap();
    let after = |trusted, value, stamp| Newest::after(Some(&known), trusted, content(value), stamp);

    assert!(after(&both, Some("b"), stamp(&old, 6)).is_ok());
    assert!(after(&both, Some("b"), stamp(&old, 5)).is_err());
    assert!(after(&both, None, stamp(&new, 4)).is_err());
    assert_eq!(after(&both, Some("a"), stamp(&old, 4)).as_ref(), Ok(&known));
    assert!(after(&both[1..], Some("b"), stamp(&new, 4)).is_ok());
}

#[test]
fn the_secret_of_the_vectors_opens_in_its_own_place_only() {
    let (device, plain, string) = (device(), text("/secret/plain"), text("/secret/sealed"));
    let at = Location { bucket: &BUCKET, key: &KEY, path: text("/secret/path") };
    assert_eq!(sealed::mac(&signer(), device.public_key(), at, plain), text("/secret/mac"));

    let spec = json!({"wifi": {"password": string}});
    let mut value = spec.clone();
    assert_eq!(device.open_secrets(&BUCKET, &KEY, &mut value).unwrap(), [plain]);
    assert_eq!(value, json!({"wifi": {"password": plain}}));

    let other_key = RecordKey::from_base("com_example_kiosk.berlin.hall", Form::Split).unwrap();
    assert!(device.open_secrets(&BUCKET, &other_key, &mut spec.clone()).is_err());
    assert!(device.open_secrets(&BucketName::new("other").unwrap(), &KEY, &mut spec.clone()).is_err());
    assert!(device.open_secrets(&BUCKET, &KEY, &mut json!({"wifi/password": string})).is_err());
    assert!(DeviceIdentity::generate().unwrap().open_secrets(&BUCKET, &KEY, &mut spec.clone()).is_err());
}

#[test]
fn the_copy_of_the_vectors_opens() {
    let copy = BASE64.decode(text("/copy/sealed")).unwrap();
    assert_eq!(device().open_copy(&copy).unwrap(), text("/copy/plain").as_bytes());
}

#[test]
fn a_request_and_its_reply_are_as_in_the_vectors() {
    assert_eq!(Request::sign(&device(), &BUCKET, &KEY, NONCE), message("request"));
    let request = Request::parse(&BUCKET, &message("request")).unwrap();
    assert!(request.is_signed(&message("request")));
    assert_eq!(request.answer(&signer(), &BUCKET, Reply::Pending), message("reply"));

    assert_eq!(Reply::verify(&[signer().public_key()], &message("reply"), NONCE), Some(Reply::Pending));
    assert_eq!(Reply::verify(&[signer().public_key()], &message("reply"), [0; 16]), None);
    assert_eq!(Reply::verify(&[Signer::generate().public_key()], &message("reply"), NONCE), None);
}

#[test]
fn fuzzed_signature_headers_pass_only_if_they_say_the_same() {
    let (trusted, signed) = ([signer().public_key()], content(Some(text("/spec/value"))));
    let valid = verify(&trusted, signed, Some(text("/spec/signature"))).unwrap();
    fuzz::cases(1_000, |rng| {
        match verify(&trusted, signed, Some(&fuzz::mutated_text(text("/spec/signature"), &["v1 ", "v2", "+"], rng))) {
            Ok(stamp) => assert_eq!(stamp, valid),
            Err(error) => return !error.to_string().contains("unknown format"),
        }
        true
    });
}

#[test]
fn fuzzed_sealed_strings_open_to_nothing_but_their_secret() {
    let device = device();
    fuzz::cases(1_000, |rng| {
        let string = fuzz::mutated_text(text("/secret/sealed"), &[":", "splitkey-sealed-v1:"], rng);
        let opened = device.open_secrets(&BUCKET, &KEY, &mut json!({"wifi": {"password": string}}));
        assert!(opened.iter().flatten().all(|plain| plain == text("/secret/plain")), "{string}");
        sealed::marker(&string).is_some()
    });
}

#[test]
fn fuzzed_requests_name_one_key_and_are_signed_only_if_unchanged() {
    let valid = message("request");
    fuzz::cases(2_000, |rng| {
        let changed = Message { payload: fuzz::mutated(&valid.payload, &[".*", ".>"], rng).into(), ..valid.clone() };
        let Some(request) = Request::parse(&BUCKET, &changed) else { return false };
        assert!(!request.key.base().contains(['*', '>', ' ']), "{request:?}");
        assert_eq!(request.is_signed(&changed), changed == valid);
        true
    });
}

#[test]
fn fuzzed_keys_and_ids_read_back_as_they_print() {
    fn round_trips<T: std::str::FromStr + ToString + PartialEq>(text: &str) -> bool {
        text.parse::<T>().inspect(|it| assert!(it.to_string().parse::<T>().is_ok_and(|again| again == *it))).is_ok()
    }
    let artifact = ArtifactId::of(&b"abc"[..]).unwrap().to_string();
    assert_eq!(artifact, "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    fuzz::cases(3_000, |rng| round_trips::<DeviceKey>(&fuzz::mutated_text(text("/device/public"), &[], rng)));
    fuzz::cases(3_000, |rng| round_trips::<TrustedKey>(&fuzz::mutated_text(text("/space/public"), &[], rng)));
    fuzz::cases(3_000, |rng| {
        let text = fuzz::mutated_text(&artifact, &["sha256:"], rng);
        assert!(ArtifactId::all_in(&text).all(|id| text.to_lowercase().contains(&id.to_string())));
        round_trips::<ArtifactId>(&text)
    });
}
