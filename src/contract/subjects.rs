//! Where a bucket's devices enrol, and where its artifacts are kept.

use sha2::{Digest, Sha256};

use super::BucketName;

/// The longest bucket name that leaves room, in a stream's 255 bytes, for `OBJ_` and `_artifacts`.
const LONGEST_WHOLE_NAME: usize = 241;

/// The core subject on which a device asks to be enrolled, or for a new login.
pub(crate) fn enrollment_request(bucket: &BucketName, fingerprint: &str) -> String {
    format!("splitkey.enroll.{bucket}.{fingerprint}")
}

/// The core subject on which it is answered.
pub(crate) fn enrollment_reply(bucket: &BucketName, fingerprint: &str) -> String {
    format!("splitkey.enrolled.{bucket}.{fingerprint}")
}

/// The name of the NATS object store.
pub(crate) fn artifact_store(bucket: &BucketName) -> String {
    if bucket.as_str().len() <= LONGEST_WHOLE_NAME {
        format!("{bucket}_artifacts")
    } else {
        format!("{}_artifacts", hex::encode(Sha256::digest(bucket.as_str())))
    }
}
