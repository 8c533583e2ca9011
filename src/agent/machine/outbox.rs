//! Tracks the answer that is on offer to NATS, and holds back those that only update the report.

use std::time::Duration;

use crate::agent::answer::{Answer, Verdict};
use crate::agent::state::SpecId;

/// Each stored answer costs a write to the API server.
pub(super) const REPORT_INTERVAL: Duration = Duration::from_mins(15);

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// The last answer that was offered, and when it first was.
    last: Option<(Answer, Duration)>,
    is_offered: bool,
    is_stored: bool,
}

impl Outbox {
    /// Returns whether [`offered`](Self::offered) has changed.
    pub(super) fn offer(&mut self, answer: Option<Answer>, now: Duration) -> bool {
        let is_news = |answer: &Answer| {
            self.last.as_ref().is_none_or(|(last, at)| {
                !answer.says_the_same_as(last) || (answer != last && now >= *at + REPORT_INTERVAL)
            })
        };
        let was_offered = std::mem::replace(&mut self.is_offered, answer.is_some());
        let news = answer.filter(is_news);
        let has_changed = news.is_some() || was_offered != self.is_offered;
        if let Some(answer) = news {
            self.last = Some((answer, now));
        }
        self.is_stored &= !has_changed;
        has_changed
    }

    pub(super) fn offered(&self) -> Option<&Answer> {
        self.last.as_ref().filter(|_| self.is_offered).map(|(answer, _)| answer)
    }

    pub(super) fn stored(&mut self, answer: &Answer) {
        self.is_stored |= self.offered() == Some(answer);
    }

    /// Whether the bucket holds the answer on offer for `spec`.
    pub(super) fn has_stored(&self, spec: SpecId) -> bool {
        self.is_stored && self.offered().is_some_and(|answer| answer.spec == spec)
    }

    /// Whether that answer is `ready`.
    pub(super) fn has_confirmed(&self, spec: SpecId) -> bool {
        self.has_stored(spec) && self.offered().is_some_and(|answer| answer.verdict == Verdict::Ready)
    }
}
