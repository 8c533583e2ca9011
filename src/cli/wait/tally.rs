//! How far a rollout has got, and whether that ends the wait.

use std::fmt;

use serde::Serialize;

use super::verdict::{State, Verdict};
use crate::cli::output::{counted, sections, table};
use crate::fleet::Share;

/// The most stragglers that a table lists.
const LISTED: usize = 50;

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
pub(super) enum Outcome {
    Ready,
    Failed,
    TimedOut,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    total: usize,
    ready: usize,
    failed: usize,
    waiting: usize,
    /// In any of those states.
    offline: usize,
    min_ready: usize,
    max_failed: usize,
}

#[derive(Serialize)]
pub(super) struct Straggler {
    name: String,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
pub(super) struct Tally {
    pub(super) outcome: Outcome,
    #[serde(flatten)]
    pub(super) counts: Counts,
    stragglers: Vec<Straggler>,
}

impl Tally {
    /// The outcome is the one that the wait would have if it ended now.
    pub(super) fn of(
        verdicts: impl Iterator<Item = (String, Verdict)>,
        min_ready: Share,
        max_failed: Option<Share>,
    ) -> Self {
        let mut all: Vec<_> = verdicts.map(|(name, verdict)| Straggler { name, verdict }).collect();
        let count = |state| all.iter().filter(|each| each.verdict.state == state).count();
        let (total, min_ready) = (all.len(), min_ready.at_least(all.len()));
        let counts = Counts {
            total,
            ready: count(State::Ready),
            failed: count(State::Failed),
            waiting: count(State::Waiting),
            offline: all.iter().filter(|each| each.verdict.offline).count(),
            min_ready,
            max_failed: max_failed.map_or(total.saturating_sub(min_ready), |share| share.at_most(total)),
        };
        let outcome = match counts {
            Counts { failed, max_failed, .. } if failed > max_failed => Outcome::Failed,
            Counts { ready, .. } if ready >= min_ready && total > 0 => Outcome::Ready,
            _ => Outcome::TimedOut,
        };
        all.retain(|each| each.verdict.state != State::Ready);
        all.sort_by_key(|each| each.verdict.state);
        Self { outcome, counts, stragglers: all }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts.total == 0
    }

    pub(super) fn to_text(&self) -> String {
        let cells = |Straggler { name, verdict }: &Straggler| {
            let offline = if verdict.offline { " (offline)" } else { "" };
            [
                name.clone(),
                format!("{:?}", verdict.state),
                verdict.reason.clone(),
                format!("{}{offline}", verdict.message),
            ]
        };
        let mut list = table("RECORD STATE REASON MESSAGE", self.stragglers.iter().take(LISTED).map(cells));
        if self.stragglers.len() > LISTED {
            list = format!("{list}and {} more, which -o json lists\n", self.stragglers.len() - LISTED);
        }
        let ending = match self.outcome {
            Outcome::Ready => "done".to_owned(),
            Outcome::Failed => format!("gave up, as at most {} may fail", counted(self.counts.max_failed, "Record")),
            Outcome::TimedOut => "timed out".to_owned(),
        };
        sections([list, format!("{ending}: {}\n", self.counts)])
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { total, ready, failed, waiting, offline, min_ready, .. } = self;
        write!(f, "{ready} of {total} ready ({min_ready} needed), {waiting} waiting, {failed} failed")?;
        if *offline > 0 { write!(f, ", {offline} offline") } else { Ok(()) }
    }
}
