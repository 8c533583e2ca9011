//! The DriftWatches that a set should have, and the status that sums them up.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use sha2::{Digest, Sha256};

use crate::api::v1alpha1::{
    AwsSpec, AwsTarget, DRIFTED, DriftCounts, DriftWatchSetStatus, DriftWatchSpec, DriftWatchStatus, WatchTemplate,
};
use crate::api::{InfoReason, Problem};
use crate::drift::aws::Stack;

const DRIFTED_LISTED: usize = 20;
/// Leaves room in a DriftWatch's 63 characters for a dash and the hash.
const MAX_STEM: usize = 54;

/// It does not depend on the identity that reads the stack, so that a change of that keeps the baseline.
pub(super) fn watch_name(set: &str, region: &str, stack: &Stack) -> String {
    let hash = Sha256::digest([set, stack.account().unwrap_or_default(), region, &stack.name].join("/"));
    let letters = set.chars().chain(['-']).chain(stack.name.chars()).take(MAX_STEM);
    let stem: String =
        letters.map(|it| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' }).collect();
    format!("{stem}-{}", hex::encode(&hash[..4]))
}

pub(super) fn aws_spec(target: &AwsTarget, stack: Option<String>) -> AwsSpec {
    let AwsTarget { region, secret_ref, role_arn, external_id } = target.clone();
    AwsSpec { region, stack, secret_ref, role_arn, external_id }
}

pub(super) fn watch_spec(aws: AwsSpec, template: &WatchTemplate) -> DriftWatchSpec {
    let WatchTemplate { interval, space_ref, owned, ownership_tag, ignore, strict, suspend } = template.clone();
    DriftWatchSpec {
        aws,
        interval,
        space_ref,
        template_from: None,
        resources: Vec::new(),
        owned,
        ownership_tag,
        ignore,
        baseline_ref: None,
        strict,
        suspend,
    }
}

/// `watches` has every watch that the set has or is making.
pub(super) fn status(
    (set, previous): (&ObjectMeta, &DriftWatchSetStatus),
    watches: &BTreeMap<String, DriftWatchStatus>,
    (problem, is_suspended): (Option<&Problem>, bool),
    now: Timestamp,
) -> DriftWatchSetStatus {
    let with = |wanted: &str| {
        let has = |status: &DriftWatchStatus| {
            status.observation.condition(DRIFTED).map_or("Unknown", |it| &it.status) == wanted
        };
        watches.iter().filter(|(_, status)| has(status)).map(|(name, _)| name.clone()).collect::<Vec<_>>()
    };
    let (mut drifted, unknown, all) = (with("True"), with("Unknown"), watches.len());
    let next = previous.observation.next(set, now).suspended(is_suspended);
    let next = match (drifted.first(), problem, unknown.first()) {
        (Some(first), ..) => {
            next.set(DRIFTED, InfoReason::DriftFound, &format!("{} of {all}, such as {first}", drifted.len()))
        }
        (None, Some(problem), _) => next.unknown(DRIFTED, problem),
        (None, None, Some(first)) => {
            next.set(DRIFTED, InfoReason::NotObserved, &format!("{} of {all}, such as {first}", unknown.len()))
        }
        (None, None, None) if all == 0 => next.set(DRIFTED, InfoReason::NotObserved, "no stack matches"),
        (None, None, None) => next.set(DRIFTED, InfoReason::NoDrift, &format!("stacks compared: {all}")),
    };
    let counts = watches.values().filter_map(|status| status.result.counts).map(DriftCounts::coverage);
    let (compared, resources) = counts.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    let signed = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
    DriftWatchSetStatus {
        observation: next
            .ready(problem.map_or(Ok((InfoReason::Observed, "each stack that matches has its watch")), Err)),
        watches: signed(all),
        drifted: signed(drifted.len()),
        unknown: signed(unknown.len()),
        coverage: format!("{compared}/{resources}"),
        drifted_watches: drifted.drain(..).take(DRIFTED_LISTED).collect(),
    }
}
