//! Everything that the commands print. Keys, values and messages come from outside, and none may steer a terminal.

use std::fmt::Display;
use std::io::{self, Write as _};

use serde::Serialize;
use serde_json::Value;
use tabwriter::TabWriter;

use crate::text::{escape_json, escape_yaml, printable};

/// The most characters of a value that a table shows.
const EXCERPT: usize = 60;
const EXAMPLES: usize = 3;
/// Stands in an empty cell, so that every row has as many fields.
pub(super) const NONE: &str = "-";

#[derive(Clone, Copy, Default, Eq, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Table,
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub(super) struct Output {
    /// The form of the output
    #[arg(short = 'o', long = "output", env = "SPLITKEY_OUTPUT", value_enum, default_value_t)]
    pub(super) format: Format,
}

impl Output {
    /// Prints `data`, or the text that people get in its place.
    pub(super) fn show(&self, data: &impl Serialize, to_text: impl FnOnce() -> String) -> anyhow::Result<()> {
        let text = match self.format {
            Format::Table => to_text(),
            Format::Json => json(data)?,
            Format::Yaml => yaml(data)?,
        };
        // What the reader did not stay for does not change the exit code.
        print(&text).or_else(|error| if is_reader_gone(&error) { Ok(()) } else { Err(error) })
    }
}

pub(super) fn json(data: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(data)? + "\n")
}

pub(super) fn yaml(data: &impl Serialize) -> anyhow::Result<String> {
    // A block cannot hold an escape, and kubectl refuses one that starts with a tab.
    let yaml = serde_saphyr::to_string_with_options(data, serde_saphyr::ser_options! { prefer_block_scalars: false })?;
    // Only a double-quoted string can hold an escape. JSON is YAML in which every string is one, keys included.
    Ok(if escape_yaml(&yaml) == yaml { yaml } else { escape_yaml(&json(data)?) })
}

pub(super) fn print(text: &str) -> anyhow::Result<()> {
    Ok(io::stdout().write_all(escape_json(text).as_bytes())?)
}

/// Whoever read the output has seen enough, as in `splitkey watch | head -1`.
pub(super) fn is_reader_gone(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// One line on standard error. There is nowhere to report a failure to write it.
pub(super) fn tell(line: impl Display) {
    writeln!(io::stderr(), "{}", printable(&line.to_string())).ok();
}

pub(super) fn warn(line: impl Display) {
    tell(format_args!("warning: {line}"));
}

/// The error that ends a command. It may quote a file, and so is neither cut nor joined into one line.
pub(super) fn report(error: &anyhow::Error) {
    writeln!(io::stderr(), "error: {}", escape_json(&format!("{error:#}"))).ok();
}

/// The start of a value, for one cell.
pub(super) fn excerpt(value: &Value) -> String {
    let mut text = escape_json(&value.to_string());
    if let Some((end, _)) = text.char_indices().nth(EXCERPT) {
        text.replace_range(end.., "…");
    }
    text
}

pub(super) fn or_none(value: Option<impl Display>) -> String {
    value.map_or_else(|| NONE.to_owned(), |value| value.to_string())
}

/// The first few of these names, for one cell.
pub(super) fn examples(names: &[String]) -> String {
    let more = (names.len() > EXAMPLES).then_some("…");
    names.iter().take(EXAMPLES).map(String::as_str).chain(more).collect::<Vec<_>>().join(",")
}

/// `1 Record`, `2 Records`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Aligned columns under a header, whose names are separated by spaces. With no rows there is no header either.
pub(super) fn table<Row>(header: &str, rows: impl IntoIterator<Item = Row>) -> String
where
    Row: IntoIterator<Item = String>,
{
    let cell = |text: String| if text.is_empty() { NONE.to_owned() } else { printable(&text) };
    let lines = rows.into_iter().map(|row| row.into_iter().map(cell).collect::<Vec<_>>().join("\t") + "\n");
    let body: String = lines.collect();
    if body.is_empty() {
        return body;
    }
    let mut columns = TabWriter::new(Vec::new()).padding(3);
    // Writing to memory cannot fail.
    write!(columns, "{}\n{body}", header.replace(' ', "\t")).ok();
    String::from_utf8_lossy(&columns.into_inner().unwrap_or_default()).into_owned()
}

/// The parts that are not empty, with a blank line between them.
pub(super) fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cell_can_neither_add_a_row_or_a_column_nor_steer_the_terminal() {
        let rows = [["a\tb\nc".to_owned(), "\x1b[2J".to_owned()], [String::new(), "é".to_owned()]];
        assert_eq!(table("ONE TWO", rows), "ONE     TWO\na b c    [2J\n-       é\n");
    }

    #[test]
    fn json_and_yaml_hold_no_control_character_and_read_back_the_same() {
        let value = json!({"\u{9b}key": ["\x1b[2J", "a\u{7f}", "\u{9b}31m\nnext\u{85}", "one\rtwo\n", "a\n\u{9d}b\n"]});
        let [json, yaml] = [json(&value), yaml(&value)].map(|text| escape_json(&text.unwrap()));
        assert!(!format!("{json}{yaml}").contains(|c: char| c.is_control() && c != '\n'));
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
        assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value);
    }
}
