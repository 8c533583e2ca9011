//! Says in words what is wrong with a certificate, where rustls gives the name of a Rust variant.

use std::time::{Duration, UNIX_EPOCH};

const UNTRUSTED: &str = "is not signed by a trusted authority: give the client the CA certificate that issued it, and \
                         have the server send its intermediate certificates";
const NOT_FOR_SERVERS: &str = "is not issued for servers: its extended key usage lacks serverAuth";
const MALFORMED: &str = "is not a well-formed X.509 certificate";

/// What rustls and webpki call a certificate's fault, and the rest of a sentence about that certificate.
const FAULTS: &[(&str, &str)] = &[
    ("UnknownIssuer", UNTRUSTED),
    ("BadSignature", "is not signed by the trusted authority whose name it bears: was the CA replaced?"),
    ("CaUsedAsEndEntity", "is a CA certificate: issue the server one of its own, with CA:FALSE"),
    ("EndEntityUsedAsCa", "is signed by a certificate that is not a CA"),
    ("UnsupportedCertVersion", "is X.509 version 1: issue it again as version 3, with a subjectAltName"),
    ("UnsupportedSignatureAlgorithm", "uses an unsupported signature or key type, such as SHA-1"),
    ("CriticalExtension", "has a critical extension that is not supported"),
    ("extended key usage", NOT_FOR_SERVERS),
    ("InvalidPurpose", NOT_FOR_SERVERS),
    ("NameConstraint", "has a name that its authority may not issue"),
    ("PathLenConstraint", "has a longer chain than its authority allows"),
    ("Revoked", "is revoked"),
    ("Expired", "is valid at no time: it ends before it begins"),
    ("BadEncoding", MALFORMED),
    ("BadDer", MALFORMED),
];

/// The rest of a sentence about a certificate, from the text of the error that rustls gave for it.
pub(crate) fn fault(error: &str) -> String {
    if let Some(end) = time_after("not valid after ", error) {
        format!("or one of its issuers expired at {end}: renew it, or correct the client's clock")
    } else if let Some(start) = time_after("not valid before ", error) {
        format!("or one of its issuers is not valid until {start}: check the client's clock")
    } else {
        let known = FAULTS.iter().find(|(name, _)| error.contains(name));
        known.map_or("breaks a rule of X.509 for TLS certificates", |(_, fault)| fault).to_owned()
    }
}

/// The Unix time that follows `label`. The error's other times change at each attempt, and so would a status.
fn time_after(label: &str, error: &str) -> Option<humantime::Rfc3339Timestamp> {
    /// The end of the year 9999, past which RFC 3339 has no form.
    const LAST_SECOND: u64 = 253_402_300_799;
    let seconds: u64 = error.split_once(label)?.1.split(' ').next()?.parse().ok()?;
    Some(humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND))))
}
