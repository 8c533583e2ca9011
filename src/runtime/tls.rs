//! The one TLS provider of every client in the process.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

pub(crate) fn install_crypto_provider() {
    // The only error is that it is installed already.
    drop(Arc::unwrap_or_clone(provider()).install_default());
}
