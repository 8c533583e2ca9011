//! Says in words why an attempt to connect failed.
//!
//! It reads the text of errors, which is all that the client keeps of a failed attempt to reconnect. That text holds
//! the names of Rust variants and methods. The tests provoke each case on a real server, and so notice new wording.

use crate::certificate;

const CLOSED: &str = "the server closed the connection before the login: it may refuse the client certificate or \
                      expect one, or expect TLS before its greeting";

/// A part of an error's text, and its meaning. The first that matches counts.
const FAILURES: &[(&str, &str)] = &[
    (
        "alert: CertificateRequired",
        "the server requires a client certificate, and got none from an authority that it trusts",
    ),
    ("alert: CertificateExpired", "the server refused the client certificate, which has expired or is not valid yet"),
    ("alert: UnknownCA", "the server refused the client certificate, as it does not trust its authority"),
    ("alert: BadCertificate", "the server refused the client certificate, or requires one"),
    ("alert: Certificate", "the server refused the client certificate"),
    ("alert: UnsupportedCertificate", "the server does not support the client certificate's type"),
    ("alert: ProtocolVersion", "the server offers neither TLS 1.2 nor TLS 1.3"),
    ("alert: HandshakeFailure", "the server requires a client certificate, or shares no TLS cipher with the client"),
    ("alert: UnrecognisedName", "the server has no certificate for this host name"),
    ("received fatal alert", "the server broke off the TLS handshake: its log says why"),
    ("peer is incompatible", "the server shares no TLS version or cipher with the client"),
    ("peer misbehaved", "the server broke the rules of the TLS handshake"),
    (
        "received corrupt message",
        "the server answered without TLS: it has none on this port, or starts it only after its greeting",
    ),
    ("does not offer it", "TLS is required, but the server does not offer it"),
    ("is a ws:// URL", "TLS is required, but a ws:// URL has none: use wss://"),
    ("got status code 400", "the server refused the WebSocket request with HTTP 400: if it expects TLS, use wss://"),
    ("invalid HTTP version", "the server does not speak WebSocket on this port: use nats:// or tls://"),
    (
        "could not add certificate or key",
        "the client key is not its certificate's or is of an unsupported type, or the certificate is X.509 version 1",
    ),
    ("could not load private key", "the client key's file holds no unencrypted PEM private key"),
    ("could not load certificates", "a certificate's file holds PEM that is damaged or cut short"),
    ("tls handshake eof", CLOSED),
    ("close_notify", CLOSED),
    ("expected INFO, got nothing", CLOSED),
    ("broken pipe", CLOSED),
    ("Broken pipe", CLOSED),
    ("reset by peer", CLOSED),
];

/// The cause of a failed attempt, from the text of the client's error.
pub(super) fn explain(error: &str) -> String {
    // The names come from the server, so this is tried before any text that a name could imitate.
    if let Some((_, names)) = error.split_once("\" is not valid for ") {
        let names = names.split_once("; tls_server_name()").map_or(names, |(names, _)| names);
        return format!("the server's certificate is not valid for {names} (only its subjectAltName counts)");
    }
    if error.contains("invalid peer certificate") {
        return format!("the server's certificate {}", certificate::fault(error));
    }
    if error.contains("could not load certs") {
        return format!("a CA certificate {}", certificate::fault(error));
    }
    if error == "timed out" {
        return "timed out before the server's greeting or answer: it may be out of reach, expect TLS before its \
                greeting, or expect WebSocket"
            .to_owned();
    }
    FAILURES.iter().find(|(part, _)| error.contains(part)).map_or(error, |(_, meaning)| meaning).to_owned()
}
