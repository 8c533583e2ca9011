//! Permissions in the forms that NATS and its tools read. No subject holds a quote, a comma or white space.

use serde_json::{Value, json};

use super::{GrantError, Permissions};
use crate::contract::Grammar;

impl Permissions {
    /// The `permissions` of a user in a server's configuration file.
    pub fn to_conf(&self) -> String {
        let mut lines = self.comments();
        lines.push("permissions: {".to_owned());
        for (action, subjects) in [("publish", &self.publish), ("subscribe", &self.subscribe)] {
            lines.push(format!("  {action}: {{ allow: ["));
            // Unquoted, a subject that starts with `$` would be read as a variable.
            lines.extend(subjects.iter().map(|subject| format!("    \"{subject}\"")));
            lines.push("  ] }".to_owned());
        }
        lines.push("}\n".to_owned());
        lines.join("\n")
    }

    /// The same as JSON, for a configuration that is generated, such as by the NATS Helm chart.
    pub fn to_json(&self) -> Value {
        json!({"publish": {"allow": self.publish}, "subscribe": {"allow": self.subscribe}})
    }

    /// A shell script that gives `nsc`'s current account a scoped signing key with these permissions, issues a user
    /// under it, and writes `<name>.creds`. The key's role and the user are both called `name`. If a key has that role
    /// already, the script replaces its permissions. It needs `jq`.
    ///
    /// # Errors
    /// If `name` is not a plain identifier.
    pub fn to_nsc(&self, name: &str) -> Result<String, GrantError> {
        if !Grammar::Id.accepts(name) {
            return Err(GrantError::NotLiteral { what: "a user's name", value: name.to_owned() });
        }
        let publish = self.publish.iter().map(|subject| format!("--allow-pub '{subject}'"));
        let subscribe = self.subscribe.iter().map(|subject| format!("--allow-sub '{subject}'"));
        let flags: Vec<_> = publish.chain(subscribe).collect();
        let mut lines = self.comments();
        // A name cannot hold `@`, so it cannot be taken for the other placeholder.
        lines.push(include_str!("nsc.template").replace("@NAME@", name).replace("@FLAGS@", &flags.join(" \\\n  ")));
        Ok(lines.join("\n"))
    }

    fn comments(&self) -> Vec<String> {
        self.notes.iter().map(|note| format!("# {note}")).collect()
    }
}
