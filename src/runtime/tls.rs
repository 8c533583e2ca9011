//! The one TLS provider of every client in the process.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but kube and async-nats build on it, with no CMake"
)]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn install_crypto_provider() {
    // The only error is that it is installed already.
    drop(Arc::unwrap_or_clone(provider()).install_default());
}
