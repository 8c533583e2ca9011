//! Builds a ReplicationGroup's status from its state.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::state::GroupState;
use crate::api::v1alpha1::{GroupMemberStatus, ObjectProblem, ReplicationGroupStatus};
use crate::api::{EventReason, InfoReason, ObjectName, Problem, Reason, SYNCED, annotation, printable};
use crate::replication::driver::Report;
use crate::replication::member::{self, Health, PeerSummary, Summary};
use crate::replication::protocol::metadata::{COPY_TO, DELETE_EVERYWHERE, REPLICATE, STAMP};
use crate::replication::protocol::{self, MemberName, Path};

const LISTED_PROBLEMS: usize = 20;

/// The next status. Until the member has read the bucket, the counts keep their previous values.
///
/// `same_bucket` is another group in this cluster that may be the one that is using the bucket.
pub(super) fn next(
    previous: &ReplicationGroupStatus,
    group_state: &GroupState,
    same_bucket: Option<&ObjectName>,
    now: Timestamp,
) -> ReplicationGroupStatus {
    let mut status = ReplicationGroupStatus { master: None, ..previous.clone() };
    status.members.iter_mut().for_each(|member| member.online = false);
    if let Some((public_key, last_rotation)) = &group_state.keys {
        (status.public_key, status.last_handled_rotate_keys_at) = (Some(public_key.to_string()), last_rotation.clone());
    }
    status.bucket = group_state.bucket.clone().or(status.bucket);
    let summary = group_state.report().map(|report| &report.summary);
    if let Some(report) = group_state.report() {
        status.pending_proposals = number(report.summary.pending_proposals);
        if report.has_read_bucket {
            fill(&mut status, &report.summary);
            status.problems = problems(&report.summary, &group_state.copy_problems).take(LISTED_PROBLEMS).collect();
        }
    }
    let ready = readiness(group_state, same_bucket);
    let synced = ready.clone().and_then(|()| summary.map_or(Ok(()), |it| synced(it, &group_state.copy_problems)));
    let observation = previous.observation.next(&group_state.metadata, now);
    status.observation = observation
        .outcome(SYNCED, synced.as_ref().map(|()| (InfoReason::InSync, "this cluster holds what the group has")))
        .suspended(group_state.is_suspended())
        .ready(ready.as_ref().map(|()| (InfoReason::Replicating, "this member follows the group's master")));
    status
}

fn fill(status: &mut ReplicationGroupStatus, summary: &Summary) {
    status.master = summary.master.as_ref().map(MemberName::to_string);
    status.epoch = number(summary.epoch);
    status.revision = number(summary.revision);
    status.entries = number(summary.config_maps);
    status.secrets = number(summary.secrets);
    status.tombstones = number(summary.tombstones);
    let last = summary.last_applied.as_ref();
    status.last_applied_from = last.map(|last| last.from.to_string());
    status.last_applied_at = last.and_then(|last| Timestamp::from_second(number(last.at)).ok()).map(Time);
    let member = |peer: &PeerSummary| GroupMemberStatus {
        name: peer.name.to_string(),
        online: peer.online,
        revision: number(peer.applied),
        lag: number(peer.lag),
        problems: number(peer.problems),
    };
    status.members = summary.members.iter().map(member).collect();
}

fn problems(summary: &Summary, of_copies: &[ObjectProblem]) -> impl Iterator<Item = ObjectProblem> {
    summary.problems.iter().map(|(path, problem)| object_problem(path, problem)).chain(of_copies.iter().cloned())
}

pub(super) fn readiness(group_state: &GroupState, same_bucket: Option<&ObjectName>) -> Result<(), Problem> {
    let connecting = || Problem::new(Reason::Connecting, "the member is reading the group's bucket");
    let report = group_state.progress.clone()?.ok_or_else(connecting)?;
    let Report { summary, joined, fault, .. } = &*report;
    Err(match (&summary.health, fault) {
        (Health::Forked(epoch), _) => Problem::new(
            Reason::Forked,
            format!(
                "NATS shows a history that contradicts this member's, so it has halted: find out why, then set the \
                 annotation {}={epoch} to merge the two",
                annotation::ACCEPT_FORK
            ),
        ),
        (_, Some(fault)) => fault.clone(),
        (Health::InSync | Health::CatchingUp, _) if *joined => return Ok(()),
        (Health::InSync | Health::CatchingUp, _) => synced(summary, &[]).err().unwrap_or_else(catching_up),
        (Health::Disconnected, _) => connecting(),
        (Health::BucketInUse, _) => Problem::new(
            Reason::BucketInUse,
            format!(
                "{} is using the bucket {}: give this group its own with spec.bucket, or if the two are one group, \
                 list all its members in spec.members",
                same_bucket.map_or("a group with other members".into(), |other| format!("the group {other}")),
                group_state.bucket.as_deref().unwrap_or_default(),
            ),
        ),
        (Health::NoMaster, _) => Problem::new(Reason::NoMaster, "no member that may write holds the lease"),
        (Health::Duplicated, _) => Problem::new(
            Reason::DuplicateMember,
            "another replicator runs with this member's identity: give each cluster its own, and use --leader-elect",
        ),
        (Health::NotAdmitted(by), _) => Problem::new(
            Reason::NotAdmitted,
            format!("this member's publicKey is missing from spec.members on {}", list(by.iter())),
        ),
    })
}

fn synced(summary: &Summary, of_copies: &[ObjectProblem]) -> Result<(), Problem> {
    let among = |test: fn(&PeerSummary) -> bool| {
        list(summary.members.iter().filter(|peer| peer.online && test(peer)).map(|peer| &peer.name))
    };
    let (differing, halted) = (among(|peer| !peer.same_members), among(|peer| peer.halted));
    let outdated = list(summary.outdated.iter());
    if let Some(ObjectProblem { object, message, .. }) = problems(summary, of_copies).next() {
        let count = summary.problems.len() + of_copies.len();
        Err(Problem::new(
            Reason::ObjectsDiffer,
            format!("status.problems has {count}, starting with {object}: {message}"),
        ))
    } else if !differing.is_empty() {
        // Checked before `CatchingUp`, because differing lists can keep a member from ever catching up.
        Err(Problem::new(
            Reason::MembersDiffer,
            format!("spec.members has other names, keys or readOnly on {differing}: make them the same"),
        ))
    } else if summary.health != Health::InSync {
        Err(catching_up())
    } else if !halted.is_empty() {
        Err(Problem::new(Reason::MemberHalted, format!("a fork has halted {halted}: see the conditions there")))
    } else if !outdated.is_empty() {
        Err(Problem::new(
            Reason::MemberOutdated,
            format!("{COPY_TO} does nothing on {outdated}: upgrade splitkey there"),
        ))
    } else {
        Ok(())
    }
}

pub(super) fn secret_overwritten() -> Problem {
    Problem::new(
        Reason::MemberSecretOverwritten,
        "something else has written this member's Secret, so it starts again after a pause: if that is another \
         replicator, use --leader-elect",
    )
}

fn catching_up() -> Problem {
    Problem::new(Reason::CatchingUp, "there are changes to apply, or to hear back about")
}

fn object_problem(path: &Path, problem: &member::Problem) -> ObjectProblem {
    let (reason, message) = explain(problem);
    ObjectProblem { object: path.to_string(), reason: reason.to_string(), message }
}

pub(super) fn explain(problem: &member::Problem) -> (EventReason, String) {
    let (reason, message) = match problem {
        member::Problem::NotOwned => (
            EventReason::NotOwned,
            format!(
                "an object without the label {REPLICATE} has this name and is left alone: delete it to get the \
                 group's, or label it to offer it to the group"
            ),
        ),
        member::Problem::HeldAside => (
            EventReason::HeldAside,
            format!(
                "the group no longer lists it, and may have deleted it while this member was away: delete it, or \
                 remove its annotation {STAMP} to offer it again"
            ),
        ),
        member::Problem::Lost => (
            EventReason::Lost,
            format!(
                "NATS has lost its latest version: wait for a member that has a copy and may write, or on such a \
                 member write it anew or set {DELETE_EVERYWHERE}"
            ),
        ),
        member::Problem::Unreadable(cause) => {
            (EventReason::Unreadable, format!("the group's version cannot be read: {cause}"))
        }
        member::Problem::Barred(protocol::Reason::NotSource) => (
            EventReason::Barred,
            "the group's version is not from its source: check spec.members on the master".to_owned(),
        ),
        member::Problem::Barred(_) => (
            EventReason::Barred,
            "in this cluster that name or type is one that never replicates: rename it".to_owned(),
        ),
        member::Problem::Refused(refusal) => (EventReason::Refused, refusal.to_string()),
        member::Problem::Ignored(cause) => (EventReason::Ignored, cause.to_string()),
        member::Problem::WriteFailed(cause) => {
            (EventReason::WriteFailed, format!("{cause}: check the namespace's quotas and admission policies"))
        }
    };
    (reason, printable(&message))
}

fn list<'a>(members: impl Iterator<Item = &'a MemberName>) -> String {
    members.map(MemberName::as_str).collect::<Vec<_>>().join(", ")
}

pub(super) fn number(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
