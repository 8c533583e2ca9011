//! Pairs the elements of a declared list with those of the live one.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::comparer::{Comparer, DataKind};
use super::difference::{Difference, Kind};
use super::element::{Element, identify};
use super::tags::holds_tags;
use super::{policy, rule};
use crate::drift::path::{Path, Step};
use crate::drift::value::{elements, holds_unresolved, is_unset, leaves, text};

/// Fields that identify an element in any list, best first.
const KEY_FIELDS: [&str; 17] = [
    "Key",
    "key",
    "TagKey",
    "Sid",
    "Id",
    "Name",
    "name",
    "PolicyName",
    "AttributeName",
    "IndexName",
    "ParameterName",
    "OptionName",
    "RuleName",
    "HeaderName",
    "DeviceName",
    "Device",
    "StatusCode",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Matters,
    Irrelevant,
    Unknown,
}

/// The state of pairing two lists.
#[derive(Default)]
struct Pairing {
    /// The declared position and the live position of each pair.
    positions: Vec<(usize, usize)>,
    differences: Vec<Difference>,
}

impl Pairing {
    fn drop_paired(&self, declared: &mut Vec<Element<'_>>, live: &mut Vec<Element<'_>>) {
        let (left, right): (BTreeSet<_>, BTreeSet<_>) = self.positions.iter().copied().unzip();
        declared.retain(|element| !left.contains(&element.position));
        live.retain(|element| !right.contains(&element.position));
    }
}

impl Comparer<'_> {
    pub(super) fn lists(&self, path: &Path, data_kind: DataKind, declared: &Value, live: &Value) -> Vec<Difference> {
        let whole = |kind| Difference::new(path, kind, Some(declared), Some(live));
        if elements(declared).is_empty() {
            return self.undeclared(path, data_kind, live);
        }
        if elements(live).is_empty() {
            return self.missing(path, data_kind, declared);
        }
        let data_kind = if data_kind == DataKind::Map { DataKind::Model } else { data_kind };
        let fields = self.key_fields(path, &[elements(declared), elements(live)]);
        let (mut wanted, mut held) = (identify(path, declared, &fields), identify(path, live, &fields));
        let order = self.order(path, data_kind, &wanted);

        let mut pairing = Pairing::default();
        self.pair_by_label(path, data_kind, &wanted, &held, &mut pairing);
        pairing.drop_paired(&mut wanted, &mut held);
        let certain = pairing.differences.len();
        let uncertain = !rule::holds_rules(path) && wanted.iter().any(|element| holds_unresolved(&element.value));
        if order == Order::Irrelevant {
            // So that a tie, as between two unresolved values, is broken the same way in every run.
            held.sort_by_cached_key(Element::label);
        }
        self.pair_by_similarity(path, data_kind, &wanted, &held, &mut pairing);
        pairing.drop_paired(&mut wanted, &mut held);

        let Pairing { mut positions, mut differences } = pairing;
        // A set keeps one of each, however often the template repeats it.
        let paired = positions.iter().filter(|_| order == Order::Irrelevant).map(|(at, _)| &elements(declared)[*at]);
        let kept: HashSet<_> = paired.filter(|value| !holds_unresolved(value)).collect();
        wanted.retain(|element| !is_unset(&element.value) && !kept.contains(&elements(declared)[element.position]));
        for gone in wanted {
            let path = path.item(&gone.label());
            let kind = if self.is_never_returned(&path, &gone.value) { Kind::WriteOnly } else { Kind::Changed };
            differences.push(Difference::new(&path, kind, Some(&gone.value), None));
        }
        differences.extend(self.extra_elements(path, data_kind, held));
        differences.iter_mut().skip(certain).for_each(|difference| difference.beside_unresolved |= uncertain);

        positions.sort_unstable();
        match order {
            _ if positions.is_sorted_by_key(|(_, live)| live) => {}
            Order::Matters => differences.push(whole(Kind::Changed)),
            Order::Unknown => differences.push(whole(Kind::Reordered)),
            Order::Irrelevant => {}
        }
        differences
    }

    /// Live elements of a declared list that have no declared partner.
    fn extra_elements(&self, path: &Path, data_kind: DataKind, mut live: Vec<Element<'_>>) -> Vec<Difference> {
        self.drop_expected(path, &mut live);
        let is_partial = holds_tags(path) || self.rules.matches(|rules| &rules.partial, path);
        let classify = |element: &Element<'_>| {
            if is_partial {
                return self.undeclared_element(path, data_kind, element);
            }
            vec![Difference::new(&path.item(&element.label()), Kind::Added, None, Some(&element.value))]
        };
        live.iter().flat_map(classify).collect()
    }

    /// Takes out the elements that AWS or a sibling put there.
    pub(super) fn drop_expected(&self, path: &Path, live: &mut Vec<Element<'_>>) {
        live.retain(|element| {
            !is_unset(&element.value)
                && !policy::is_log_delivery(&element.value)
                && !self.is_injected_tag_element(path, &element.value)
                && !self.rules.covers(|rules| &rules.moving, &path.item(&element.label()))
        });
        let is_this_list = |name: &String| matches!(path.steps(), [Step::Key(key)] if key == name);
        for (_, added) in self.subject.siblings.elements.iter().filter(|(name, _)| is_this_list(name)) {
            let added = rule::normalise(path, added);
            let is_it = |element: &Element<'_>| {
                let differences = self.pair(&path.item(""), DataKind::Model, &added, &element.value);
                rule::may_pair(path, &added, &element.value)
                    && differences.iter().all(|difference| difference.kind != Kind::Changed)
            };
            if let Some(position) = live.iter().position(is_it) {
                live.remove(position);
            }
        }
    }

    fn pair_by_label(&self, path: &Path, data_kind: DataKind, wanted: &[Element], held: &[Element], out: &mut Pairing) {
        let mut by_label: HashMap<_, VecDeque<_>> = HashMap::new();
        for element in held {
            by_label.entry(element.label()).or_default().push_back(element);
        }
        for declared in wanted {
            if let Some(live) = by_label.get_mut(&declared.label()).and_then(VecDeque::pop_front) {
                out.positions.push((declared.position, live.position));
                out.differences.extend(self.elements(path, data_kind, declared, live));
            }
        }
    }

    /// Tries every remaining pair and keeps the closest, as AWS fills in defaults and respells what it is given.
    fn pair_by_similarity(
        &self,
        path: &Path,
        data_kind: DataKind,
        wanted: &[Element],
        held: &[Element],
        out: &mut Pairing,
    ) {
        let candidates: Vec<_> = match self.trials_left.get().checked_sub(wanted.len().saturating_mul(held.len())) {
            Some(left) => {
                self.trials_left.set(left);
                (0..wanted.len()).flat_map(|declared| (0..held.len()).map(move |live| (declared, live))).collect()
            }
            None => (0..wanted.len()).zip(0..held.len()).collect(),
        };
        let mut trials = Vec::new();
        for ranks in candidates {
            let (declared, live) = (&wanted[ranks.0], &held[ranks.1]);
            if !rule::may_pair(path, &declared.value, &live.value) {
                continue;
            }
            let differences = self.elements(path, data_kind, declared, live);
            let count = |kinds: &[Kind]| differences.iter().filter(|found| kinds.contains(&found.kind)).count();
            let changes = count(&[Kind::Changed, Kind::Added]);
            // Different keys are different things. Without keys, one object is an edit of the other if they share
            // anything, or if there is no other it could be.
            let is_edit = declared.value.is_object()
                && (declared.key.is_none() || live.key.is_none())
                && !rule::holds_rules(path)
                && (count(&[Kind::Changed]) < leaves(&declared.value).len() || wanted.len() + held.len() == 2);
            if changes == 0 || is_edit {
                let doubts = count(&[Kind::Unreturned, Kind::Unresolved]);
                let distance = (changes, doubts, differences.len(), ranks.0.abs_diff(ranks.1));
                trials.push((distance, declared.position, live.position, differences));
            }
        }
        trials.sort_by_key(|(distance, ..)| *distance);
        let (mut left, mut right) = (BTreeSet::new(), BTreeSet::new());
        for (_, declared, live, differences) in trials {
            if !left.contains(&declared) && !right.contains(&live) {
                left.insert(declared);
                right.insert(live);
                out.positions.push((declared, live));
                out.differences.extend(differences);
            }
        }
    }

    fn elements(&self, list: &Path, data_kind: DataKind, declared: &Element, live: &Element) -> Vec<Difference> {
        // Where the declared key is unresolved, the live one may be a secret.
        let key = live.key.clone().filter(|_| declared.key.is_some());
        let label = key.unwrap_or_else(|| declared.position.to_string());
        self.pair(&list.item(&label), data_kind, &declared.value, &live.value)
    }

    /// The fields that tell the elements of these lists apart, if any do.
    pub(super) fn key_fields(&self, path: &Path, lists: &[&[Value]]) -> Vec<&'static str> {
        if let Some(fields) = self.rules.key_fields(path.name()) {
            return fields.iter().map(String::as_str).collect();
        }
        let identifies = |field: &&str| {
            lists.iter().all(|list| {
                let mut seen = BTreeSet::new();
                let mut keys = list.iter().filter(|element| !element.is_null()).map(|element| element.get(field));
                keys.all(|key| key.is_some_and(|key| text(key).is_none_or(|key| seen.insert(key))))
            })
        };
        KEY_FIELDS.into_iter().find(identifies).into_iter().collect()
    }

    pub(super) fn order_matters(&self, path: &Path) -> bool {
        self.rules.matches(|rules| &rules.ordered, path)
    }

    fn order(&self, path: &Path, data_kind: DataKind, declared: &[Element<'_>]) -> Order {
        if data_kind != DataKind::Policy && self.order_matters(path) {
            return Order::Matters;
        }
        let is_set = data_kind == DataKind::Policy
            || self.subject.schema.unordered.matches(path)
            || self.rules.matches(|rules| &rules.sets, path)
            || declared.iter().all(|element| element.key.is_some() || names_something(&element.value));
        if is_set { Order::Irrelevant } else { Order::Unknown }
    }
}

/// Whether this is an ARN, a network or an id such as `sg-0123abcd`. Lists of those are sets.
fn names_something(value: &Value) -> bool {
    let is_id = |(_, id): (&str, &str)| id.len() >= 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    value.as_str().is_some_and(|name| {
        name.starts_with("arn:") || name.parse::<ipnet::IpNet>().is_ok() || name.rsplit_once('-').is_some_and(is_id)
    })
}
