//! Reads a file as kubectl 1.34 does, and notes where that is unlikely to be what its author meant.

mod syntax;
mod values;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

pub(crate) use self::values::Warning;
use self::values::{Converter, Format};
use super::json::{self, LoneSurrogates};
use super::tree::{Fault, Node, Size};

pub(crate) const MAX_FILE_BYTES: usize = 256 << 20;
/// Room for a `List` of 50,000 Records as kubectl prints them, and for the deepest CRDs of other projects.
const LIMIT: Size = Size { nodes: 20_000_000, bytes: MAX_FILE_BYTES, depth: 256 };
/// How far into a file kubectl looks for the `{` that makes it JSON.
const JSON_LOOKAHEAD: usize = 4096;

pub(crate) struct Document {
    pub(crate) value: Value,
    pub(crate) warnings: Vec<Warning>,
}

/// A file that starts with `{` is a stream of JSON values. If its first or second value is not JSON, the rest is YAML.
pub(crate) fn read(text: &str) -> Result<Vec<Document>, Fault> {
    let (mut documents, mut rest, mut line) = (Vec::new(), text, 1);
    if !text.trim_start().starts_with('{') || text.len() - text.trim_start().len() >= JSON_LOOKAHEAD {
        return read_yaml(text, line);
    }
    while let Some(next) = Deserializer::from_str(rest).into_iter::<&RawValue>().next() {
        let (space, start) = rest.split_at(rest.len() - rest.trim_start().len());
        match next {
            Ok(raw) => {
                line += lines_in(space);
                documents.push(convert(&json::tree(raw, line, LIMIT, LoneSurrogates::Replace)?, Format::Json)?);
                line += lines_in(raw.get());
                rest = &start[raw.get().len()..];
            }
            Err(error) if documents.len() > 1 => return Err(json::syntax_fault(&error, line)),
            Err(_) => {
                let (rest, line) = space.find('\n').map_or((start, line), |end| (&rest[end + 1..], line + 1));
                documents.extend(read_yaml(rest, line)?);
                break;
            }
        }
    }
    Ok(documents)
}

fn lines_in(text: &str) -> usize {
    text.matches('\n').count()
}

/// kubectl cuts the text at each line that starts with `---` before it parses any of it.
fn read_yaml(text: &str, first_line: usize) -> Result<Vec<Document>, Fault> {
    let (mut documents, mut part, mut start) = (Vec::new(), String::new(), first_line);
    for (number, line) in (first_line..).zip(text.lines()) {
        let after_dashes = line.strip_prefix("---").map(str::trim);
        if after_dashes.is_some_and(|after| !after.is_empty() && !after.starts_with('#')) {
            return Err(Fault::new(number, "kubectl allows only a comment after ---: move the rest to the next line"));
        }
        if after_dashes.is_some() && !part.is_empty() {
            documents.extend(read_part(&part, start)?);
            part.clear();
            start = number + 1;
        } else {
            part.extend([line, "\n"]);
        }
    }
    documents.extend(read_part(&part, start)?);
    Ok(documents)
}

fn read_part(part: &str, line: usize) -> Result<Option<Document>, Fault> {
    let part = syntax::respelled(part, line, LIMIT)?;
    let (root, ignored) = syntax::first_document(&part, line, LIMIT)?;
    let Some(root) = root else { return Ok(None) };
    let mut document = convert(&root, Format::Yaml)?;
    document.warnings.extend(ignored.map(|fault| Warning { pointer: String::new(), fault }));
    Ok(Some(document))
}

fn convert(root: &Node<'_>, format: Format) -> Result<Document, Fault> {
    let (value, warnings) = Converter::convert(root, format)?;
    Ok(Document { value, warnings })
}
