/// Why a key, a signature or a sealed value is refused. It never quotes a private key or a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TrustError(String);

impl TrustError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<crate::crypto::KeyError> for TrustError {
    fn from(error: crate::crypto::KeyError) -> Self {
        Self(error.to_string())
    }
}
