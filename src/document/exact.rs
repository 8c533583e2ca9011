//! Reads a document as JSON or as YAML 1.2, and refuses whatever a JSON value cannot carry as it was written.

use granit_parser::{Event, ScalarStyle, Span, StructureStyle, YamlVersion};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::json::{self, LoneSurrogates};
use super::tree::{Content, Fault, Node, Size, Tag, excerpt};
use super::{scalar, yaml, yaml_1_1};
use crate::contract::RESERVED_NAME;

/// Null for a text that holds no document.
pub(super) fn read(text: &str, limit: Size) -> Result<Value, Fault> {
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str::<&RawValue>(text) {
        Ok(raw) => {
            let line = 1 + text[..text.len() - text.trim_start().len()].matches('\n').count();
            value(&json::tree(raw, line, limit, LoneSurrogates::Refuse)?)
        }
        Err(error) => read_yaml(text, limit, starts_like_json(text).then_some(&error)),
    }
}

fn starts_like_json(text: &str) -> bool {
    let inside = text.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '{' | '['));
    let comment = if text.trim_start().starts_with('{') { "//" } else { "// " };
    text.trim_start().starts_with(['{', '[']) && ["\"", comment, "/*"].iter().any(|start| inside.starts_with(start))
}

/// Whether YAML would take as text what is a mistake in JSON: a comment, a missing comma, another language's word.
fn is_broken_json(plain: &str) -> bool {
    let has_comment = plain.split_whitespace().any(|word| word.starts_with("//") || word.starts_with("/*"));
    let lacks_comma = plain.contains(' ') && plain.split(' ').all(scalar::is_decimal);
    let is_foreign = matches!(scalar::unsigned(plain), "NaN" | "Infinity" | "None" | "undefined");
    has_comment || lacks_comma || is_foreign || plain.contains('"')
}

/// `not_json` is why a text that starts like JSON is none.
fn read_yaml(text: &str, limit: Size, not_json: Option<&serde_json::Error>) -> Result<Value, Fault> {
    let (mut is_1_1, mut is_block, mut is_broken) = (false, false, false);
    let mut inspect = |event: &Event<'_>, span: Span| {
        match event {
            Event::DocumentStart(_, version) => is_1_1 = *version == Some(YamlVersion::new(1, 1)),
            Event::MappingStart(StructureStyle::Block, ..) => is_block = true,
            Event::Scalar(plain, ScalarStyle::Plain, _, None) => {
                let is_left_out = plain == "~" && span.slice(text) != Some("~");
                is_broken |= not_json.is_some() && (is_left_out || is_broken_json(plain));
                if is_1_1 && yaml_1_1::differs_from_1_2(plain) {
                    let plain = excerpt(plain);
                    return Err(format!("{plain} means something else in the YAML 1.1 that is declared: remove %YAML"));
                }
            }
            _ => {}
        }
        Ok(())
    };
    let (mut documents, mut only) = (yaml::Documents::new(text, 1, limit, yaml::options(limit)), None);
    while let Some(root) = documents.read(&mut inspect)? {
        if !root.is_blank() {
            let line = root.line;
            if only.replace(root).is_some() {
                return Err(Fault::new(line, "a second document starts here: keep one"));
            }
        }
    }
    match not_json {
        Some(error) if is_broken && !is_block => Err(json::syntax_fault(error, 1)),
        _ => only.as_ref().map_or(Ok(Value::Null), value),
    }
}

fn value(node: &Node<'_>) -> Result<Value, Fault> {
    let collection = |name: &str| match &node.tag {
        Some(tag) if !tag.is_non_specific() && tag.standard().as_deref() != Some(name) => Err(node.fault(misfit(tag))),
        _ => Ok(()),
    };
    match &node.content {
        Content::Anchor(target) | Content::Alias(target) => value(target),
        Content::List(items) => collection("seq").and_then(|()| items.iter().map(value).collect()),
        Content::Map(entries) => collection("map").and_then(|()| members(entries)).map(Value::Object),
        Content::Scalar { text, plain } => match &node.tag {
            Some(tag) => tagged(tag, text),
            None if *plain => scalar::resolve(text),
            None => Ok(Value::from(&**text)),
        }
        .map_err(|cause| node.fault(cause)),
    }
}

fn tagged(tag: &Tag, text: &str) -> Result<Value, String> {
    let fits: fn(&Value) -> bool = match tag.standard().as_deref() {
        Some("str") => return Ok(text.into()),
        None if tag.is_non_specific() => return Ok(text.into()),
        Some("float") if scalar::is_decimal(text) => return scalar::decimal(text),
        Some("float") => Value::is_f64,
        Some("int") => |value| value.is_i64() || value.is_u64(),
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        _ => return Err(misfit(tag)),
    };
    Some(scalar::resolve(text)?).filter(fits).ok_or_else(|| misfit(tag))
}

fn misfit(tag: &Tag) -> String {
    match tag.standard().as_deref() {
        Some("str" | "int" | "float" | "bool" | "null" | "seq" | "map") => {
            format!("the tag {tag} does not fit its value: correct one of the two")
        }
        _ => format!("the tag {tag} has no meaning in JSON: write the value itself, or quote the tag with it"),
    }
}

/// A map's own keys win over merged ones wherever they stand, and of merged maps the first wins.
fn members(entries: &[Node<'_>]) -> Result<Map<String, Value>, Fault> {
    let (mut members, mut merged) = (Map::new(), Vec::new());
    for [key, member] in entries.as_chunks::<2>().0 {
        if key.is_merge_key() {
            match value(member)? {
                Value::Array(maps) => merged.extend(maps.into_iter().map(|map| (key, map))),
                Value::Null => {}
                map => merged.push((key, map)),
            }
            continue;
        }
        let name = name(key)?;
        if members.insert(name.to_owned(), value(member)?).is_some() {
            return Err(key.fault(format!("the key {:?} is a duplicate: keep one", excerpt(name))));
        }
    }
    for (key, map) in merged {
        let Value::Object(map) = map else { return Err(key.fault("<< merges only a map or a list of maps")) };
        for (name, member) in map {
            members.entry(name).or_insert(member);
        }
    }
    Ok(members)
}

/// A key that reads as a number or a boolean is kept as it was written, since JSON's keys are text.
fn name<'a>(key: &'a Node<'_>) -> Result<&'a str, Fault> {
    let node = key.target();
    let Content::Scalar { text, plain } = &node.content else {
        return Err(key.fault("a key is a list or a map, and JSON's keys are text: quote it"));
    };
    let is_null = match &node.tag {
        Some(_) => value(node)?.is_null(),
        None => *plain && scalar::resolve(text) == Ok(Value::Null),
    };
    if is_null {
        Err(key.fault("a key is null, and JSON's keys are text: quote it"))
    } else if text == RESERVED_NAME {
        Err(key.fault(format!("the key {RESERVED_NAME} is reserved: rename it")))
    } else {
        Ok(text)
    }
}
