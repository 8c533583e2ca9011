//! The record of who accepted which findings, with all that it takes to undo that.

use k8s_openapi::jiff::Timestamp;

use super::pins::{Acceptance, Accepted, Baseline, Note, Pin};
use crate::api::stored_time;
use crate::api::v1alpha1::{AcceptedFinding, Finding};

impl Baseline {
    /// Records that `findings` were accepted since this baseline was `before`.
    pub(crate) fn record_acceptance(&mut self, before: &Self, findings: &[&Finding], note: Note, at: Timestamp) {
        let accepted = |finding: &&Finding| {
            let Finding { id, resource, path, .. } = (*finding).clone();
            let pins = [before, self].map(|baseline| baseline.pin(&resource, &path));
            Some(Accepted { id: id.parse().ok()?, resource, path, pins })
        };
        let findings = findings.iter().filter_map(accepted).collect();
        self.acceptances.push(Acceptance { at, note, findings });
    }

    /// Undoes each acceptance that has expired or that `is_named`, and returns how many.
    pub(crate) fn withdraw(&mut self, is_named: impl Fn(&str) -> bool, now: Timestamp) -> usize {
        let mut count = 0;
        for acceptance in self.acceptances.iter_mut().rev() {
            let has_expired = acceptance.note.until.is_some_and(|until| until <= now);
            for ended in acceptance.findings.extract_if(.., |it| has_expired || is_named(&it.id.to_string())) {
                let Some(resource) = self.resources.get_mut(&ended.resource) else { continue };
                resource.accepted.remove(&ended.id);
                if ended.pins[0] != ended.pins[1] {
                    resource.pins.remove(&ended.path);
                    resource.pins.extend(ended.pins[0].map(|pin| (ended.path, pin)));
                }
                count += 1;
            }
        }
        count
    }

    /// Drops the records of what is no longer accepted, and lists the rest, newest first.
    pub(crate) fn standing_acceptances(&mut self) -> Vec<AcceptedFinding> {
        let mut acceptances = std::mem::take(&mut self.acceptances);
        for acceptance in &mut acceptances {
            acceptance.findings.retain(|accepted| self.stands(accepted));
        }
        acceptances.retain(|acceptance| !acceptance.findings.is_empty());
        self.acceptances = acceptances;
        let shown = |Acceptance { at, note, findings }: &Acceptance| {
            let shown = |it: &Accepted| AcceptedFinding {
                id: it.id.to_string(),
                resource: it.resource.clone(),
                path: it.path.clone(),
                at: stored_time(*at),
                by: note.by.clone(),
                reason: note.reason.clone(),
                until: note.until.map(stored_time),
            };
            findings.iter().map(shown).collect::<Vec<_>>()
        };
        self.acceptances.iter().rev().flat_map(shown).collect()
    }

    fn stands(&self, Accepted { id, resource, path, pins: [before, after] }: &Accepted) -> bool {
        let value = |pin: Option<Pin>| pin.map(|pin| pin.value);
        let is_pinned = before != after && value(self.pin(resource, path)) == value(*after);
        self.resources.get(resource).is_some_and(|resource| is_pinned || resource.accepted.contains(id))
    }

    fn pin(&self, resource: &str, path: &str) -> Option<Pin> {
        self.resources.get(resource)?.pins.get(path).copied()
    }
}
