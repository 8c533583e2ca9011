//! Certificates, sound and faulty.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use super::saved;

pub(super) fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub(super) fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", base64(der))
}

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

pub(super) struct Identity {
    pub(super) der: Vec<u8>,
    pub(super) key: String,
}

impl Authority {
    pub(super) fn named(name: &str) -> Self {
        let mut params = CertificateParams::default();
        make_authority(&mut params);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub(super) fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for 127.0.0.1.
    pub(super) fn issue(&self) -> Identity {
        self.issue_with(|_| ())
    }

    pub(super) fn issue_with(&self, change: impl FnOnce(&mut CertificateParams)) -> Identity {
        let (mut params, key) = (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
        change(&mut params);
        Identity { der: params.signed_by(&key, &self.0).unwrap().der().to_vec(), key: key.serialize_pem() }
    }
}

pub(super) fn make_authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

pub(super) fn expire(params: &mut CertificateParams) {
    params.not_after = rcgen::date_time_ymd(2020, 1, 2);
}

impl Identity {
    pub(super) fn pem(&self) -> String {
        pem("CERTIFICATE", &self.der)
    }

    /// rcgen writes only version 3. The signature no longer fits, but a parser stops at the version.
    pub(super) fn version_1(mut self) -> Self {
        let field = self.der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap();
        self.der[field + 4] = 0;
        self
    }

    /// A server's `tls` block.
    pub(super) fn tls_block(&self, options: &str) -> String {
        let (certificate, key) = (json!(saved(self.pem())), json!(saved(&self.key)));
        format!("tls {{\ncert_file: {certificate}\nkey_file: {key}\ntimeout: 60\n{options}\n}}")
    }
}
