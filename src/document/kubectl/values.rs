//! The JSON that kubectl makes of a tree.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use json_patch::jsonptr::Token;
use serde_json::{Map, Value};

use crate::contract::RESERVED_NAME;
use crate::document::tree::{Content, Fault, Node, Tag, excerpt};
use crate::document::{scalar, yaml_1_1};
use crate::json::store_as_kubernetes_will;

/// A place where kubectl reads something else than was likely meant.
pub(crate) struct Warning {
    /// Where in the document, as a JSON pointer.
    pub(crate) pointer: String,
    pub(crate) fault: Fault,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Format {
    Json,
    Yaml,
}

pub(super) struct Converter {
    format: Format,
    pointer: String,
    warnings: Vec<Warning>,
    /// How many aliases lead to the current node.
    alias_depth: usize,
    nodes: u32,
    nodes_from_aliases: u32,
}

impl Converter {
    pub(super) fn convert(root: &Node<'_>, format: Format) -> Result<(Value, Vec<Warning>), Fault> {
        let (pointer, warnings) = (String::new(), Vec::new());
        let mut converter = Self { format, pointer, warnings, alias_depth: 0, nodes: 1, nodes_from_aliases: 0 };
        let mut value = converter.value(root)?;
        store_as_kubernetes_will(&mut value);
        Ok((value, converter.warnings))
    }

    /// A node is warned of where it is written, and not again at each alias.
    fn warn(&mut self, node: &Node<'_>, cause: String) {
        if self.alias_depth == 0 {
            self.warnings.push(Warning { pointer: self.pointer.clone(), fault: node.fault(cause) });
        }
    }

    /// go-yaml's guard against aliases: the share of nodes that may come from them falls as a document grows.
    fn count(&mut self, node: &Node<'_>) -> Result<(), Fault> {
        self.nodes += 1;
        self.nodes_from_aliases += u32::from(self.alias_depth > 0);
        let nodes = f64::from(self.nodes);
        let allowed = 0.99 - 0.89 * ((nodes - 400_000.0) / 3_600_000.0).clamp(0.0, 1.0);
        if self.nodes > 1000 && f64::from(self.nodes_from_aliases) / nodes > allowed {
            return Err(node.fault("kubectl refuses a document that is nearly all aliases: write some of them out"));
        }
        Ok(())
    }

    fn value(&mut self, node: &Node<'_>) -> Result<Value, Fault> {
        if !matches!(node.content, Content::Anchor(_)) {
            self.count(node)?;
        }
        if let Some(tag) = node.tag.as_ref().filter(|tag| tag.standard().is_none() && !tag.is_non_specific()) {
            self.warn(node, format!("kubectl drops the tag {tag}: quote it if it is part of the text"));
        }
        match &node.content {
            Content::Anchor(target) => self.value(target),
            Content::Alias(target) => {
                self.alias_depth += 1;
                let value = self.value(target);
                self.alias_depth -= 1;
                value
            }
            Content::List(items) => {
                items.iter().enumerate().map(|(index, item)| self.child(&index.to_string(), item)).collect()
            }
            Content::Map(entries) => self.members(entries).map(Value::Object),
            Content::Scalar { text, plain } => {
                let value = self.scalar(node, text, *plain)?;
                let value = value.ok_or_else(|| node.fault(format!("kubectl refuses {}: quote it", excerpt(text))))?;
                if *plain && node.tag.is_none() && is_surprising(text, &value) {
                    let mut stored = value.clone();
                    store_as_kubernetes_will(&mut stored);
                    self.warn(node, format!("kubectl reads {} as {stored}: write that, or quote it", excerpt(text)));
                }
                Ok(value)
            }
        }
    }

    fn child(&mut self, name: &str, node: &Node<'_>) -> Result<Value, Fault> {
        let parent = self.pointer.len();
        self.pointer.extend(["/", Token::new(name).encoded()]);
        let value = self.value(node);
        self.pointer.truncate(parent);
        value
    }

    /// `None` for a number that is not finite.
    fn scalar(&self, node: &Node<'_>, text: &str, plain: bool) -> Result<Option<Value>, Fault> {
        match &node.tag {
            Some(tag) => {
                tagged(tag, text).ok_or_else(|| node.fault(format!("the tag {tag} does not fit its value"))).map(Some)
            }
            None if plain => {
                Ok(yaml_1_1::resolve(text).filter(|value| self.format == Format::Yaml || !value.is_string()))
            }
            None => Ok(Some(text.into())),
        }
    }

    /// Whatever comes later wins, be it a repeated key or a merged map.
    fn members(&mut self, entries: &[Node<'_>]) -> Result<Map<String, Value>, Fault> {
        let (mut members, mut own) = (Map::new(), HashSet::new());
        for [key, member] in entries.as_chunks::<2>().0 {
            if key.is_merge_key() {
                for (name, merged) in self.merged(member)? {
                    if own.contains(&name) && members.get(&name) != Some(&merged) {
                        let name = excerpt(&name);
                        self.warn(key, format!("kubectl lets << overwrite the key {name:?} above it: put << first"));
                    }
                    members.insert(name, merged);
                }
                continue;
            }
            let name = self.name(key)?;
            if !own.insert(name.clone()) {
                let cause = format!("the key {:?} is a duplicate", excerpt(&name));
                let is_checked = ["/metadata/labels", "/metadata/annotations"].contains(&&*self.pointer);
                if self.format == Format::Json && is_checked {
                    return Err(key.fault(format!("{cause}: keep one")));
                }
                self.warn(key, format!("{cause}, and kubectl drops one of its values: keep one"));
            }
            let member = self.child(&name, member)?;
            members.insert(name, member);
        }
        Ok(members)
    }

    /// Of a list of maps the first wins. An alias of such a list is refused.
    fn merged(&mut self, source: &Node<'_>) -> Result<Map<String, Value>, Fault> {
        let maps = match (&source.content, &source.target().content) {
            (Content::List(_) | Content::Anchor(_), Content::List(maps)) => maps.as_slice(),
            _ => std::slice::from_ref(source),
        };
        let mut members = Map::new();
        for map in maps.iter().rev() {
            let Value::Object(map) = self.value(map)? else {
                return Err(map.fault("<< merges only a map, or maps that are listed right after it"));
            };
            members.extend(map);
        }
        Ok(members)
    }

    fn name(&mut self, key: &Node<'_>) -> Result<String, Fault> {
        self.count(key)?;
        let refused = |what: &str| key.fault(format!("kubectl refuses a key that is {what}: quote it"));
        let Content::Scalar { text, plain } = &key.target().content else { return Err(refused("a list or a map")) };
        let name = match self.scalar(key.target(), text, *plain)? {
            None => text.trim_start_matches('+').to_lowercase(),
            Some(Value::String(name)) => name,
            Some(Value::Null) => return Err(refused("null")),
            Some(Value::Number(number)) if number.is_f64() => float_key(number.as_f64().unwrap_or_default()),
            Some(Value::Number(number)) if !number.is_i64() => return Err(refused("so large an integer")),
            Some(other) => other.to_string(),
        };
        if name == RESERVED_NAME {
            return Err(key.fault(format!("the key {RESERVED_NAME} is reserved: rename it")));
        }
        if name != *text {
            self.warn(key, format!("kubectl reads the key {} as {:?}: quote it", excerpt(text), excerpt(&name)));
        }
        Ok(name)
    }
}

/// Whether YAML 1.2 reads it otherwise, or Kubernetes rounds it.
fn is_surprising(text: &str, value: &Value) -> bool {
    let is_past_i64 = value.is_u64() && !value.is_i64();
    is_past_i64 || yaml_1_1::differs_from_1_2(text) || value.is_f64() && scalar::decimal(text).is_err()
}

/// `None` if the text is not of the tag's type. Any other tag makes it a string.
fn tagged(tag: &Tag, text: &str) -> Option<Value> {
    let resolved = yaml_1_1::resolve(text);
    match tag.standard().as_deref() {
        Some("null") => resolved.filter(Value::is_null),
        Some("bool") => resolved.filter(Value::is_boolean),
        Some("int") => resolved.filter(|value| value.is_i64() || value.is_u64()),
        Some("float") => resolved.filter(|value| value.is_i64() || value.is_f64())?.as_f64().map(Value::from),
        Some("timestamp") => starts_with_date(text).then(|| text.into()),
        Some("binary") => {
            BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok().map(|bytes| go_text(&bytes).into())
        }
        _ => Some(text.into()),
    }
}

fn starts_with_date(text: &str) -> bool {
    let parts: Vec<_> = text.split(['T', 't', ' ']).next().unwrap_or_default().split('-').collect();
    matches!(parts[..], [year, _, _] if year.len() == 4) && parts.iter().all(|part| scalar::is_digits(part, 10))
}

/// Go's JSON encoder replaces each byte that is not UTF-8.
fn go_text(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len())).collect()
}

/// kubectl prints a key that is a float at single precision, in Go's `%g` format.
fn float_key(double: f64) -> String {
    #[expect(clippy::cast_possible_truncation, reason = "kubectl loses the same digits")]
    let single = double as f32;
    let scientific = format!("{single:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        None => scientific.replace("inf", ".inf"),
        Some((_, -4..6)) => single.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
    }
}
