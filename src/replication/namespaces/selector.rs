//! A label selector in the text form that `kubectl -l` takes.

use std::str::FromStr;

use crate::replication::protocol::Map;

/// Why a text is no selector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:.100?} is not a requirement such as team=shop, tier!=test, zone in (a, b) or !legacy")]
pub(super) struct InvalidSelector(String);

/// With no requirement it matches everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Selector(Vec<(String, Test)>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    pub(super) fn matches(&self, labels: &Map) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels.get(key);
            let number = || value?.parse::<i64>().ok();
            match test {
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
                Test::Above(limit) => number().is_some_and(|number| number > *limit),
                Test::Below(limit) => number().is_some_and(|number| number < *limit),
            }
        })
    }
}

impl FromStr for Selector {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, InvalidSelector> {
        let mut in_parentheses = false;
        let requirements = text.split(|character| {
            in_parentheses = character == '(' || (in_parentheses && character != ')');
            character == ',' && !in_parentheses
        });
        let parse = |text: &str| requirement(text.trim_ascii()).ok_or_else(|| InvalidSelector(text.to_owned()));
        requirements.filter(|_| !text.trim_ascii().is_empty()).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(text: &str) -> Option<(String, Test)> {
    if let Some(absent) = text.strip_prefix('!') {
        return Some((key(absent.trim_ascii())?, Test::Absent));
    }
    let end = text.find(|character: char| character.is_ascii_whitespace() || "!=<>".contains(character));
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    let after = |operator| rest.trim_ascii().strip_prefix(operator);
    let one = |text| Some(vec![value(text)?]);
    let set = |text: &str| text.trim_ascii().strip_prefix('(')?.strip_suffix(')')?.split(',').map(value).collect();
    let number = |text| value(text)?.parse().ok();
    let found = (rest.is_empty().then_some(Test::Exists))
        .or_else(|| after("==").or_else(|| after("=")).and_then(one).map(Test::In))
        .or_else(|| after("!=").and_then(one).map(Test::NotIn))
        .or_else(|| after("in").and_then(set).map(Test::In))
        .or_else(|| after("notin").and_then(set).map(Test::NotIn))
        .or_else(|| after(">").and_then(number).map(Test::Above))
        .or_else(|| after("<").and_then(number).map(Test::Below));
    key(name).zip(found)
}

fn key(text: &str) -> Option<String> {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    let is_dns_label = |label| is_word(label, "-") && label == label.to_ascii_lowercase();
    let prefix_is_valid = prefix.is_none_or(|prefix| prefix.len() <= 253 && prefix.split('.').all(is_dns_label));
    (prefix_is_valid && is_name(name)).then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    Some(text.trim_ascii()).filter(|text| text.is_empty() || is_name(text)).map(str::to_owned)
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

/// Letters and digits, with `inside` allowed between them.
fn is_word(text: &str, inside: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|it| is_plain(it) || inside.contains(it))
}
