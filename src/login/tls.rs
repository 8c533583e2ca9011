//! Builds a TLS configuration from PEM, and says what is wrong with a certificate or a key that cannot be used.

use std::sync::Arc;

use async_nats::ConnectOptions;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

use super::input::{Input, Invalid};

#[derive(Default)]
pub(crate) struct Tls {
    /// The authorities to trust, in place of the system's.
    pub(crate) ca: Option<Input>,
    /// The client's certificate and then its issuers, for mutual TLS.
    pub(crate) certificate: Option<Input>,
    pub(crate) key: Option<Input>,
    /// Starts TLS before the server's greeting.
    pub(crate) handshake_first: bool,
}

impl Tls {
    pub(super) fn apply(&self, options: ConnectOptions) -> Result<ConnectOptions, Invalid> {
        let options = if self.handshake_first { options.tls_first() } else { options.require_tls(true) };
        let Some(given) = self.ca.as_ref().or(self.certificate.as_ref()).or(self.key.as_ref()) else {
            return Ok(options);
        };
        let provider = Arc::new(aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| given.invalid(format_args!("cannot be used: {error}")))?
            .with_root_certificates(roots(self.ca.as_ref())?);
        Ok(options.tls_client_config(match (&self.certificate, &self.key) {
            (None, None) => config.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let identity = identity(certificate, key, &provider)?;
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            (Some(half), None) | (None, Some(half)) => {
                return Err(half.invalid("stands alone: mutual TLS needs both a certificate and its key"));
            }
        }))
    }
}

/// A bundle may hold certificates that cannot be used, as long as one can.
fn roots(ca: Option<&Input>) -> Result<RootCertStore, Invalid> {
    let mut roots = RootCertStore::empty();
    let Some(ca) = ca else {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        return Ok(roots);
    };
    let refusal = certificates(ca)?.into_iter().filter_map(|certificate| roots.add(certificate).err()).last();
    match refusal {
        Some(error) if roots.is_empty() => {
            Err(ca.invalid(format_args!("holds no usable certificate: the last one {}", fault(&error))))
        }
        _ => Ok(roots),
    }
}

fn identity(certificate: &Input, key: &Input, provider: &CryptoProvider) -> Result<CertifiedKey, Invalid> {
    let identity = CertifiedKey::new(certificates(certificate)?, signing_key(key, provider)?);
    let has_the_key = |other: &CertificateDer<'static>| {
        CertifiedKey::new(vec![other.clone()], identity.key.clone()).keys_match().is_ok()
    };
    match identity.keys_match() {
        Ok(()) => Ok(identity),
        Err(_) if identity.cert.iter().any(has_the_key) => {
            Err(certificate.invalid("is in the wrong order: put the client's own certificate before its issuers"))
        }
        Err(rustls::Error::InconsistentKeys(_)) => {
            Err(key.invalid(format_args!("is not the private key of {}", certificate.name())))
        }
        Err(error) => Err(certificate.invalid(fault(&error))),
    }
}

fn fault(error: &rustls::Error) -> String {
    crate::certificate::fault(&error.to_string())
}

fn pem(input: &Input) -> Result<&str, Invalid> {
    input.text().map_err(|_| input.invalid("is not PEM text: if it is DER or PKCS #12, convert it with openssl"))
}

fn certificates(input: &Input) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    match CertificateDer::pem_slice_iter(pem(input)?.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => Err(input.invalid("holds no PEM certificate")),
        Ok(certificates) => Ok(certificates),
        Err(_) => Err(input.invalid("holds PEM that is damaged or cut short")),
    }
}

fn signing_key(input: &Input, provider: &CryptoProvider) -> Result<Arc<dyn SigningKey>, Invalid> {
    let pem = pem(input)?;
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|error| {
        // PKCS #8 marks encryption in the label, and OpenSSL's older format in a header.
        input.invalid(if pem.contains("BEGIN ENCRYPTED PRIVATE KEY") || pem.contains("Proc-Type: 4,ENCRYPTED") {
            "is encrypted: remove its passphrase with `openssl pkey`"
        } else if matches!(error, rustls::pki_types::pem::Error::NoItemsFound) {
            "holds no PEM private key in PKCS #8, PKCS #1 or SEC 1 form"
        } else {
            "holds PEM that is damaged or cut short"
        })
    })?;
    provider.key_provider.load_private_key(key).map_err(|_| {
        input.invalid(
            "is damaged, or of an unsupported type: use RSA of 2048 to 8192 bits, \
             ECDSA on P-256, P-384 or P-521, or Ed25519",
        )
    })
}
