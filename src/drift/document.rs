//! JSON, or YAML as CloudFormation reads it, into one tree.
//!
//! Errors give a line and never quote the text, which may hold secrets.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Number, Value, json};

use super::value::{Object, depth, elements, weight};
use crate::contract::{RESERVED_NAME, parse_json};

/// Four times what CloudFormation itself accepts.
pub(crate) const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
/// What anchors and aliases may copy in all.
const MAX_COPIED_BYTES: usize = 32 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DocumentError {
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("its aliases expand to more than {} MiB", MAX_COPIED_BYTES >> 20)]
    AliasesTooLarge,
    #[error("line {line}: {problem}")]
    Syntax { line: usize, problem: String },
}

/// Parses a document, turning short tags into their long forms: `!Sub x` becomes `{"Fn::Sub": "x"}`.
pub(crate) fn parse(text: &str) -> Result<Value, DocumentError> {
    if text.len() > MAX_BYTES {
        return Err(DocumentError::TooLarge);
    }
    let text = text.trim_start_matches('\u{feff}');
    // Nearly all JSON is YAML too, but not its escaped surrogate pairs.
    let document = parse_json(text.as_bytes()).or_else(|_| Loader::new(text).document())?;
    if depth(&document) > MAX_DEPTH { Err(DocumentError::TooDeep) } else { Ok(document) }
}

struct Loader<'a> {
    parser: Parser<'a, granit_parser::StrInput<'a>>,
    line: usize,
    anchors: HashMap<usize, Value>,
    copied: usize,
}

impl<'a> Loader<'a> {
    fn new(text: &'a str) -> Self {
        Self { parser: Parser::new_from_str(text), line: 1, anchors: HashMap::new(), copied: 0 }
    }

    fn document(&mut self) -> Result<Value, DocumentError> {
        let Some(first) = self.next()? else { return Ok(Value::Null) };
        let document = self.node(first, 0)?;
        // A closing `---` starts an empty document, which is harmless.
        while let Some(event) = self.next()? {
            if !self.node(event, 0)?.is_null() {
                return Err(self.syntax("a second document starts here; keep one"));
            }
        }
        Ok(document)
    }

    /// The next event that starts a node, or `None` where a collection or the text ends.
    fn next(&mut self) -> Result<Option<Event<'a>>, DocumentError> {
        for step in self.parser.by_ref() {
            let (event, span) =
                step.map_err(|error| DocumentError::Syntax { line: error.marker().line(), problem: error.info() })?;
            self.line = span.start.line();
            match event {
                Event::SequenceEnd | Event::MappingEnd => break,
                event if event.is_node() => return Ok(Some(event)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn node(&mut self, event: Event<'a>, level: usize) -> Result<Value, DocumentError> {
        if level > MAX_DEPTH {
            return Err(DocumentError::TooDeep);
        }
        let (value, anchor, tag) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag) if tag.as_deref().is_none_or(is_typed) => {
                (plain(&text), anchor, tag)
            }
            Event::Scalar(text, _, anchor, tag) => (text.into(), anchor, tag),
            Event::SequenceStart(_, anchor, tag) => (self.sequence(level)?, anchor, tag),
            Event::MappingStart(_, anchor, tag) => (self.mapping(level)?, anchor, tag),
            Event::Alias(anchor) => return self.alias(anchor, level),
            _ => return Err(self.syntax("expected a value")),
        };
        let value = match tag.as_deref().filter(|tag| tag.handle() == "!").map(Tag::suffix) {
            None | Some("") => value,
            Some(name @ ("Ref" | "Condition")) => json!({ name: value }),
            Some(name) => json!({ format!("Fn::{name}"): value }),
        };
        if anchor != 0 {
            self.charge(weight(&value))?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, level: usize) -> Result<Value, DocumentError> {
        let value = self.anchors.get(&anchor).cloned().ok_or_else(|| self.syntax("an alias refers to itself"))?;
        self.charge(weight(&value))?;
        if level + depth(&value) > MAX_DEPTH { Err(DocumentError::TooDeep) } else { Ok(value) }
    }

    fn sequence(&mut self, level: usize) -> Result<Value, DocumentError> {
        let mut items = Vec::new();
        while let Some(event) = self.next()? {
            items.push(self.node(event, level + 1)?);
        }
        Ok(items.into())
    }

    fn mapping(&mut self, level: usize) -> Result<Value, DocumentError> {
        let mut fields = Object::new();
        while let Some(event) = self.next()? {
            let Event::Scalar(key, ..) = event else { return Err(self.syntax("a key must be plain text")) };
            if key == RESERVED_NAME {
                return Err(self.syntax("this key's name is reserved"));
            }
            let event = self.next()?.ok_or_else(|| self.syntax("a key has no value"))?;
            let value = self.node(event, level + 1)?;
            if key != "<<" {
                fields.insert(key.into_owned(), value);
                continue;
            }
            for (key, value) in elements(&value).iter().filter_map(Value::as_object).flatten() {
                fields.entry(key).or_insert_with(|| value.clone());
            }
        }
        Ok(fields.into())
    }

    fn charge(&mut self, bytes: usize) -> Result<(), DocumentError> {
        self.copied += bytes;
        if self.copied > MAX_COPIED_BYTES { Err(DocumentError::AliasesTooLarge) } else { Ok(()) }
    }

    fn syntax(&self, problem: &str) -> DocumentError {
        DocumentError::Syntax { line: self.line, problem: problem.to_owned() }
    }
}

fn is_typed(tag: &Tag) -> bool {
    tag.core_suffix().is_some_and(|suffix| suffix != "str")
}

/// YAML 1.1's booleans, as in CloudFormation. A number stays text unless it reads back the same, which keeps the
/// zeros of an account id or a version.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => text.parse::<Number>().ok().filter(|number| number.to_string() == text).map_or(text.into(), Value::Number),
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    #[test]
    fn short_tags_become_long_forms() {
        let parsed = parse("a: !Ref B\nb: !GetAtt B.Arn\nc: !If [!Condition C, !Sub 'x', 1]\nd: !Base64\n  Ref: B");
        let expected = json!({
            "a": {"Ref": "B"},
            "b": {"Fn::GetAtt": "B.Arn"},
            "c": {"Fn::If": [{"Condition": "C"}, {"Fn::Sub": "x"}, 1]},
            "d": {"Fn::Base64": {"Ref": "B"}},
        });
        assert_eq!(parsed, Ok(expected));
    }

    #[test]
    fn scalars_keep_what_a_number_would_lose() {
        let parsed = parse("[012345678901, 1.10, 2012-10-17, 80, yes, 'yes', !!str 5]");
        assert_eq!(parsed, Ok(json!(["012345678901", "1.10", "2012-10-17", 80, true, "yes", "5"])));
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        for clean in ["a: |\n  x\n  y\nb: 1\n", "{\n\t\"a\": \"\\ud83d\\ude00\"\n}\n"] {
            assert_eq!(parse(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap(), parse(clean).unwrap());
        }
    }

    #[test]
    fn a_merged_mapping_yields_to_the_keys_beside_it() {
        assert_eq!(parse("a: &a {x: 1, z: 1}\nb: {x: 2, <<: *a}").unwrap()["b"], json!({"x": 2, "z": 1}));
    }

    #[test]
    fn input_past_a_limit_is_refused() {
        // Two thousand copies of these objects are little text, and 50 MB of memory.
        let objects = format!("{}x{}", "{a: ".repeat(40), "}".repeat(40));
        for (seed, doublings) in [("[x, x]", 40), (&objects, 11)] {
            let mut bomb = format!("a0: &a0 {seed}\n");
            for level in 1..=doublings {
                writeln!(bomb, "a{level}: &a{level} [*a{0}, *a{0}]", level - 1).unwrap();
            }
            assert_eq!(parse(&bomb).err(), Some(DocumentError::AliasesTooLarge));
        }
        assert!(parse(&json!({RESERVED_NAME: "[1]"}).to_string()).unwrap_err().to_string().contains("reserved"));
        assert_eq!(parse(&format!("{}{}", "[".repeat(100), "]".repeat(100))), Err(DocumentError::TooDeep));
        assert_eq!(parse(&" ".repeat(MAX_BYTES + 1)), Err(DocumentError::TooLarge));
    }

    #[test]
    fn a_syntax_error_names_the_line_and_not_the_text() {
        let error = parse("a: 1\nb: \"hunter2\\q\"\n").unwrap_err().to_string();
        assert!(error.starts_with("line 2") && !error.contains("hunter2"), "{error}");
    }
}
