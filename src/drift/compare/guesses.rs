//! Explanations for an undeclared value that hold for every type, tried where no table knows the property.
//!
//! A wrong guess only hides one finding that would have awaited review. The value is still pinned, so a later change is
//! drift.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::comparer::Comparer;
use crate::drift::path::Path;
use crate::drift::value::{is_unset, leaves, number};

/// How services spell "nothing special", in lower case.
const NEUTRAL_WORDS: [&str; 14] = [
    "aes256",
    "auto",
    "aws_owned_key",
    "aws_owned_kms_key",
    "default",
    "disable",
    "disabled",
    "inactive",
    "ipv4",
    "latest",
    "none",
    "off",
    "standard",
    "utc",
];

/// CloudFormation ends a generated name with at least this many random characters.
const RANDOM_SUFFIX: usize = 12;

impl Comparer<'_> {
    pub(super) fn guess(&self, path: &Path, live: &Value) -> bool {
        leaves(live).into_iter().filter(|leaf| !is_unset(leaf)).all(|leaf| match leaf {
            _ if number(leaf).is_some_and(|number| number == 0.0) => true,
            Value::String(text) => {
                NEUTRAL_WORDS.contains(&text.to_ascii_lowercase().as_str())
                    // Only a replacement could have changed it, so AWS chose it when it made the resource.
                    || self.subject.schema.create_only.covers(path)
                    || self.is_own_name(text)
                    || self.is_generated_name(text)
                    || self.is_account_or_location(text)
                    || self.is_provided_by_aws(path.name(), text)
                    || self.is_declared_elsewhere(text)
            }
            _ => false,
        })
    }

    /// The physical id, a part of it, or something named after it such as an ARN or a log group.
    fn is_own_name(&self, text: &str) -> bool {
        let id = self.subject.physical_id;
        let holds = |whole: &str, part: &str| {
            let is_edge = |letter: Option<char>| letter.is_none_or(|letter| "|:/.".contains(letter));
            whole.match_indices(part).any(|(at, _)| {
                is_edge(whole[..at].chars().next_back()) && is_edge(whole[at + part.len()..].chars().next())
            })
        };
        !id.is_empty() && (text.eq_ignore_ascii_case(id) || holds(id, text) || holds(text, id))
    }

    /// `<stack>-<logical id>-<random>` with either part shortened or left out, or a name of that form from the same
    /// stack.
    fn is_generated_name(&self, text: &str) -> bool {
        let Some((stem, suffix)) = text.rsplit_once(['-', '_']) else { return text == self.subject.logical_id };
        let (stem, stack) = (stem.to_lowercase(), self.subject.stack_context.stack_name.to_lowercase());
        let (front, back) = stem.rsplit_once('-').unwrap_or(("", &stem));
        let is_this_resource = !back.is_empty() && self.subject.logical_id.to_lowercase().starts_with(back);
        suffix.len() >= RANDOM_SUFFIX
            && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && (is_this_resource && (stack.is_empty() || stack.starts_with(front))
                || !stack.is_empty() && front == stack)
    }

    /// The account, the region, or one of its zones by name (`us-east-1a`) or id (`use1-az1`).
    fn is_account_or_location(&self, text: &str) -> bool {
        let stack_context = self.subject.stack_context;
        let is_zone_id = |(_, number): (&str, &str)| number.parse::<u8>().is_ok();
        text == stack_context.account
            || text.strip_prefix(&stack_context.region).is_some_and(|zone| zone.len() <= 1)
            || text.split_once("-az").is_some_and(is_zone_id)
    }

    fn is_provided_by_aws(&self, name: &str, text: &str) -> bool {
        let aliases = &self.subject.stack_context.kms_aliases;
        text.contains(":role/aws-service-role/")
            || text.contains("alias/aws/")
            || aliases.iter().any(|(alias, key)| alias.starts_with("alias/aws/") && text.ends_with(key))
            || name.ends_with("GroupName") && (text.starts_with("default.") || text.starts_with("default:"))
    }

    /// A second spelling of something declared, such as `SubnetMappings` beside `Subnets`.
    fn is_declared_elsewhere(&self, text: &str) -> bool {
        const SWITCHES: [&str; 5] = ["true", "enabled", "enable", "on", "*"];
        let is_echo = |declared: &str| declared == text || BASE64_STANDARD.encode(declared) == text;
        !SWITCHES.contains(&text.to_ascii_lowercase().as_str())
            && text.parse::<f64>().is_err()
            && leaves(self.subject.declared).into_iter().filter_map(Value::as_str).any(is_echo)
    }
}

/// Whether services use this name for their own records: times, revisions, owners. `Id` and `Name` are also inputs.
pub(super) fn is_service_metadata(path: &Path) -> bool {
    /// Deeper down, these name some other resource, and are settings.
    const OWN_IDS: [&str; 4] = ["Arn", "GroupId", "OwnerId", "PolicyId"];
    const EVENTS: [&str; 9] =
        ["Create", "Created", "Creation", "Update", "Updated", "Modified", "Modification", "Change", "Changed"];
    const ASPECTS: [&str; 8] = ["", "At", "By", "Date", "DateTime", "On", "Time", "Timestamp"];
    const NAMES: [&str; 3] = ["ETag", "RegionalDomainName", "RevisionId"];
    let name = path.name();
    let event = name.strip_prefix("Last").unwrap_or(name);
    let is_audit = |aspect: &str| ASPECTS.contains(&aspect) && (!aspect.is_empty() || event != name);
    path.steps().len() == 1 && OWN_IDS.contains(&name)
        || NAMES.contains(&name)
        || EVENTS.iter().any(|prefix| event.strip_prefix(prefix).is_some_and(is_audit))
}
