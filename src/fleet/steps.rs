//! Which member belongs to which step. The gate and `splitkey diff` both ask here.

use foldhash::HashMap;
use kube::core::SelectorExt;

use super::member::Labels;
use super::policy::{Policy, StepMembers};
use crate::lifecycle::Digest;

/// A member whose value changes.
pub(crate) struct Candidate<'a> {
    pub(crate) labels: &'a Labels,
    /// The step that it was written in.
    pub(crate) written_in: Option<usize>,
    /// Whether it can fill a place in a step. One that is away cannot.
    pub(crate) counts: bool,
}

/// Sorts members so that each site has its first member before any has its second.
///
/// `describe` gives a member's labels, its key and the hash of its name. A site is a value of the label that
/// `maxInFlight` names, or else the key without its last qualifier.
pub(crate) fn rollout_order<'a, T>(
    policy: &Policy,
    members: &'a [T],
    describe: impl Fn(&'a T) -> (&'a Labels, Option<&'a str>, Digest),
) -> Vec<&'a T> {
    let site = |labels: &'a Labels, key: Option<&'a str>| match &policy.site_label {
        Some(label) => labels.get(label).map(String::as_str),
        None => key?.rsplit_once('.').map(|(site, _)| site),
    };
    let place = |member| {
        let (labels, key, rank) = describe(member);
        (0, rank, site(labels, key), member)
    };
    let mut places: Vec<(usize, _, _, _)> = members.iter().map(place).collect();
    places.sort_unstable_by_key(|(_, rank, ..)| *rank);
    let mut seen = HashMap::<_, usize>::default();
    for (round, _, site, _) in &mut places {
        *round = *seen.entry(*site).and_modify(|count| *count += 1).or_default();
    }
    places.sort_unstable_by_key(|(round, rank, ..)| (*round, *rank));
    places.into_iter().map(|(.., member)| member).collect()
}

/// The step of each candidate, given in rollout order, while the rollout is in step `current`.
///
/// A member that an earlier step missed joins the current one. A share takes members that are away only for the places
/// that nobody else can fill.
pub(crate) fn assign_steps(policy: &Policy, current: usize, candidates: &[Candidate<'_>]) -> Vec<usize> {
    let mut steps: Vec<Option<usize>> =
        candidates.iter().map(|it| it.written_in.map(|step| step.min(current))).collect();
    let mut filled = candidates.iter().filter(|it| it.written_in.is_some() && it.counts).count();
    let mut reserved = 0;
    for (number, step) in policy.steps.iter().enumerate() {
        for counts in [true, false] {
            let open = steps.iter_mut().zip(candidates).filter(|(step, it)| step.is_none() && it.counts == counts);
            for (assigned, candidate) in open {
                match &step.members {
                    StepMembers::Selected(selector) if !selector.matches(candidate.labels) => continue,
                    StepMembers::UpTo(share) if filled + reserved >= share.at_least(candidates.len()) => break,
                    StepMembers::UpTo(_) if !counts => reserved += 1,
                    _ => filled += usize::from(counts),
                }
                *assigned = Some(if counts { number.max(current) } else { number });
            }
        }
    }
    steps.into_iter().map(|step| step.unwrap_or(policy.last_step())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn policy(rollout: Value) -> Policy {
        Policy::new(&serde_json::from_value(rollout).unwrap())
    }

    /// One letter for each member: `c` is a canary, `a` is away, `A` is both, and a digit was written in that step.
    fn steps(current: usize, members: &str) -> String {
        let canary = json!({"selector": {"matchLabels": {"ring": "canary"}}});
        let policy = policy(json!({"steps": [canary, {"percent": 25}, {"count": 5}]}));
        let (canary, plain) = (Labels::from([("ring".to_owned(), "canary".to_owned())]), Labels::new());
        let candidate = |letter: char| Candidate {
            labels: if "cA".contains(letter) { &canary } else { &plain },
            written_in: letter.to_digit(10).map(|step| step as usize),
            counts: !"aA".contains(letter),
        };
        let candidates: Vec<_> = members.chars().map(candidate).collect();
        assign_steps(&policy, current, &candidates).iter().map(usize::to_string).collect()
    }

    #[test]
    fn shares_are_cumulative_and_round_up() {
        assert_eq!(steps(0, "........c"), "112233330");
        assert_eq!(steps(0, "cccc....."), "000023333");
    }

    #[test]
    fn a_share_takes_the_next_member_in_place_of_one_that_is_away() {
        assert_eq!(steps(1, "a.a.....0"), "313122330");
        assert_eq!(steps(1, "aaaaaaaa0"), "112233330");
    }

    #[test]
    fn a_member_that_its_step_missed_joins_the_current_one_when_it_is_back() {
        assert_eq!(steps(2, "A111....."), "011122333");
        assert_eq!(steps(2, "c111....."), "211123333");
    }

    #[test]
    fn every_site_gets_a_member_before_any_gets_a_second_whatever_order_they_come_in() {
        let labels = Labels::new();
        let mut keys: Vec<String> = (0..60).map(|n| format!("kiosk.shop{}.till{n}", n % 20)).collect();
        let order = |keys: &[String]| {
            let ordered = rollout_order(&policy(json!({})), keys, |key| (&labels, Some(key), Digest::of(&json!(key))));
            ordered.into_iter().cloned().collect::<Vec<_>>()
        };
        let first = order(&keys);
        let shops: std::collections::HashSet<_> = first[..20].iter().map(|key| key.split('.').nth(1)).collect();
        assert_eq!(shops.len(), 20);
        keys.reverse();
        assert_eq!(order(&keys), first);
    }
}
