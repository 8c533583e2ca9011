//! Whose turn it is, within the windows and `maxInFlight`.

use std::sync::Arc;

use foldhash::HashMap;
use internment::ArcIntern;

use super::member::{Health, Member};
use super::policy::Policy;
use super::progress::{Progress, Stage};
use super::survey::{State, Survey, Surveyed};
use crate::contract::Revision;
use crate::lifecycle::{HeldRevision, RecordId};

/// Lets a member move to a revision. With a turn it writes its key. Without one its key holds that value already.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Permit {
    pub(crate) revision: ArcIntern<HeldRevision>,
    /// The permit lapses once the key has moved on from this spec revision.
    pub(crate) spec_revision: Revision,
}

/// All turns that stand now, those that were handed out before included.
pub(super) fn turns(
    fleet: &Arc<str>,
    progress: &Progress,
    policy: &Policy,
    survey: &Survey<'_>,
) -> Vec<(RecordId, Permit)> {
    let site = |it: &Surveyed<'_>| it.member.labels.get(policy.site_label.as_ref()?).cloned();
    let mut in_flight = HashMap::<_, usize>::default();
    for surveyed in survey.0.iter().filter(|it| it.is_in_flight) {
        *in_flight.entry(site(surveyed)).or_default() += 1;
    }
    let mut turn = |it: &Surveyed<'_>| {
        if let Some(permitted) = it.permitted {
            return Some(permitted.clone());
        }
        if it.state != State::Waiting || it.step.is_some_and(|step| step != progress.step) || it.closed_until.is_some()
        {
            return None;
        }
        if !it.is_in_flight {
            *Some(in_flight.entry(site(it)).or_default()).filter(|count| **count < policy.max_in_flight)? += 1;
        }
        Some(progress.at_turn(fleet, was_failing(progress, it.member)))
    };
    survey.0.iter().filter_map(|it| Some(permit(it.member, turn(it)?))).collect()
}

/// The members that can move to the stable revision with no write.
pub(super) fn moves(fleet: &Arc<str>, progress: &Progress, survey: &Survey<'_>) -> Vec<(RecordId, Permit)> {
    let baseline = progress.baseline(fleet);
    let moves = |it: &&Surveyed<'_>| {
        let holds_value =
            if progress.stable.is_some() { it.member.holds_stable_value() } else { it.member.holds_update_value() };
        let is_elsewhere = it.member.held.is_none_or(|held| held.digest != baseline.digest);
        it.state == State::Unchanged && holds_value && is_elsewhere && progress.stage != Stage::NoHistory
    };
    survey.0.iter().filter(moves).map(|it| permit(it.member, baseline.clone())).collect()
}

fn permit(member: &Member<'_>, revision: HeldRevision) -> (RecordId, Permit) {
    (member.id.clone(), Permit { revision: revision.into(), spec_revision: member.key_revision() })
}

/// A failure on an unfinished revision is no excuse, unless the member was failing before that too.
fn was_failing(progress: &Progress, member: &Member<'_>) -> bool {
    let is_excusable =
        |held: &HeldRevision| !progress.is_unfinished(held) || held.turn.is_some_and(|it| it.was_failing);
    matches!(member.health(), Health::Failed(_) | Health::NotReady) && member.held.is_none_or(is_excusable)
}
