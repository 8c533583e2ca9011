//! A Fleet's `spec.rollout`, made ready for the gate.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::{Selector, SelectorExt};

use super::content::compile;
use super::member::Labels;
use super::share::Share;
use super::window::Window;
use crate::api::v1alpha1::{OnFailure, RolloutSpec, RolloutStep};
use crate::api::{Problem, Reason};
use crate::duration;
use crate::lifecycle::RecordId;

#[derive(Debug)]
pub(crate) struct Policy {
    /// The last one takes all other members.
    pub(super) steps: Vec<Step>,
    pub(super) max_failed: Share,
    pub(super) timeout: Duration,
    pub(super) on_failure: OnFailure,
    pub(super) max_in_flight: usize,
    /// The label by whose values members are spread over steps, and `max_in_flight` is counted.
    pub(super) site_label: Option<String>,
    pub(super) windows: Vec<Window>,
    /// What is wrong with the spec. Nothing is written then, but a rollout can still fail and be rolled back.
    pub(crate) fault: Option<Problem>,
}

#[derive(Debug)]
pub(super) struct Step {
    pub(super) members: StepMembers,
    pub(super) soak: Duration,
    pub(super) approve: bool,
}

#[derive(Debug)]
pub(super) enum StepMembers {
    Selected(Selector),
    /// Of all members whose value changes, with those of earlier steps.
    UpTo(Share),
    Rest,
}

impl Policy {
    pub(crate) fn new(spec: &RolloutSpec) -> Self {
        let mut faults = Vec::new();
        let mut steps = Vec::new();
        for (number, step) in spec.steps.iter().enumerate() {
            let members = members_of(&format!("rollout.steps[{number}]"), step).unwrap_or_else(|fault| {
                faults.push(fault);
                StepMembers::UpTo(Share::Count(0))
            });
            steps.push(Step {
                members,
                soak: step.soak.as_deref().map(checked).unwrap_or_default(),
                approve: step.approve,
            });
        }
        steps.push(Step { members: StepMembers::Rest, soak: Duration::ZERO, approve: false });
        let windows = spec.windows.iter().enumerate().filter_map(|(number, window)| {
            Window::new(&format!("rollout.windows[{number}]"), window).map_err(|fault| faults.push(fault)).ok()
        });
        let (windows, timeout) = (windows.collect(), checked(&spec.timeout));
        if timeout.is_zero() {
            faults.push(Problem::new(Reason::InvalidSpec, "no member can confirm within a rollout.timeout of zero"));
        }
        Self {
            steps,
            max_failed: match &spec.max_failed {
                IntOrString::Int(count) => Share::Count(unsigned(*count)),
                IntOrString::String(text) => text.parse().unwrap_or(Share::Count(0)),
            },
            timeout: if timeout.is_zero() { checked(&RolloutSpec::default().timeout) } else { timeout },
            on_failure: spec.on_failure,
            max_in_flight: spec.max_in_flight.as_ref().map_or(usize::MAX, |limit| unsigned(limit.count)),
            site_label: spec.max_in_flight.as_ref().and_then(|limit| limit.per.clone()),
            windows,
            fault: faults.into_iter().next(),
        }
    }

    /// Why a member's new value stalls a rollout.
    pub(crate) fn misfit(member: &RecordId, problem: &Problem) -> Problem {
        Problem::new(problem.reason, format!("for the member {}, {problem}", member.short_name()))
    }

    /// A misspelt selector would send a change past its canaries, or into a shop's opening hours.
    pub(crate) fn empty_selector<'a>(
        &self,
        from_step: usize,
        members: &(impl Iterator<Item = &'a Labels> + Clone),
    ) -> Option<Problem> {
        members.clone().next()?;
        let is_empty = |selector: &Selector| !members.clone().any(|labels| selector.matches(labels));
        let mut steps = self.steps.iter().enumerate().skip(from_step);
        let step = steps.find(|(_, step)| matches!(&step.members, StepMembers::Selected(it) if is_empty(it)));
        let window = || self.windows.iter().position(|window| is_empty(&window.selector));
        let field = step.map(|(n, _)| format!("steps[{n}]")).or_else(|| Some(format!("windows[{}]", window()?)))?;
        let message = format!("the selector of rollout.{field} matches no member: correct it, or label some");
        Some(Problem::new(Reason::EmptySelector, message))
    }

    pub(super) fn last_step(&self) -> usize {
        self.steps.len() - 1
    }

    /// The last step, for a number past it: steps may be removed in the middle of a rollout.
    pub(super) fn step(&self, number: usize) -> &Step {
        &self.steps[number.min(self.last_step())]
    }
}

fn members_of(field: &str, step: &RolloutStep) -> Result<StepMembers, Problem> {
    Ok(match (&step.selector, step.percent) {
        (Some(selector), _) => StepMembers::Selected(compile(field, selector)?),
        (None, Some(percent)) => StepMembers::UpTo(Share::percent(unsigned(percent))),
        (None, None) => StepMembers::UpTo(Share::Count(unsigned(step.count.unwrap_or_default()))),
    })
}

/// A duration whose form the CRD has checked.
fn checked(text: &str) -> Duration {
    duration::parse(text).unwrap_or_default()
}

/// A number whose minimum the CRD has checked.
fn unsigned(number: i32) -> usize {
    usize::try_from(number).unwrap_or_default()
}
