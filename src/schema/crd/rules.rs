//! Moves a rule from within `value` up to `spec`, where it can be skipped for a value that has layers.
//!
//! Each `self` is replaced by its path, and not bound with a macro, so that the API server still knows the sizes from
//! which it estimates the rule's cost.

use regex::Captures;
use serde_json::Value;

use crate::schema::cel::RuleSpec;
use crate::schema::cel::names::{escape, unescape};
use crate::schema::fixed_regex::compiled;
use crate::schema::node::Types;
use crate::schema::view::View;

/// Each rule over a map with no `maxProperties` takes about a twentieth of the cost that a CRD is allowed.
const MAX_UNBOUNDED_RULES: usize = 8;
/// How many places below a rule are searched for defaults.
const MAX_SEARCHED: usize = 1_000;
const MAX_SEARCH_DEPTH: usize = 16;

#[derive(Clone)]
pub(super) enum Step {
    /// As a rule spells it.
    Field(String),
    /// Each entry of a map.
    Entry { is_bounded: bool },
}

pub(super) struct Hoister<'a> {
    layers: &'a [&'a str],
    unbounded_rules: usize,
    pub(super) rules: Vec<RuleSpec>,
}

impl<'a> Hoister<'a> {
    pub(super) fn new(layers: &'a [&'a str]) -> Self {
        Self { layers, unbounded_rules: 0, rules: Vec::new() }
    }

    /// Requires a field of the objects at `steps`, if the API server would allow the cost.
    pub(super) fn require(&mut self, steps: &[Step], name: &str) {
        let maps = steps.iter().filter(|step| matches!(step, Step::Entry { .. })).count();
        let affordable =
            is_bounded(steps) || (maps == 1 && steps.len() <= 4 && self.unbounded_rules < MAX_UNBOUNDED_RULES);
        let Some(field) = escape(name).filter(|_| affordable) else { return };
        self.unbounded_rules += usize::from(!is_bounded(steps));
        let test = format!("has({}.{field})", path("self", steps, false));
        self.rules.push(RuleSpec {
            rule: self.guarded(steps, &test, false),
            message: format!("{name} is required in each entry"),
            reason: Some("FieldValueRequired".to_owned()),
            field_path: field_path(steps).0,
            ..RuleSpec::default()
        });
    }

    /// Returns false if the rule has no form that is sure to be right and within the API server's cost limit.
    pub(super) fn hoist(&mut self, steps: &[Step], view: &View<'_>, spec: &RuleSpec) -> bool {
        let mut rewriter =
            Rewriter { steps, view, spec, unset: Vec::new(), reads_old: false, searched: 0, is_right: true };
        let (rule, message_expression) = (rewriter.rewrite(&spec.rule), rewriter.rewrite(&spec.message_expression));
        if !is_bounded(steps) || !rewriter.is_right {
            return false;
        }
        let test = rewriter.unset.into_iter().chain([format!("({rule})")]).collect::<Vec<_>>().join(" || ");
        // A field with a default has a value even if it is not set.
        let outer = match steps.split_last() {
            Some((Step::Field(_), outer)) if literal(view).is_some() => outer,
            _ => steps,
        };
        let (field_path, is_whole) = field_path(steps);
        let original = spec.rule.split_whitespace().collect::<Vec<_>>().join(" ");
        self.rules.push(RuleSpec {
            rule: self.guarded(outer, &test, rewriter.reads_old && spec.optional_old_self != Some(true)),
            message: if spec.message.is_empty() { format!("failed rule: {original}") } else { spec.message.clone() },
            message_expression: if is_whole { message_expression } else { String::new() },
            field_path: if is_whole { field_path + &spec.field_path } else { field_path },
            ..spec.clone()
        });
        true
    }

    /// `test`, for each value at `steps`, unless the object has a layer.
    fn guarded(&self, steps: &[Step], test: &str, is_transition: bool) -> String {
        let roots = if is_transition { &["self", "oldSelf"][..] } else { &["self"] };
        let skip = |test: &dyn Fn(&str) -> String| roots.iter().map(|root| test(root) + " || ").collect::<String>();
        let mut rule: String = self.layers.iter().map(|layer| skip(&|root| format!("has({root}.{layer})"))).collect();
        let mut end = String::new();
        for (position, step) in steps.iter().enumerate() {
            let (parent, here) = (&steps[..position], &steps[..=position]);
            if let Step::Entry { .. } = step {
                rule.extend([path("self", parent, false), format!(".all({}, ", key(position))]);
                if is_transition {
                    rule.extend([format!("!({} in {}) || ", key(position), path("oldSelf", parent, false))]);
                }
                rule += &skip(&|root| format!("dyn({}) == null", path(root, here, false)));
                end.push(')');
            } else {
                rule += &skip(&|root| format!("!has({})", path(root, here, false)));
            }
        }
        rule + test + &end
    }
}

fn is_bounded(steps: &[Step]) -> bool {
    !steps.iter().any(|step| matches!(step, Step::Entry { is_bounded: false }))
}

/// The variable for the keys of the map at this position.
fn key(position: usize) -> String {
    format!("entry_{position}")
}

fn path(root: &str, steps: &[Step], optional: bool) -> String {
    let mark = if optional { "?" } else { "" };
    let steps = steps.iter().enumerate().map(|(position, step)| match step {
        Step::Field(field) => format!(".{mark}{field}"),
        Step::Entry { .. } => format!("[{mark}{}]", key(position)),
    });
    [root.to_owned()].into_iter().chain(steps).collect()
}

/// The `fieldPath` up to the first map, and whether that is all of it.
fn field_path(steps: &[Step]) -> (String, bool) {
    let fields = steps
        .iter()
        .map_while(|step| if let Step::Field(field) = step { Some(format!("['{}']", unescape(field))) } else { None });
    let fields: Vec<_> = fields.collect();
    (fields.concat(), fields.len() == steps.len())
}

/// The default of a scalar, in CEL.
fn literal(view: &View<'_>) -> Option<String> {
    match (view.default()?, view.types()) {
        (Value::Number(number), Types::NUMBER) => Some(format!("{:?}", number.as_f64()?)),
        (Value::Number(number), Types::INTEGER) => Some(number.as_i64()?.to_string()),
        (flag @ Value::Bool(_), Types::BOOLEAN) => Some(flag.to_string()),
        (text @ Value::String(_), Types::STRING) if view.format().is_none() => Some(text.to_string()),
        _ => None,
    }
    .filter(|_| !view.keeps_null())
}

/// Rewrites a rule for a value that has not been given its defaults.
struct Rewriter<'a> {
    steps: &'a [Step],
    view: &'a View<'a>,
    spec: &'a RuleSpec,
    /// Tests that a default is missing which the rule needs and cannot be told. The operator is then the only judge.
    unset: Vec<String>,
    reads_old: bool,
    searched: usize,
    /// False once the rule may need a default for which no test can be written.
    is_right: bool,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, source: &str) -> String {
        let tokens = compiled!(
            r#"(?xs) (?<comment>//[^\n]*)
            | [bB]?[rR] (?: """.*?""" | '''.*?''' | "[^"]*" | '[^']*' )
            | [bB]? (?: """(?:\\.|[^\\])*?""" | '''(?:\\.|[^\\])*?''' | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' )
            | (?<has>has\s*\(\s*)? (?<root>self|oldSelf)\b (?<fields>(?:\s*\.\s*\w+)*) (?<next>\s*[()])?
            | \.\??\s*\w+ | \w+"#
        );
        let replace = |token: &Captures<'_>| match token.name("root") {
            Some(root) => self.selection(root.as_str(), token),
            None if token.name("comment").is_some() => String::new(),
            None => token[0].to_owned(),
        };
        tokens.replace_all(source, replace).trim().to_owned()
    }

    /// `self` or `oldSelf`, with the fields that are selected from it.
    fn selection(&mut self, root: &str, token: &Captures<'_>) -> String {
        let part = |name| token.name(name).map_or("", |found| found.as_str());
        let (has, next) = (part("has"), part("next").trim());
        self.reads_old |= root == "oldSelf";
        if root == "oldSelf" && self.spec.optional_old_self == Some(true) {
            return [has, &path(root, self.steps, true), part("fields"), next].concat();
        }
        let mut fields: Vec<_> = part("fields").split('.').skip(1).map(str::trim).collect();
        let method = if next == "(" { fields.pop().map(|name| format!(".{name}")) } else { None }.unwrap_or_default();
        let (mut view, mut here) = (self.view.clone(), path(root, self.steps, false));
        let mut tests = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            if position > 0 && view.default().is_some() {
                self.unset.extend(tests.iter().cloned());
            }
            (view, here) = (view.member(&unescape(field)), format!("{here}.{field}"));
            tests.push(format!("!has({here})"));
        }
        let is_field = !fields.is_empty() || matches!(self.steps.last(), Some(Step::Field(_)));
        let is_presence_test = !has.is_empty() && next == ")";
        match literal(&view).filter(|_| is_field) {
            Some(_) if is_presence_test => return "true".to_owned(),
            Some(default) => here = format!("(has({here}) ? {here} : {default})"),
            None if is_presence_test && view.default().is_none() => {}
            None => self.note_defaults(&view, &here, &tests),
        }
        [has, &here, &method, next].concat()
    }

    /// Notes the defaults at and below a place that the rule reads as a whole. `tests` hold if it is not there.
    fn note_defaults(&mut self, view: &View<'_>, here: &str, tests: &[String]) {
        self.searched += 1;
        self.is_right &= self.searched <= MAX_SEARCHED && tests.len() <= MAX_SEARCH_DEPTH;
        if !self.is_right {
            return;
        }
        if view.default().is_some() {
            let new: Vec<_> = tests.iter().filter(|test| !self.unset.contains(test)).cloned().collect();
            self.unset.extend(new);
        }
        let entry = view.other_member();
        let unnamed = (!entry.roots.is_empty()).then_some((entry, None));
        for (member, field) in view.names().into_iter().map(|name| (view.member(name), escape(name))).chain(unnamed) {
            let here = format!("{here}.{}", field.as_deref().unwrap_or_default());
            let (before, is_named) =
                (self.unset.len(), field.is_some() && member.structural_types().names().len() == 1);
            self.note_defaults(&member, &here, &[tests, &[format!("!has({here})")]].concat());
            self.is_right &= is_named || self.unset.len() == before;
        }
    }
}
