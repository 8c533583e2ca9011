//! How a rule spells the name of a property.

use crate::schema::fixed_regex::{compiled, is_match};

const RESERVED: &str = "true false null in as break const continue else for function if import let loop package namespace return var void while";
const ESCAPES: [(&str, &str); 4] = [("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__")];

/// `None` for a name that no rule can spell.
pub(in crate::schema) fn escape(name: &str) -> Option<String> {
    if RESERVED.split(' ').any(|word| word == name) {
        return Some(format!("__{name}__"));
    }
    let escaped = || ESCAPES.iter().fold(name.to_owned(), |name, (plain, escaped)| name.replace(plain, escaped));
    is_match!(name, "^[-A-Za-z_./][-A-Za-z0-9_./]*$").then(escaped)
}

pub(in crate::schema) fn unescape(field: &str) -> String {
    if let Some(word) =
        RESERVED.split(' ').find(|word| field.strip_prefix("__").and_then(|rest| rest.strip_suffix("__")) == Some(word))
    {
        return word.to_owned();
    }
    let plain = |found: &regex::Captures<'_>| {
        ESCAPES.iter().find(|(_, escaped)| *escaped == &found[0]).map_or("", |(plain, _)| plain)
    };
    compiled!("__(underscores|dot|dash|slash)__").replace_all(field, plain).into_owned()
}
