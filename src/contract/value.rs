use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Revision;

/// The member of every status that names the spec which it answers.
pub const OBSERVED_SPEC_REVISION: &str = "observedSpecRevision";

/// The largest integer that every JSON reader holds exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Why a value is not a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidStatus {
    /// It is not an object.
    #[error("the status is not a JSON object")]
    NotAnObject,
    /// It names no spec revision.
    #[error("the status has no {OBSERVED_SPEC_REVISION}")]
    Missing,
    /// What it names is no revision.
    #[error("the status's {OBSERVED_SPEC_REVISION} is not an integer from 0 to 2^53-1")]
    NotARevision,
}

/// The revision of the spec that a status answers.
///
/// # Errors
/// If the value is not a status.
pub fn observed_spec_revision(status: &Value) -> Result<Revision, InvalidStatus> {
    let members = status.as_object().ok_or(InvalidStatus::NotAnObject)?;
    let observed = members.get(OBSERVED_SPEC_REVISION).ok_or(InvalidStatus::Missing)?;
    // JSON has one type of number, so `7.0` is the integer 7. A double prints without a fraction if it has none.
    let integer = observed.as_u64().or_else(|| observed.as_f64()?.to_string().parse().ok());
    integer.filter(|&n| n <= MAX_SAFE_INTEGER).map(Revision::new).ok_or(InvalidStatus::NotARevision)
}

/// The RFC 8785 form of a value. It rounds integers above 2^53, so compare values themselves, not this text.
///
/// ```
/// let value = serde_json::json!({"b": 1.0, "a": [1e21]});
/// assert_eq!(splitkey::contract::canonical_json(&value)?, r#"{"a":[1e+21],"b":1}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
///
/// # Errors
/// If the value holds a number that is no finite double.
pub fn canonical_json(value: &Value) -> Result<String, serde_json::Error> {
    serde_json_canonicalizer::to_string(value)
}

/// The SHA-256 of a value's [canonical form](canonical_json), in lowercase hex.
///
/// # Errors
/// If the value has no canonical form.
pub fn digest(value: &Value) -> Result<String, serde_json::Error> {
    Ok(hex::encode(Sha256::digest(canonical_json(value)?)))
}
