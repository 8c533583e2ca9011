//! Makes a difference safe to show: no secret, and no value of unbounded size.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::baseline::HashKey;
use super::compare::Difference;
use super::path::{Path, Step};
use super::rules::Rules;
use super::schema::Schema;
use super::value::{depth, embedded_json, is_unresolved, regex};

const REDACTED: &str = "[REDACTED]";
/// A longer value is cut short.
const MAX_VALUE_BYTES: usize = 1024;
/// A deeper value is shown as text, so that no client fails to parse the status that holds it.
const MAX_VALUE_DEPTH: usize = 16;
/// What lies deeper is not looked at, and so not shown. JSON within strings could otherwise nest without end.
const MAX_MASKED_DEPTH: usize = 64;
/// A longer step of a path is replaced by its hash.
const MAX_STEP_BYTES: usize = 160;

const SECRET_WORDS: &str = "passw(or)?d|passphrase|secret|token|credential|connection.?string|webhook|\
                            (private|api|access|shared|auth|license|encryption).?key";

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?i){SECRET_WORDS}|^authorization$")));

/// Text that holds a secret whatever it is called: an assignment, a key, a URL with a login or a query.
static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let assignment = format!(r#"(?i:({SECRET_WORDS})[a-z_]*\\?["']?\s*(=|:\s|:\\?["']))"#);
    regex(&[&assignment, "PRIVATE KEY-----", r"\b(AKIA|ASIA)[A-Z0-9]{16}", "^Bearer ", r"://\S*[@?]"].join("|"))
});

pub(crate) struct Mask<'a> {
    rules: Rules,
    schema: &'a Schema,
    key: &'a HashKey,
}

impl<'a> Mask<'a> {
    pub(crate) fn new(type_name: &str, schema: &'a Schema, key: &'a HashKey) -> Self {
        Self { rules: Rules::of(type_name), schema, key }
    }

    /// The path as it is shown and pinned. An element without a key is labelled by its content, so that is masked too.
    pub(crate) fn path(&self, difference: &Difference) -> Path {
        let steps = difference.path.steps();
        let content = difference.live.as_ref().xor(difference.declared.as_ref());
        let is_scalar = content.is_some_and(|content| !content.is_object());
        let hides_content =
            content.is_some() && difference.beside_unresolved || is_scalar && self.is_secret(&difference.path);
        let is_in_secret = |position: usize| self.is_secret(&steps[..position].iter().cloned().collect());
        let show = |(position, step): (usize, &Step)| match step {
            Step::Key(name) if name.len() > MAX_STEP_BYTES => Step::Key(self.hashed(name)),
            Step::Item(label)
                if label.len() > MAX_STEP_BYTES
                    || label.starts_with(['{', '['])
                    || SECRET_TEXT.is_match(label)
                    || is_in_secret(position)
                    || hides_content && position + 1 == steps.len() =>
            {
                Step::Item(self.hashed(label))
            }
            plain => plain.clone(),
        };
        steps.iter().enumerate().map(show).collect()
    }

    fn hashed(&self, text: &str) -> String {
        format!("#{}", self.key.digest(&text))
    }

    /// The declared value and the live one.
    pub(crate) fn values(&self, difference: &Difference) -> (Option<Value>, Option<Value>) {
        let show = |value: &Value| bounded(self.value(&difference.path, value));
        let live = |value: &Value| if difference.beside_unresolved { REDACTED.into() } else { show(value) };
        (difference.declared.as_ref().map(show), difference.live.as_ref().map(live))
    }

    fn value(&self, path: &Path, value: &Value) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            _ if is_unresolved(value) => "[UNRESOLVED]".into(),
            _ if path.steps().len() > MAX_MASKED_DEPTH || self.is_secret(path) => REDACTED.into(),
            Value::Object(fields) => {
                let fields = fields.iter().filter(|(_, value)| !value.is_null());
                fields.map(|(key, value)| (key.clone(), self.value(&path.key(key), value))).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.value(&path.item(&name_of(item)), item)).collect(),
            Value::String(_) if let Some(parsed) = embedded_json(value) => self.value(path, &parsed),
            // A webhook's URL is a secret: whoever knows it can call it.
            Value::String(url) if path.name().ends_with("Endpoint") && url.starts_with("http") => REDACTED.into(),
            Value::String(text) if SECRET_TEXT.is_match(text) => REDACTED.into(),
            // The API server would give other numbers back respelt, and the status would never look unchanged.
            Value::Number(number) if !number.is_i64() => number.to_string().into(),
            Value::String(_) | Value::Number(_) => value.clone(),
        }
    }

    fn is_secret(&self, path: &Path) -> bool {
        // A label with a colon is an ARN, an action or a rule rather than the name of a setting.
        let is_secret_name = |step: &Step| match step {
            Step::Key(name) => SECRET_NAME.is_match(name),
            Step::Item(label) => !label.contains(':') && SECRET_NAME.is_match(label),
        };
        let names_a_policy = |list: &Step| matches!(list, Step::Key(name) if name == "Policies" || name == "Statement");
        let steps = path.steps();
        steps.first().is_some_and(is_secret_name)
            || steps.windows(2).any(|pair| !names_a_policy(&pair[0]) && is_secret_name(&pair[1]))
            || self.schema.write_only.covers(path)
            || self.rules.covers(|rules| &rules.secret, path)
    }
}

/// What an element such as `{Name: DB_PASSWORD, Value: ...}` calls itself.
fn name_of(element: &Value) -> String {
    let fields = element.as_object().into_iter().flatten();
    let is_name = |field: &str| ["name", "key", "namespace"].iter().any(|end| field.to_lowercase().ends_with(end));
    let names: Vec<_> = fields.filter(|(field, _)| is_name(field)).filter_map(|(_, name)| name.as_str()).collect();
    names.join(" ")
}

fn bounded(value: Value) -> Value {
    let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if written.len() <= MAX_VALUE_BYTES {
        return if depth(&value) <= MAX_VALUE_DEPTH { value } else { written.into() };
    }
    format!("{}... ({} bytes)", &written[..written.floor_char_boundary(MAX_VALUE_BYTES)], written.len()).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(value: &Value) -> Value {
        let (schema, key) = (Schema::default(), serde_json::from_value(json!("00".repeat(32))).unwrap());
        bounded(Mask::new("AWS::S3::Bucket", &schema, &key).value(&Path::default(), value))
    }

    #[test]
    fn json_within_strings_is_followed_only_so_deep() {
        let within = |inner: Value, _| {
            let quoted = inner.to_string().replace(r"\\", r"\u005c").replace(r#"\""#, r"\u0022");
            json!(format!("{}{quoted}{}", "[".repeat(120), "]".repeat(120)))
        };
        let shown = shown(&(0..80).fold(json!("innermost"), within)).to_string();
        assert!(shown.contains(REDACTED) && !shown.contains("innermost"), "{shown}");
    }

    #[test]
    fn a_long_value_is_cut_short() {
        assert_eq!(shown(&json!("€".repeat(1000))), format!("{}... (3000 bytes)", "€".repeat(341)));
    }
}
