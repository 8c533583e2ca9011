//! JSON text into a tree. serde_json checks the syntax, but it gives no lines, rounds numbers and hides repeated keys.

use std::borrow::Cow;

use granit_parser::{Event, ScalarStyle, StructureStyle};
use serde_json::value::RawValue;

use super::tree::{Builder, Fault, Node, Size, not_valid};

/// What becomes of an escape such as `\ud83d` that is half of a character.
#[derive(Clone, Copy)]
pub(super) enum LoneSurrogates {
    Refuse,
    Replace,
}

/// `line` is where `json` starts in its file.
pub(super) fn tree(
    json: &RawValue,
    mut line: usize,
    limit: Size,
    surrogates: LoneSurrogates,
) -> Result<Node<'_>, Fault> {
    let (mut builder, mut rest) = (Builder::new(limit), json.get());
    while let Some(first) = rest.bytes().next() {
        let (length, event) = match first {
            b'{' => (1, Some(Event::MappingStart(StructureStyle::Flow, 0, None))),
            b'[' => (1, Some(Event::SequenceStart(StructureStyle::Flow, 0, None))),
            b'}' => (1, Some(Event::MappingEnd)),
            b']' => (1, Some(Event::SequenceEnd)),
            b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => (1, None),
            b'"' => {
                let quoted = inside_quotes(&rest[1..]);
                let half = || Fault::new(line, "a \\u escape is a lone surrogate, half of a character: add the other");
                let text = unescape(quoted, surrogates).ok_or_else(half)?;
                (quoted.len() + 2, Some(Event::Scalar(text, ScalarStyle::DoubleQuoted, 0, None)))
            }
            _ => {
                let length = rest.find([',', '}', ']', ' ', '\t', '\r', '\n']).unwrap_or(rest.len());
                (length, Some(Event::Scalar(rest[..length].into(), ScalarStyle::Plain, 0, None)))
            }
        };
        if let Some(event) = event
            && let Some(root) = builder.push(event, line)?
        {
            return Ok(root);
        }
        line += usize::from(first == b'\n');
        rest = rest.get(length..).unwrap_or_default();
    }
    Err(not_valid(line, "it ends early"))
}

/// `line` is where the text that was parsed starts in its file.
pub(super) fn syntax_fault(error: &serde_json::Error, line: usize) -> Fault {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Fault::new(line + error.line().saturating_sub(1), format!("this is not valid JSON: {cause}"))
}

/// The text up to the closing quote.
fn inside_quotes(text: &str) -> &str {
    let mut escaped = false;
    let end = text.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    &text[..end.unwrap_or(text.len())]
}

fn unescape(quoted: &str, surrogates: LoneSurrogates) -> Option<Cow<'_, str>> {
    if !quoted.contains('\\') {
        return Some(quoted.into());
    }
    let (mut units, mut rest) = (Vec::new(), quoted);
    while let Some((before, escape)) = rest.split_once('\\') {
        let (unit, length) = match escape.bytes().next()? {
            b'u' => (u16::from_str_radix(escape.get(1..5)?, 16).ok()?, 5),
            b'b' => (0x08, 1),
            b't' => (0x09, 1),
            b'n' => (0x0a, 1),
            b'f' => (0x0c, 1),
            b'r' => (0x0d, 1),
            itself => (itself.into(), 1),
        };
        units.extend(before.encode_utf16().chain([unit]));
        rest = escape.get(length..)?;
    }
    units.extend(rest.encode_utf16());
    match surrogates {
        LoneSurrogates::Refuse => String::from_utf16(&units).ok().map(Cow::Owned),
        LoneSurrogates::Replace => Some(String::from_utf16_lossy(&units).into()),
    }
}
