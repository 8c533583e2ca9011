//! What AWS does that no schema states, read from `rules.yaml`, which documents each field.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::document;
use super::path::{Glob, Path, Pattern, Patterns};
use super::value::{Object, is_unset, lookup, sorted, text};

const SOURCE: &str = include_str!("rules.yaml");

/// Changes with the file, so that a baseline can tell that it was taken under other rules.
pub(crate) static FINGERPRINT: LazyLock<[u8; 32]> = LazyLock::new(|| Sha256::digest(SOURCE).into());

#[expect(clippy::expect_used, reason = "the file is compiled in, and a test loads it")]
static SECTIONS: LazyLock<Vec<(Glob, Section)>> = LazyLock::new(|| load(SOURCE).expect("rules.yaml is valid"));

fn load(source: &str) -> anyhow::Result<Vec<(Glob, Section)>> {
    let sections: Object = serde_json::from_value(document::parse(source)?)?;
    let section = |(types, body): (String, Value)| match serde_json::from_value(body) {
        Ok(section) => Ok((Glob::new(&types), section)),
        Err(error) => Err(anyhow::anyhow!("{types}: {error}")),
    };
    sections.into_iter().map(section).collect()
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Section {
    defaults: Defaults,
    usual: Defaults,
    pub(crate) chosen: Patterns,
    pub(crate) moving: Patterns,
    pub(crate) guarded: Patterns,
    pub(crate) partial: Patterns,
    pub(crate) own_policy: Patterns,
    pub(crate) sets: Patterns,
    pub(crate) ordered: Patterns,
    pub(crate) caseless: Patterns,
    pub(crate) abridged: Patterns,
    pub(crate) hourly: Patterns,
    pub(crate) free_form: Patterns,
    pub(crate) unreturned: Patterns,
    pub(crate) returned: Patterns,
    pub(crate) secret: Patterns,
    keys: BTreeMap<String, Vec<String>>,
    renamed: BTreeMap<String, String>,
    identifier: BTreeMap<String, Vec<String>>,
    generated_id: bool,
    arn: Option<String>,
    grouped_by: Option<String>,
    contributes: Vec<ContributionRule>,
}

/// How a resource of one type shows in the live model of another.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ContributionRule {
    /// The other's type.
    pub(crate) to: String,
    /// The property of this resource that names the other, or several of them.
    pub(crate) by: String,
    /// The property of the other in which it shows.
    pub(crate) at: String,
    /// What it adds to that list, with `!Ref` for its own properties. Without it, it sets the whole property.
    pub(crate) element: Option<Value>,
    /// This resource cannot be read by itself, so the element counts as declared by the other.
    #[serde(default)]
    pub(crate) declares: bool,
}

/// The sections that apply to one type.
pub(crate) struct Rules(Vec<&'static Section>);

impl Rules {
    pub(crate) fn of(type_name: &str) -> Self {
        let name = type_name.strip_prefix("AWS::").unwrap_or(type_name);
        Self(SECTIONS.iter().filter(|(types, _)| types.matches(name)).map(|(_, section)| section).collect())
    }

    pub(crate) fn matches(&self, list: fn(&Section) -> &Patterns, path: &Path) -> bool {
        self.0.iter().any(|section| list(section).matches(path))
    }

    pub(crate) fn covers(&self, list: fn(&Section) -> &Patterns, path: &Path) -> bool {
        self.0.iter().any(|section| list(section).covers(path))
    }

    pub(crate) fn defaults(&self, path: &Path) -> Vec<&'static Expected> {
        self.0.iter().flat_map(|section| section.defaults.at(path)).collect()
    }

    /// What a property of this name tends to default to, where nothing better is known.
    pub(crate) fn usual(&self, path: &Path) -> Vec<&'static Expected> {
        self.0.iter().flat_map(|section| section.usual.at(path)).collect()
    }

    /// The fields that identify an element of the list with this name.
    pub(crate) fn key_fields(&self, list: &str) -> Option<&'static [String]> {
        self.0.iter().find_map(|section| section.keys.get(list)).map(Vec::as_slice)
    }

    /// The name under which a declared key comes back.
    pub(crate) fn renamed(&self, key: &str) -> Option<&'static str> {
        self.0.iter().find_map(|section| section.renamed.get(key)).map(String::as_str)
    }

    /// Where else a template may state this part of an identifier.
    pub(crate) fn identifier_sources<'a>(&'a self, part: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(move |section| section.identifier.get(part)).flatten().map(String::as_str)
    }

    pub(crate) fn takes_generated_id(&self) -> bool {
        self.0.iter().any(|section| section.generated_id)
    }

    pub(crate) fn grouped_by(&self) -> Option<&'static str> {
        self.0.iter().find_map(|section| section.grouped_by.as_deref())
    }

    pub(crate) fn arn(&self) -> Option<&'static str> {
        self.0.iter().find_map(|section| section.arn.as_deref())
    }

    pub(crate) fn contributions(&self) -> impl Iterator<Item = &'static ContributionRule> {
        self.0.iter().flat_map(|section| &section.contributes)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Object")]
struct Defaults(Vec<(Pattern, Expected)>);

impl Defaults {
    fn at(&self, path: &Path) -> impl Iterator<Item = &Expected> {
        self.0.iter().filter(|(pattern, _)| pattern.matches(path)).map(|(_, expected)| expected)
    }

    fn add(&mut self, pattern: &str, value: &Value) -> anyhow::Result<()> {
        match value.as_object().filter(|_| tag(value).is_none()) {
            Some(fields) => fields.iter().try_for_each(|(key, value)| {
                let dot = if key.starts_with('[') { "" } else { "." };
                self.add(&format!("{pattern}{dot}{key}"), value)
            })?,
            None => self.0.push((pattern.parse()?, Expected::parse(value)?)),
        }
        Ok(())
    }
}

impl TryFrom<Object> for Defaults {
    type Error = anyhow::Error;

    fn try_from(entries: Object) -> anyhow::Result<Self> {
        let mut defaults = Self::default();
        entries.iter().try_for_each(|(pattern, value)| defaults.add(pattern, value))?;
        Ok(defaults)
    }
}

/// What an undeclared property holds if nobody has touched it.
#[derive(Debug)]
pub(crate) enum Expected {
    Exactly(Value),
    Like(Glob),
    OneOf(Vec<Expected>),
    /// The value of another property.
    SameAs(String),
    If {
        property: String,
        like: Glob,
        then: Box<Expected>,
        otherwise: Box<Expected>,
    },
    IfDeclared {
        property: String,
        then: Box<Expected>,
        otherwise: Box<Expected>,
    },
}

impl Expected {
    fn parse(value: &Value) -> anyhow::Result<Self> {
        let Some((name, argument)) = tag(value) else { return Ok(Self::Exactly(value.clone())) };
        Ok(match (name, argument, argument.as_array().map(Vec::as_slice)) {
            ("Like", Value::String(glob), _) => Self::Like(Glob::new(glob)),
            ("SameAs", Value::String(property), _) => Self::SameAs(property.clone()),
            ("OneOf", _, Some(choices)) => Self::OneOf(choices.iter().map(Self::parse).collect::<Result<_, _>>()?),
            ("If", _, Some([Value::String(property), Value::String(glob), then, otherwise])) => Self::If {
                property: property.clone(),
                like: Glob::new(glob),
                then: Self::parse(then)?.into(),
                otherwise: Self::parse(otherwise)?.into(),
            },
            ("IfDeclared", _, Some([Value::String(property), then, otherwise])) => Self::IfDeclared {
                property: property.clone(),
                then: Self::parse(then)?.into(),
                otherwise: Self::parse(otherwise)?.into(),
            },
            _ => anyhow::bail!("!{name} {argument} is not a known form"),
        })
    }

    /// Whether `value` is as expected in a resource whose whole live model is `model`.
    pub(crate) fn admits(&self, value: &Value, model: &Value, declared: &Value) -> bool {
        match self {
            Self::Exactly(expected) => same_setting(expected, value),
            Self::Like(glob) => glob.matches(&text(value).unwrap_or_else(|| normalized(value).to_string().into())),
            Self::OneOf(choices) => choices.iter().any(|choice| choice.admits(value, model, declared)),
            Self::SameAs(property) => lookup(model, property).is_some_and(|other| same_setting(other, value)),
            Self::IfDeclared { property, then, otherwise } => {
                if lookup(declared, property).is_some() { then } else { otherwise }.admits(value, model, declared)
            }
            Self::If { property, like, then, otherwise } => {
                let found = lookup(model, property).and_then(text).filter(|found| !found.is_empty());
                if found.is_some_and(|found| like.matches(&found)) { then } else { otherwise }
                    .admits(value, model, declared)
            }
        }
    }
}

fn tag(value: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = value.as_object()?.iter().next()?;
    Some((name.strip_prefix("Fn::")?, argument))
}

/// Equal but for order, unset fields and the spelling of scalars.
pub(crate) fn same_setting(left: &Value, right: &Value) -> bool {
    normalized(left) == normalized(right)
}

fn normalized(value: &Value) -> Value {
    fn strip(value: &Value) -> Value {
        match value {
            _ if is_unset(value) => Value::Null,
            Value::Array(items) => items.iter().filter(|item| !is_unset(item)).map(strip).collect(),
            Value::Object(fields) => fields
                .iter()
                .filter(|(_, value)| !is_unset(value))
                .map(|(k, value)| (k.clone(), strip(value)))
                .collect(),
            Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
            scalar => text(scalar).into(),
        }
    }
    sorted(&strip(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_rules_load() {
        assert!(load(SOURCE).unwrap().len() > 100);
    }

    #[test]
    fn no_type_has_two_sections_of_which_one_would_be_lost() {
        let headings = SOURCE.lines().filter(|line| line.starts_with(|first: char| first != ' ' && first != '#'));
        assert_eq!(headings.count(), SECTIONS.len());
    }

    #[test]
    fn no_default_admits_a_switch_both_ways() {
        fn is_blind(expected: &Expected) -> bool {
            match expected {
                Expected::If { then, otherwise, .. } | Expected::IfDeclared { then, otherwise, .. } => {
                    is_blind(then) || is_blind(otherwise)
                }
                Expected::OneOf(_) => {
                    [true, false].iter().all(|on| expected.admits(&(*on).into(), &Value::Null, &Value::Null))
                }
                _ => false,
            }
        }
        let defaults = SECTIONS.iter().flat_map(|(_, section)| section.defaults.0.iter().chain(&section.usual.0));
        assert_eq!(
            defaults
                .filter(|(_, expected)| is_blind(expected))
                .map(|(path, _)| format!("{path:?}"))
                .collect::<Vec<_>>()
                .concat(),
            ""
        );
    }

    #[test]
    fn a_misspelt_field_or_tag_is_refused() {
        assert!(load("A::B: {default: {X: 1}}").is_err());
        assert!(load("A::B: {defaults: {X: !Oneof [1]}}").is_err());
    }
}
