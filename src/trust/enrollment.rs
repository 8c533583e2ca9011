//! A device's request to be enrolled or for a new login, and the operator's reply.
//!
//! Each is JSON, with a header that signs its subject and its bytes. The subject names the bucket and the device.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

use super::device::{DeviceIdentity, DeviceKey};
use super::signature::{Signer, TrustedKey};
use crate::contract::{BucketName, Form, RecordKey, subjects};
use crate::crypto::{Identity, framed};

const VERSION: u32 = 1;
const REQUEST_LABEL: &[u8] = b"splitkey enrollment request v1";
const REPLY_LABEL: &[u8] = b"splitkey enrollment reply v1";
/// A longer request is refused unread. The longest key takes 2,048 bytes.
const MAX_REQUEST_BYTES: usize = 4096;

pub(crate) type Nonce = [u8; 16];

/// A signed message as it travels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Message {
    pub(crate) subject: String,
    /// The value of the signature header: `v1 <signature>`.
    pub(crate) signature: String,
    pub(crate) payload: bytes::Bytes,
}

impl Message {
    fn sign(identity: &Identity, label: &[u8], subject: String, body: &impl Serialize) -> Self {
        // These bodies have only text and numbers, which always serialise.
        let payload = serde_json::to_vec(body).unwrap_or_default();
        let signature = identity.sign(&framed(&[label, subject.as_bytes(), &payload]));
        Self { subject, signature: format!("v1 {}", BASE64.encode(signature)), payload: payload.into() }
    }

    fn is_signed(&self, label: &[u8], check: impl Fn(&[u8], &[u8; 64]) -> bool) -> bool {
        let signature = || BASE64.decode(self.signature.strip_prefix("v1 ")?).ok()?.try_into().ok();
        signature().is_some_and(|it| check(&framed(&[label, self.subject.as_bytes(), &self.payload]), &it))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestBody {
    version: u32,
    key: String,
    public_key: String,
    #[serde(with = "hex")]
    nonce: Nonce,
}

#[derive(Serialize, Deserialize)]
struct ReplyBody {
    version: u32,
    #[serde(with = "hex")]
    nonce: Nonce,
    #[serde(flatten)]
    reply: Reply,
}

/// A device's claim to a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub(crate) key: RecordKey,
    pub(crate) device: DeviceKey,
    nonce: Nonce,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub(crate) enum Reply {
    /// With no `login`, the device logs in by its NKey alone.
    Approved {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        login: Option<Credential>,
    },
    Pending,
    Refused {
        reason: String,
    },
}

/// A NATS user JWT, and its times in seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Credential {
    pub(crate) jwt: String,
    pub(crate) issued_at: u64,
    pub(crate) expires_at: u64,
}

impl Request {
    pub(crate) fn sign(identity: &DeviceIdentity, bucket: &BucketName, key: &RecordKey, nonce: Nonce) -> Message {
        let device = identity.public_key();
        let body = RequestBody { version: VERSION, key: key.to_string(), public_key: device.to_string(), nonce };
        let subject = subjects::enrollment_request(bucket, &device.fingerprint());
        Message::sign(&identity.signing, REQUEST_LABEL, subject, &body)
    }

    /// Reads a request without checking its signature, which costs far more. See [`Self::is_signed`].
    pub(crate) fn parse(bucket: &BucketName, message: &Message) -> Option<Self> {
        let payload = Some(&message.payload).filter(|payload| payload.len() <= MAX_REQUEST_BYTES)?;
        let body = serde_json::from_slice::<RequestBody>(payload).ok().filter(|body| body.version == VERSION)?;
        let (key, device) = (RecordKey::from_base(&body.key, Form::Split).ok()?, body.public_key.parse().ok()?);
        let request = Self { key, device, nonce: body.nonce };
        (message.subject == subjects::enrollment_request(bucket, &request.device.fingerprint())).then_some(request)
    }

    /// Whether the message that this was read from was signed by the device that it names.
    pub(crate) fn is_signed(&self, message: &Message) -> bool {
        message.is_signed(REQUEST_LABEL, |bytes, signature| self.device.signed(bytes, signature))
    }

    /// The reply, on the subject that follows from the device's key.
    pub(crate) fn answer(&self, signer: &Signer, bucket: &BucketName, reply: Reply) -> Message {
        let subject = subjects::enrollment_reply(bucket, &self.device.fingerprint());
        Message::sign(&signer.0, REPLY_LABEL, subject, &ReplyBody { version: VERSION, nonce: self.nonce, reply })
    }
}

impl Reply {
    /// `None` unless a trusted key signed it, in answer to the request with this nonce.
    pub(crate) fn verify(trusted: &[TrustedKey], message: &Message, nonce: Nonce) -> Option<Self> {
        let check = |bytes: &[u8], signature: &[u8; 64]| trusted.iter().any(|key| key.0.signed(bytes, signature));
        let payload = message.is_signed(REPLY_LABEL, check).then_some(&message.payload)?;
        let body = serde_json::from_slice::<ReplyBody>(payload).ok()?;
        (body.version == VERSION && body.nonce == nonce).then_some(body.reply)
    }
}
