//! Kubernetes' functions on URLs. `kube-cel` normalises a URL as a browser does, and Go leaves it as it was written.

use std::collections::HashMap;
use std::sync::Arc;

use kube::core::cel::cel::Value;
use kube::core::cel::cel::objects::Opaque;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::schema::fixed_regex::{compiled, is_match};
use crate::schema::format::is_uri;

/// What Go escapes in a path.
const PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

#[derive(Debug, Eq, PartialEq)]
pub(super) struct Url(Arc<String>);

impl Opaque for Url {
    fn runtime_type_name(&self) -> &'static str {
        "kubernetes.URL"
    }
}

impl Url {
    pub(super) fn parse(text: &Arc<String>) -> Option<Value> {
        is_uri(text).then(|| Value::Opaque(Arc::new(Self(text.clone()))))
    }

    pub(super) fn get(&self, method: &str) -> Option<Value> {
        let parts = compiled!(
            r"^(?:(?<scheme>[^:/?#]+):)?(?://(?:[^/?#]*@)?(?<host>[^/?#]*))?(?:(?<path>/[^?#]*)|[^?#]*)(?:\?(?<query>[^#]*))?"
        )
        .captures(&self.0)?;
        let capture = |name| parts.name(name).map_or("", |found| found.as_str());
        let (host, path) = (capture("host"), capture("path"));
        let (name, port) = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((host, ""));
        Some(match method {
            "getScheme" => capture("scheme").to_ascii_lowercase().into(),
            "getHost" => host.into(),
            "getHostname" => name.trim_matches(['[', ']']).into(),
            "getPort" => port.into(),
            "getEscapedPath" if is_match!(path, r"^[-[:word:].~$&+,/:;=@!'()*\[\]%]*$") => path.into(),
            "getEscapedPath" => percent_encode(&percent_decode_str(path).collect::<Vec<_>>(), PATH).to_string().into(),
            "getQuery" => query(capture("query")).into(),
            _ => return None,
        })
    }
}

fn query(text: &str) -> HashMap<String, Vec<String>> {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let mut values = HashMap::<_, Vec<_>>::new();
    for pair in text.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        values.entry(decode(name)).or_default().push(decode(value));
    }
    values
}
