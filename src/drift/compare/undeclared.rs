//! Judges live values that the template says nothing about.

use serde_json::{Value, json};

use super::comparer::{Comparer, DataKind};
use super::difference::{Difference, Kind};
use super::element::{Element, identify};
use super::policy;
use super::tags::{holds_tags, is_tags};
use crate::drift::path::{Path, Step};
use crate::drift::rules::same_setting;
use crate::drift::value::{elements, embedded_json, is_unset, leaves, sorted, text};

/// What the tables and the schema say of one value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Default,
    NotDefault,
    NothingKnown,
}

impl Comparer<'_> {
    pub(super) fn undeclared(&self, path: &Path, data_kind: DataKind, live: &Value) -> Vec<Difference> {
        if self.is_noise(path, data_kind, live) {
            return Vec::new();
        }
        let found = |kind, live: &Value| vec![Difference::new(path, kind, None, Some(live))];
        if data_kind == DataKind::Policy {
            // Services name and version the documents that they store. Anything else changes what a policy allows.
            let is_label = matches!(path.name(), "Id" | "Sid" | "Version");
            return found(if is_label { Kind::Explained } else { Kind::Added }, live);
        }
        let parsed = embedded_json(live).filter(|_| data_kind == DataKind::Model);
        let live = parsed.as_ref().unwrap_or(live);
        if policy::is_policy(live) {
            return self.undeclared_policy(path, &policy::canonical(live));
        }
        let verdict = self.verdict(path, live);
        match live {
            Value::Object(fields) if verdict == Verdict::NothingKnown => {
                let data_kind = self.data_kind_within(path, data_kind);
                fields.iter().flat_map(|(key, value)| self.undeclared(&path.key(key), data_kind, value)).collect()
            }
            Value::Array(_) if verdict == Verdict::NothingKnown => self.undeclared_list(path, data_kind, live),
            _ => self
                .classify(path, data_kind, live)
                .map_or_else(Vec::new, |kind| found(kind, &self.pinnable(path, live))),
        }
    }

    fn classify(&self, path: &Path, data_kind: DataKind, live: &Value) -> Option<Kind> {
        // An undeclared `false` is reported only where `true` may be the default.
        let is_switched_off =
            text(live).is_some_and(|word| word == "false") && self.verdict(path, &true.into()) == Verdict::Default;
        if data_kind == DataKind::Model && is_unset(live) && !is_switched_off {
            return None;
        }
        Some(match self.verdict(path, live) {
            Verdict::Default => Kind::Default,
            _ if self.is_inherited(path, live) => Kind::Explained,
            Verdict::NothingKnown if self.rules.covers(|rules| &rules.chosen, path) => Kind::Explained,
            Verdict::NothingKnown if data_kind == DataKind::Model && self.guess(path, live) => Kind::Explained,
            Verdict::NothingKnown | Verdict::NotDefault => Kind::Unexplained,
        })
    }

    fn is_inherited(&self, path: &Path, live: &Value) -> bool {
        let Some(Step::Key(name)) = path.steps().first() else { return false };
        let is_it = |(key, theirs): (&String, &Value)| {
            let ours = if path.steps().len() == 1 { live } else { &self.subject.live[name] };
            (key.eq_ignore_ascii_case(name) || self.rules.renamed(name) == Some(key)) && same_setting(theirs, ours)
        };
        self.subject.siblings.inherits.iter().filter_map(Value::as_object).flatten().any(is_it)
    }

    fn verdict(&self, path: &Path, value: &Value) -> Verdict {
        let (model, declared) = (self.subject.live, self.subject.declared);
        let mut answers: Vec<_> =
            self.rules.defaults(path).iter().map(|rule| rule.admits(value, model, declared)).collect();
        if !self.rules.covers(|rules| &rules.chosen, path) {
            let stated = self.subject.schema.defaults.iter().filter(|(pattern, _)| pattern.matches(path));
            answers.extend(stated.map(|(_, default)| same_setting(default, value)));
            if answers.is_empty() {
                answers.extend(self.rules.usual(path).iter().map(|rule| rule.admits(value, model, declared)));
            }
        }
        match answers[..] {
            [] => Verdict::NothingKnown,
            _ if answers.contains(&true) => Verdict::Default,
            _ => Verdict::NotDefault,
        }
    }

    fn undeclared_policy(&self, path: &Path, policy: &Value) -> Vec<Difference> {
        let statements = elements(&policy["Statement"]);
        if statements.iter().all(policy::is_log_delivery) {
            return Vec::new();
        }

        let own_account = json!({"AWS": [self.subject.stack_context.account]});
        let is_own = matches!(statements, [only] if only["Principal"] == own_account && only["Effect"] == "Allow");
        let is_default = is_own && self.rules.matches(|rules| &rules.own_policy, path)
            || self.verdict(path, &policy["Statement"]) == Verdict::Default;
        let kind = if is_default { Kind::Explained } else { Kind::Added };
        vec![Difference::new(path, kind, None, Some(&sorted(policy)))]
    }

    fn undeclared_list(&self, path: &Path, data_kind: DataKind, live: &Value) -> Vec<Difference> {
        let mut items = identify(path, live, &self.key_fields(path, &[elements(live)]));
        self.drop_expected(path, &mut items);
        if self.rules.matches(|rules| &rules.guarded, path) {
            let classify = |item: &Element<'_>| {
                let path = path.item(&item.label());
                let is_default = self.verdict(&path, &item.value) == Verdict::Default;
                Difference::new(&path, if is_default { Kind::Explained } else { Kind::Added }, None, Some(&item.value))
            };
            return items.iter().map(classify).collect();
        }
        if items.iter().all(|item| item.key.is_some()) {
            return items.iter().flat_map(|item| self.undeclared_element(path, data_kind, item)).collect();
        }
        let rest = items.into_iter().map(|item| item.value.into_owned()).collect();
        let found = |kind| Difference::new(path, kind, None, Some(&self.pinnable(path, &rest)));
        self.classify(path, data_kind, &rest).map(found).into_iter().collect()
    }

    /// An element with a key is taken apart, so that each of its settings has its own default and its own pin.
    pub(super) fn undeclared_element(
        &self,
        list: &Path,
        data_kind: DataKind,
        element: &Element<'_>,
    ) -> Vec<Difference> {
        let path = list.item(&element.label());
        let whole = |kind| vec![Difference::new(&path, kind, None, Some(&sorted(&element.value)))];
        let (Some(fields), Some(_)) = (element.value.as_object(), &element.key) else {
            return self.classify(&path, data_kind, &element.value).map_or_else(Vec::new, whole);
        };
        let key_fields = self.key_fields(list, &[std::slice::from_ref(&element.value)]);
        let settings: Vec<_> = fields.iter().filter(|(name, _)| !key_fields.contains(&name.as_str())).collect();
        // A tag counts even with no value. An attribute with no value does not.
        let data_kind = if holds_tags(list) { DataKind::Map } else { data_kind };
        if settings.is_empty() && (holds_tags(list) || !self.rules.matches(|rules| &rules.partial, list)) {
            return self.classify(&path, data_kind, &element.value).map_or_else(Vec::new, whole);
        }
        settings.into_iter().flat_map(|(name, value)| self.undeclared(&path.key(name), data_kind, value)).collect()
    }

    /// The value in a form that stays the same from one read to the next.
    fn pinnable(&self, path: &Path, live: &Value) -> Value {
        if self.order_matters(path) { live.clone() } else { sorted(live) }
    }

    /// Whether the value is not a setting at all, such as a read-only property. It is neither reported nor pinned.
    fn is_noise(&self, path: &Path, data_kind: DataKind, live: &Value) -> bool {
        let is_a_siblings = matches!(path.steps(), [Step::Key(name)] if self.subject.siblings.set(name));
        let is_injected_tag = || match path.steps() {
            [.., Step::Key(map), Step::Key(key)] => is_tags(map) && self.is_injected_tag(path, key, live),
            _ => false,
        };
        leaves(live).iter().all(|leaf| leaf.is_null())
            || self.subject.schema.read_only.covers(path)
            || self.rules.covers(|rules| &rules.moving, path)
            || data_kind == DataKind::Model && super::guesses::is_service_metadata(path)
            || is_injected_tag()
            || is_a_siblings
            || self.is_scaled(path, live)
    }

    pub(super) fn is_injected_tag_element(&self, list: &Path, tag: &Value) -> bool {
        let field = |names: [&str; 3]| names.into_iter().find_map(|name| tag.get(name));
        let key = field(["Key", "key", "TagKey"]).and_then(Value::as_str);
        let value = field(["Value", "value", "TagValue"]).unwrap_or(&Value::Null);
        holds_tags(list) && key.is_some_and(|key| self.is_injected_tag(list, key, value))
    }

    /// Whether AWS, the stack or the deploying tool put this tag on. In a filter, the same tag is a setting.
    fn is_injected_tag(&self, path: &Path, key: &str, value: &Value) -> bool {
        let stack_context = self.subject.stack_context;
        let names_a_filter = |name: &str| ["Filter", "Target", "Exclude"].iter().any(|word| name.contains(word));
        let selects = |step: &Step| matches!(step, Step::Key(name) if names_a_filter(name));
        let is_injected = key.starts_with("aws:")
            || stack_context.stack_tags.get(key).is_some_and(|tag| text(value).unwrap_or_default() == *tag)
            || stack_context.ownership_tag.as_ref().is_some_and(|glob| glob.matches(key));
        is_injected && !path.steps().iter().any(selects)
    }
}
