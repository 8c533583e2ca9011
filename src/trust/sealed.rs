//! A secret in a spec: the string `splitkey-sealed-v1:<MAC>:<ciphertext>`, which one device can open at one place.
//!
//! Sealing the same secret twice gives two ciphertexts and one MAC. So values are compared by the [`marker`], which is
//! the string without its ciphertext. The MAC is keyed by the Space's signing key, and lets nobody else test a guess.

use std::convert::Infallible;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use super::device::{DeviceIdentity, DeviceKey};
use super::error::TrustError;
use super::signature::Signer;
use crate::contract::{BucketName, RecordKey, parse_json};
use crate::crypto::{Sealed, framed};

const PREFIX: &str = "splitkey-sealed-v1:";
const MAC_DIGITS: usize = 32;
const SECRET_LABEL: &[u8] = b"splitkey secret v1";
const MAC_LABEL: &[u8] = b"splitkey secret mac v1";
/// Starts a copy that a device has sealed to itself, and is its label.
const COPY_LABEL: &[u8] = b"splitkey sealed copy v1\n";

/// Where a secret belongs. It opens nowhere else.
#[derive(Clone, Copy)]
pub(crate) struct Location<'a> {
    pub(crate) bucket: &'a BucketName,
    pub(crate) key: &'a RecordKey,
    /// A JSON pointer into the value.
    pub(crate) path: &'a str,
}

impl Location<'_> {
    fn context(&self) -> Vec<u8> {
        framed(&[self.bucket.as_str().as_bytes(), self.key.base().as_bytes(), self.path.as_bytes()])
    }
}

pub(crate) fn mac(signer: &Signer, to: &DeviceKey, at: Location<'_>, plain: &str) -> String {
    hex::encode(&signer.0.derive(&[MAC_LABEL, &to.to_bytes(), &at.context(), plain.as_bytes()])[..MAC_DIGITS / 2])
}

/// The whole string. `None` if the device's key is one that nothing can be sealed to.
pub(crate) fn seal(to: &DeviceKey, at: Location<'_>, mac: &str, plain: &str) -> Option<String> {
    let sealed = to.sealing.seal(SECRET_LABEL, plain.as_bytes(), &at.context(), &mut rand::rng())?;
    Some(format!("{}:{}", marker_of(mac), BASE64.encode(sealed.to_bytes())))
}

pub(crate) fn marker_of(mac: &str) -> String {
    format!("{PREFIX}{mac}")
}

/// A sealed string without its ciphertext, or `None` for any other string.
pub(crate) fn marker(text: &str) -> Option<&str> {
    let (mac, _) = text.strip_prefix(PREFIX)?.split_at_checked(MAC_DIGITS).filter(|(_, rest)| rest.starts_with(':'))?;
    Some(&text[..PREFIX.len() + mac.len()])
}

/// A spec with each sealed string cut to its marker. `None` if it has none.
pub(super) fn without_ciphertexts(spec: &[u8]) -> Option<String> {
    let mut value = parse_json(spec).ok()?;
    first_in(&mut value)?;
    let Ok(()) = for_each(&mut value, "", &mut |_, text| {
        text.truncate(PREFIX.len() + MAC_DIGITS);
        Ok::<_, Infallible>(())
    });
    Some(value.to_string())
}

/// The JSON pointer of a value's first sealed string.
pub(crate) fn first_in(value: &mut Value) -> Option<String> {
    for_each(value, "", &mut |path, _| Err(path.to_owned())).err()
}

/// Calls `visit` with the JSON pointer and the text of each sealed string.
fn for_each<E>(
    value: &mut Value,
    path: &str,
    visit: &mut impl FnMut(&str, &mut String) -> Result<(), E>,
) -> Result<(), E> {
    match value {
        Value::String(text) if marker(text).is_some() => visit(path, text),
        Value::Array(items) => {
            items.iter_mut().enumerate().try_for_each(|(index, item)| for_each(item, &format!("{path}/{index}"), visit))
        }
        Value::Object(members) => members.iter_mut().try_for_each(|(name, member)| {
            for_each(member, &format!("{path}/{}", name.replace('~', "~0").replace('/', "~1")), visit)
        }),
        _ => Ok(()),
    }
}

impl DeviceIdentity {
    /// Replaces each sealed string in a spec's value by its plain text, and returns those texts.
    ///
    /// Anyone can seal a string to a device. Only the spec's signature shows who did, so call this in a worker that is
    /// [`trusting`](crate::store::Worker::trusting).
    ///
    /// # Errors
    /// If one was sealed to another device, or for another bucket, key or path.
    pub fn open_secrets(
        &self,
        bucket: &BucketName,
        key: &RecordKey,
        value: &mut Value,
    ) -> Result<Vec<String>, TrustError> {
        let mut opened = Vec::new();
        for_each(value, "", &mut |path, text| {
            *text = self.open(Location { bucket, key, path }, text).ok_or_else(|| {
                TrustError::new(format!("the secret at {path} is not sealed to this device for this key and path"))
            })?;
            opened.push(text.clone());
            Ok::<_, TrustError>(())
        })?;
        Ok(opened)
    }

    fn open(&self, at: Location<'_>, text: &str) -> Option<String> {
        let sealed = Sealed::from_bytes(&BASE64.decode(text.get(marker(text)?.len() + 1..)?).ok()?)?;
        String::from_utf8(self.sealing.open(SECRET_LABEL, &sealed, &at.context())?.to_vec()).ok()
    }

    /// Seals bytes to this device itself, for a copy on its disk.
    pub(crate) fn seal_copy(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let sealed = self.public_key().sealing.seal(COPY_LABEL, bytes, &[], &mut rand::rng())?;
        Some([COPY_LABEL, &sealed.to_bytes()].concat())
    }

    pub(crate) fn open_copy(&self, copy: &[u8]) -> Option<Vec<u8>> {
        Some(self.sealing.open(COPY_LABEL, &Sealed::from_bytes(copy.strip_prefix(COPY_LABEL)?)?, &[])?.to_vec())
    }
}
