//! Network and mail addresses, as the API server reads them.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::LazyLock;

use crate::schema::fixed_regex::{compiled, is_match};

/// An address whose numbers may have leading zeros, which Kubernetes has always allowed.
fn lenient_ip(text: &str) -> Option<IpAddr> {
    compiled!(r"(^|[.:])0+([[:xdigit:]])").replace_all(text, "$1$2").parse().ok()
}

pub(super) fn is_ipv4(text: &str) -> bool {
    text.contains('.') && lenient_ip(text).is_some()
}

pub(super) fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok()
}

pub(super) fn is_cidr(text: &str) -> bool {
    let Some((ip, prefix)) = text.split_once('/').filter(|(_, prefix)| !prefix.starts_with('+')) else { return false };
    lenient_ip(ip).zip(prefix.parse::<u8>().ok()).is_some_and(|(ip, bits)| bits <= if ip.is_ipv4() { 32 } else { 128 })
}

pub(super) fn is_mac(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_hexdigit).count();
    [12, 16, 40].contains(&digits)
        && is_match!(
            text,
            r"^([[:xdigit:]]{2}((:[[:xdigit:]]{2})+|(-[[:xdigit:]]{2})+)|[[:xdigit:]]{4}(\.[[:xdigit:]]{4})+)$"
        )
}

/// A name with no dot may have a dash only in second place, and the last label of any other is all letters.
pub(super) fn is_hostname(text: &str) -> bool {
    text.len() <= 255
        && text.split('.').all(|label| label.len() <= 63)
        && is_match!(text, r"^([0-9\pS\pL]-?[0-9\pS\pL]*|([0-9\pS\pL]([-0-9\pS\pL]*[0-9\pS\pL])?\.)+\pL{2,})$")
}

/// What may stand in an HTTP request: an absolute URI, an absolute path, or `*`.
pub(in crate::schema) fn is_uri(text: &str) -> bool {
    let scheme = compiled!("^[A-Za-z][-+.A-Za-z0-9]*:").find(text);
    let rest = &text[scheme.map_or(0, |scheme| scheme.end())..];
    let rest = rest.split_once('?').map_or(rest, |(before, _)| before);
    if text.chars().any(|c| c.is_ascii_control()) {
        return false;
    }
    if !rest.starts_with('/') {
        return scheme.is_some() || text == "*";
    }
    let Some(rest) = rest.strip_prefix("//").filter(|_| scheme.is_some()) else { return has_whole_escapes(rest) };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    is_match!(user, r"^[-[:alnum:]._:~!$&'()*+,;=%@]*$")
        && has_whole_escapes(user)
        && is_host(host)
        && has_whole_escapes(path)
}

fn has_whole_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|after| is_match!(after, "^[[:xdigit:]]{2}"))
}

fn is_host(host: &str) -> bool {
    if let Some(found) = compiled!(r"^\[([^%]*)(%25[-[:word:].~]+)?\](:[0-9]*)?$").captures(host) {
        return is_ipv6(&found[1]);
    }
    host.rsplit_once(':').is_none_or(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        && is_match!(host, r#"^([-[:word:].~!$&'()*+,;=:\]<>"[:^ascii:]]|%25|%[89a-fA-F][[:xdigit:]])*$"#)
}

/// One mailbox of RFC 5322, with or without a display name, or a group of one.
pub(super) fn is_email(text: &str) -> bool {
    static MAILBOX: LazyLock<String> = LazyLock::new(|| {
        let atom = r"[-[:alnum:]!#$%&'*+/=?^_`{|}~[:^ascii:]]";
        let quoted = r#"(?:[^"\\[:cntrl:]]|\t|\\[\t[:^cntrl:]])"#;
        let dotted = format!(r"{atom}+(?:\.{atom}+)*");
        let address = format!(r#"[ \t]*(?:{dotted}|"{quoted}+")@[ \t]*(?:{dotted}|\[[[:xdigit:].:]+\])"#);
        let comments = r"(?:\((?:[^()\\]|\\.|\([^()]*\))*\)[ \t]*)*";
        let name = format!(r#"(?:(?:{atom}|\.|"{quoted}*")[ \t]*)+{comments}"#);
        let mailbox = format!(r"[ \t]*(?:{address}|(?:{name})?<{address}>)[ \t]*{comments}");
        format!(r"^(?:{mailbox}|[ \t]*{name}:{mailbox};[ \t]*{comments})$")
    });
    let mut literals = compiled!(r"@[ \t]*\[([[:xdigit:].:]+)\]").captures_iter(text);
    is_match!(text, &MAILBOX) && literals.all(|found| found[1].parse::<IpAddr>().is_ok())
}
