//! Whether two scalars that differ as text mean the same.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use serde_json::Value;

use super::comparer::{Comparer, DataKind};
use super::rule;
use crate::drift::path::Path;
use crate::drift::value::{is_unset, lookup, number, text};

pub(super) enum Equivalence {
    Same,
    Different,
    /// The observer lacks the information to tell.
    Unknowable,
    /// The service answers with a placeholder.
    Withheld,
}

impl Comparer<'_> {
    pub(super) fn equivalence(&self, path: &Path, data_kind: DataKind, declared: &Value, live: &Value) -> Equivalence {
        let (Some(wanted), Some(held)) = (text(declared), text(live)) else {
            return if is_unset(declared) && is_unset(live) { Equivalence::Same } else { Equivalence::Different };
        };
        let same = wanted == held
            || same_typed_value(declared, live)
            || match data_kind {
                DataKind::Model => self.is_respelt(path, &wanted, &held) || self.is_scaled(path, live),
                DataKind::Policy => self.is_expanded_in_policy(path, &wanted, &held),
                DataKind::Map | DataKind::Document => self.is_caseless(path, &wanted, &held),
            };
        if same {
            Equivalence::Same
        } else if has_non_ascii_replaced(&wanted, &held) {
            Equivalence::Unknowable
        } else if held.len() > 2 && held.bytes().all(|byte| byte == b'*') {
            Equivalence::Withheld
        } else if data_kind == DataKind::Model {
            self.equivalence_of_kms_keys(&wanted, &held)
        } else {
            Equivalence::Different
        }
    }

    fn is_respelt(&self, path: &Path, declared: &str, live: &str) -> bool {
        let name = path.name();
        let hour = |seconds: &str| seconds.parse::<u64>().ok().map(|seconds| seconds / 3600 * 3600);
        self.is_caseless(path, declared, live)
            || self.names(declared, live)
            || self.names(live, declared)
            || same_address(declared, live)
            || declared.starts_with("-----BEGIN") && declared.split_whitespace().eq(live.split_whitespace())
            || declared.contains(":log-group:") && declared.trim_end_matches(":*") == live.trim_end_matches(":*")
            || is_host_name(declared) && declared.trim_end_matches('.') == live.trim_end_matches('.')
            || name == "IpProtocol" && rule::protocol_name(declared) == rule::protocol_name(live)
            || name.ends_with("Version") && is_release_of(live, declared)
            || self.rules.matches(|rules| &rules.abridged, path) && is_release_of(declared, live)
            || self.rules.matches(|rules| &rules.hourly, path)
                && hour(declared).is_some_and(|at| live.parse() == Ok(at))
    }

    /// What cannot be changed in place cannot have drifted, so there a change of case is the service's doing.
    fn is_caseless(&self, path: &Path, declared: &str, live: &str) -> bool {
        declared.eq_ignore_ascii_case(live)
            && (self.rules.covers(|rules| &rules.caseless, path)
                || self.subject.schema.create_only.covers(path)
                || live == self.subject.physical_id)
    }

    /// Whether `arn` is the ARN, in this account and region, of the thing called `name`.
    fn names(&self, arn: &str, name: &str) -> bool {
        let ["arn", _, _, region, account, resource] = arn.splitn(6, ':').collect::<Vec<_>>()[..] else { return false };
        let stack_context = self.subject.stack_context;
        let fits = |found: &str, ours: &str| found.is_empty() || ours.is_empty() || found == ours;
        let resource = resource.trim_end_matches(":*");
        let is_last_part =
            resource.strip_suffix(name).is_some_and(|kind| kind.is_empty() || kind.ends_with([':', '/']));
        !name.is_empty() && is_last_part && fits(region, &stack_context.region) && fits(account, &stack_context.account)
    }

    fn is_expanded_in_policy(&self, path: &Path, declared: &str, live: &str) -> bool {
        let is_this_api = |route: &str| {
            let arn = live.strip_suffix(route).and_then(|arn| arn.strip_suffix('/'));
            arn.is_some_and(|arn| arn.contains(":execute-api:") && self.names(arn, self.subject.physical_id))
        };
        path.name().ends_with("Action") && declared.eq_ignore_ascii_case(live)
            || declared.strip_prefix("execute-api:/").is_some_and(is_this_api)
    }

    /// A capacity that auto scaling has moved within its declared bounds is where it should be.
    pub(super) fn is_scaled(&self, path: &Path, live: &Value) -> bool {
        let Some(capacity) = number(live) else { return false };
        let written = path.to_string();
        let bound = |name| lookup(self.subject.declared, name).and_then(number);
        let own = match written.as_str() {
            "DesiredCapacity" => bound("MinSize").zip(bound("MaxSize")),
            "ScalingConfig.DesiredSize" => bound("ScalingConfig.MinSize").zip(bound("ScalingConfig.MaxSize")),
            _ => None,
        };
        own.is_some_and(|(least, most)| (least..=most).contains(&capacity))
            || self
                .subject
                .siblings
                .scaled
                .iter()
                .any(|(scaled, range)| *scaled == written && range.contains(&capacity))
    }

    /// A KMS alias comes back as the key behind it.
    fn equivalence_of_kms_keys(&self, declared: &str, live: &str) -> Equivalence {
        let alias = declared.rsplit(':').next().filter(|alias| alias.starts_with("alias/"));
        let key = live.split_once(":key/").map(|(_, id)| id);
        match alias.zip(key).map(|(alias, key)| self.subject.stack_context.kms_aliases.get(alias).map(|id| id == key)) {
            Some(Some(true)) => Equivalence::Same,
            Some(None) => Equivalence::Unknowable,
            Some(Some(false)) | None => Equivalence::Different,
        }
    }
}

/// 40 and "40.0", or true and "True". Two strings are left alone: versions 1.1 and 1.10 differ.
fn same_typed_value(left: &Value, right: &Value) -> bool {
    let is_fraction = |value: &Value| text(value).is_some_and(|digits| digits.contains(['.', 'e', 'E']));
    match (left, right) {
        (Value::Bool(on), Value::String(word)) | (Value::String(word), Value::Bool(on)) => {
            word.eq_ignore_ascii_case(&on.to_string())
        }
        // Two integers are compared as text, since a float would round large ones together.
        (Value::Number(_), _) | (_, Value::Number(_)) => {
            (is_fraction(left) || is_fraction(right)) && number(left).is_some() && number(left) == number(right)
        }
        _ => false,
    }
}

fn same_address(left: &str, right: &str) -> bool {
    let parse = |text: &str| text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok();
    parse(left).is_some_and(|network| parse(right) == Some(network))
}

fn is_host_name(text: &str) -> bool {
    text.trim_end_matches('.').contains('.') && !text.contains([' ', '/'])
}

/// Whether `release` is in the series: 8.0.45 is in 8.0 and in 8.x, and not in 8.0.4.
fn is_release_of(release: &str, series: &str) -> bool {
    release.strip_prefix(series.trim_end_matches(".x")).is_some_and(|rest| rest.starts_with('.'))
}

/// `GetTemplate` gives question marks for characters outside ASCII, and `Fn::Base64` then encodes those.
fn has_non_ascii_replaced(declared: &str, live: &str) -> bool {
    let decoded = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
    let is_replaced = |declared: &str, live: &str| {
        // One character may give several marks, and a parameter's value gives none.
        let is_unknown = |letter: char| letter == '?' || !letter.is_ascii();
        let [left, right] = [declared, live].map(|text| text.split(is_unknown).filter(|piece| !piece.is_empty()));
        declared.contains('?') && !live.is_ascii() && left.eq(right)
    };
    is_replaced(declared, live)
        || decoded(declared).zip(decoded(live)).is_some_and(|(left, right)| is_replaced(&left, &right))
}
