//! Writes a value in a file format. An error never quotes a value, which may be a secret.

use std::fmt::Write;

use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Json,
    Yaml,
    Env,
    Text,
    /// The value is the id of the file's bytes.
    Artifact,
}

impl Format {
    /// The error continues a sentence about the value.
    pub(super) fn render(self, value: &Value) -> Result<String, String> {
        match self {
            Self::Json => Ok(format!("{value:#}\n")),
            Self::Yaml => Ok(yaml(value, 0) + "\n"),
            Self::Env => env(value),
            Self::Text | Self::Artifact => match value {
                Value::String(text) => Ok(text.clone()),
                Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
                _ => Err("is not a string, a number or a boolean, which this format needs".to_owned()),
            },
        }
    }
}

/// Inside double quotes, systemd's `EnvironmentFile` and a POSIX shell treat the same four characters as special.
fn env(value: &Value) -> Result<String, String> {
    let members = value.as_object().ok_or("is not an object, which the format env needs")?;
    let mut file = String::new();
    for (name, value) in members {
        let text = match value {
            Value::Null => continue,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        if !is_identifier(name) {
            return Err(format!("has the member {name:?}, which cannot name a variable: use letters, digits and '_'"));
        }
        if text.contains('\0') {
            return Err(format!("has a NUL character in {name}, which a variable cannot hold"));
        }
        writeln!(file, "{name}=\"{}\"", env_escaped(text)).ok();
    }
    Ok(file)
}

fn env_escaped(text: String) -> String {
    ['\\', '"', '$', '`'].iter().fold(text, |text, c| text.replace(*c, &format!("\\{c}")))
}

/// A text as it may stand between the quotes of a rendered file.
pub(super) fn escaped_forms(text: &str) -> [String; 4] {
    let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let json = unquoted(Value::from(text).to_string());
    [env_escaped(text.to_owned()), env_escaped(json.clone()), json, unquoted(yaml_string(text))]
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Block-style YAML that versions 1.1 and 1.2 read alike, since the program that will read it is unknown.
fn yaml(value: &Value, indent: usize) -> String {
    let next_line = format!("\n{:indent$}", "");
    match value {
        Value::Object(members) if !members.is_empty() => {
            let lines = members.iter().map(|(name, member)| {
                let is_block = member.as_object().is_some_and(|members| !members.is_empty())
                    || member.as_array().is_some_and(|items| !items.is_empty());
                let gap = if is_block { format!("{next_line}  ") } else { " ".to_owned() };
                format!("{}:{gap}{}", yaml_key(name, &next_line), yaml(member, indent + 2))
            });
            lines.collect::<Vec<_>>().join(&next_line)
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|item| format!("- {}", yaml(item, indent + 2))).collect::<Vec<_>>().join(&next_line)
        }
        Value::String(text) => yaml_string(text),
        // YAML 1.1 reads an exponent as a number only after a decimal point, and with a sign.
        Value::Number(number) => match number.to_string().split_once('e') {
            Some((digits, exponent)) => {
                let point = if digits.contains('.') { "" } else { ".0" };
                let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
                format!("{digits}{point}e{sign}{exponent}")
            }
            None => number.to_string(),
        },
        other => other.to_string(),
    }
}

fn yaml_key(name: &str, next_line: &str) -> String {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    /// YAML allows a key 1,024 characters, unless it is marked with `?`.
    const LONGEST_IMPLICIT_KEY: usize = 1000;
    let is_plain = is_identifier(name) && !name.starts_with('_') && !KEYWORDS.contains(&&*name.to_ascii_lowercase());
    let key = if is_plain { name.to_owned() } else { yaml_string(name) };
    if key.len() > LONGEST_IMPLICIT_KEY { format!("? {key}{next_line}") } else { key }
}

/// A JSON string, with further escapes for what YAML forbids or takes as a line break.
fn yaml_string(text: &str) -> String {
    Value::from(text).to_string().chars().fold(String::new(), |mut quoted, character| {
        match u32::from(character) {
            code @ (0x7f..=0x9f | 0x2028 | 0x2029 | 0xfeff | 0xfffe | 0xffff) => drop(write!(quoted, "\\u{code:04x}")),
            _ => quoted.push(character),
        }
        quoted
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use serde_json::json;

    use super::*;

    const AWKWARD: [&str; 18] = [
        "",
        "no",
        "~",
        "0640",
        "1:30",
        "2026-01-01",
        "<<",
        "a: b # c",
        "*alias",
        "!!python/object x",
        " padded ",
        "one\nTWO=2\r\n",
        "ends with \\",
        "\\\n",
        "$(exit 1) `exit 1` $HOME ${HOME}",
        "\"; exit 1; '",
        "Café 🚀",
        "\u{1b}\u{7f}\u{85}\u{2028}\u{feff}",
    ];

    #[test]
    fn a_shell_that_sources_an_env_file_gets_each_text_unchanged() {
        for text in AWKWARD {
            let file = Format::Env.render(&json!({"VALUE": text})).unwrap();
            let output = Command::new("sh").args(["-c", &format!("{file}printf %s \"$VALUE\"")]).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), text);
        }
    }

    #[test]
    fn env_writes_other_values_as_json_and_leaves_out_null() {
        let file = Format::Env.render(&json!({"A": 1, "B": true, "C": null, "D": ["x"]}));
        assert_eq!(file.unwrap(), "A=\"1\"\nB=\"true\"\nD=\"[\\\"x\\\"]\"\n");
    }

    #[test]
    fn what_a_format_cannot_hold_is_refused_without_quoting_it() {
        for (format, value) in [
            (Format::Env, json!("hunter2")),
            (Format::Env, json!({"A=1;B": "hunter2"})),
            (Format::Env, json!({"1A": "hunter2"})),
            (Format::Env, json!({"A": "hunter2\0"})),
            (Format::Text, json!(["hunter2"])),
            (Format::Text, json!(null)),
        ] {
            assert!(!format.render(&value).unwrap_err().contains("hunter2"), "{value}");
        }
    }

    #[test]
    fn yaml_reads_back_as_the_same_value() {
        let nested =
            json!({"a": [[1, [2]], {"b": {}, "c": [null]}, []], "k".repeat(2000): {"d": -1.5e-9, "e": u64::MAX}});
        for value in AWKWARD.map(|text| json!({text: [text]})).into_iter().chain([nested, json!("no"), json!({})]) {
            let file = Format::Yaml.render(&value).unwrap();
            assert_eq!(serde_saphyr::from_str::<Value>(&file).unwrap(), value, "{file}");
        }
    }

    #[test]
    fn yaml_quotes_what_version_1_1_would_take_for_another_type() {
        let file = Format::Yaml.render(&json!({"big": 1e21, "list": ["1:30"], "on": "no"}));
        assert_eq!(file.unwrap(), "big: 1.0e+21\nlist:\n  - \"1:30\"\n\"on\": \"no\"\n");
    }
}
