//! The configuration as it is written.
//!
//! Every field is optional text, and unknown fields are collected, so that one mistake does not hide the next. Text
//! also keeps `0640` and `1.10` as they were typed.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};

pub(super) type Unknown = BTreeMap<String, Option<IgnoredAny>>;

/// Declares a YAML object with the given fields, and `FIELDS`, their names.
macro_rules! section {
    ($name:ident { $($(#[$option:meta])* $field:ident = $key:literal: $type:ty,)* }) => {
        #[derive(Default, Deserialize)]
        #[serde(expecting = "an object")]
        pub(in crate::agent) struct $name {
            $(#[serde(rename = $key)] $(#[$option])* pub(in crate::agent) $field: Option<$type>,)*
            #[serde(flatten)]
            pub(in crate::agent) unknown: Unknown,
        }

        impl $name {
            pub(super) const FIELDS: &[&str] = &[$($key),*];
        }
    };
}

section!(Config {
    nats = "nats": Nats,
    space = "space": String,
    bucket = "bucket": String,
    key = "key": String,
    state_dir = "stateDir": String,
    presence = "presence": String,
    #[serde(default, deserialize_with = "even_if_null")]
    trust = "trust": List,
    enroll = "enroll": bool,
    files = "files": Vec<File>,
    apply = "apply": Command,
    check = "check": Check,
    reconnect_within = "reconnectWithin": String,
    once = "once": Vec<Once>,
    teardown = "teardown": Command,
});

section!(Nats {
    servers = "servers": List,
    auth = "auth": Auth,
    tls = "tls": Tls,
    js_domain = "jsDomain": String,
    inbox_prefix = "inboxPrefix": String,
});

section!(Auth {
    creds_file = "credsFile": String,
    nkey_file = "nkeyFile": String,
    token_file = "tokenFile": String,
    username = "username": String,
    password_file = "passwordFile": String,
});

section!(Tls {
    ca_file = "caFile": String,
    cert_file = "certFile": String,
    key_file = "keyFile": String,
    handshake_first = "handshakeFirst": bool,
});

section!(File {
    path = "path": String,
    from = "from": String,
    format = "format": String,
    mode = "mode": String,
    owner = "owner": String,
    group = "group": String,
});

section!(Command {
    run = "run": List,
    timeout = "timeout": String,
});

section!(Check {
    run = "run": List,
    timeout = "timeout": String,
    every = "every": String,
    within = "within": String,
});

section!(Once {
    when = "when": String,
    run = "run": List,
    timeout = "timeout": String,
});

/// A field that is there with no value, as a template leaves it, must not count as absent.
fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<List>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

/// A list of text. A single value in its place, the usual mistake, reads as an empty list.
#[derive(Default)]
pub(in crate::agent) struct List(pub(in crate::agent) Vec<String>);

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for List {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push(item);
        }
        Ok(self)
    }
}
