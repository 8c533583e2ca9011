//! The claims, as pure functions of a history.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::history::{Content, Event, Resources, Shown, State, Verdict};
use super::workload::{NAMES, halts, is_refused};
use crate::chaos::log::{StageEvent, Violation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    NoKeyGoesBack,
    ForeignWritesStayUnderHalt,
    ReadyMeansConfirmed,
    BucketAndClusterAgree,
    NothingPilesUp,
    ABucketKeepsItsIdentity,
    NothingCrashes,
}

pub(super) fn violations(events: &[Event], agree_within: Duration) -> Vec<Violation<Claim>> {
    let findings = [
        (Claim::NoKeyGoesBack, steps_back(events)),
        (Claim::ForeignWritesStayUnderHalt, overwritten_foreign_writes(events)),
        (Claim::ReadyMeansConfirmed, unconfirmed_readiness(events)),
        (Claim::BucketAndClusterAgree, failures_to_agree(events, agree_within)),
        (Claim::NothingPilesUp, counts(events)),
        (Claim::ABucketKeepsItsIdentity, changes_of_identity(events)),
        (Claim::NothingCrashes, crashes(events)),
    ];
    Violation::all(findings)
}

fn specs(events: &[Event]) -> impl Iterator<Item = (&str, u64, &Content)> {
    events.iter().filter_map(|event| match event {
        Event::Stored { key, revision, content } => Some((key.strip_suffix(".spec")?, *revision, content)),
        _ => None,
    })
}

fn shown(events: &[Event]) -> impl Iterator<Item = &Shown> {
    events.iter().filter_map(|event| if let Event::Shown(shown) = event { Some(shown) } else { None })
}

/// A deletion goes back too, if it was decided on before the value that it removes was.
fn steps_back(events: &[Event]) -> Vec<String> {
    let first_shown: HashMap<_, _> =
        shown(events).collect::<Vec<_>>().into_iter().rev().map(|s| (s.serial, (&s.uid, s.generation))).collect();
    let mut highest = HashMap::new();
    let mut found = Vec::new();
    for (key, revision, content) in specs(events) {
        let reached = highest.get(key).copied().unwrap_or(0);
        match content {
            Content::Declared(serial) if *serial < reached => {
                found.push(format!("{key} went from serial {reached} to {serial} at revision {revision}"));
            }
            Content::Declared(serial) => drop(highest.insert(key, *serial)),
            Content::Tombstone(Some((uid, generation)))
                if first_shown.get(&reached).is_some_and(|(owner, since)| *owner == uid && generation < since) =>
            {
                found.push(format!("{key} lost serial {reached} to generation {generation} at revision {revision}"));
            }
            _ => {}
        }
    }
    found
}

fn overwritten_foreign_writes(events: &[Event]) -> Vec<String> {
    let mut uncovered = HashMap::new();
    let mut consented = HashSet::new();
    let (mut last_revision, mut found) = (0, Vec::new());
    for event in events {
        match event {
            Event::Consented(revision) => drop(consented.insert(*revision)),
            Event::Stored { key, revision, content } => {
                // Revisions jump only where a new bucket starts, and the foreign writes went with the old one.
                if std::mem::replace(&mut last_revision, *revision) + 1 != *revision {
                    uncovered.clear();
                }
                let covered = uncovered.remove(key).filter(|foreign| !consented.contains(foreign));
                if *content == Content::Foreign {
                    uncovered.insert(key, *revision);
                } else if let Some(foreign) = covered.filter(|_| halts(key)) {
                    found.push(format!("{key} had a foreign write at {foreign}, and then {content:?} at {revision}"));
                }
            }
            _ => {}
        }
    }
    found
}

fn unconfirmed_readiness(events: &[Event]) -> Vec<String> {
    let mut confirmed = HashSet::new();
    let mut found = Vec::new();
    for event in events {
        match event {
            Event::Confirmed { key, revision, serial } => drop(confirmed.insert((key, Some(*revision), *serial))),
            Event::Shown(record @ Shown { verdict: Verdict::Ready, key, revision, serial, .. })
                if !confirmed.contains(&(key, *revision, *serial)) =>
            {
                found.push(format!("no worker had confirmed {record:?}"));
            }
            _ => {}
        }
    }
    found
}

fn failures_to_agree(events: &[Event], limit: Duration) -> Vec<String> {
    let endings = events.iter().filter_map(|event| match event {
        Event::Ended { state, after } => {
            let late = (*after > limit).then(|| format!("the wait ended {after:.1?} after the last fault"));
            Some(disagreements(state).into_iter().chain(late).collect())
        }
        _ => None,
    });
    let endings: Vec<Vec<_>> = endings.collect();
    if endings.is_empty() { vec!["the run has no end".to_owned()] } else { endings.concat() }
}

/// All that stands between a state and rest.
pub(super) fn disagreements(state: &State) -> Vec<String> {
    let unsettled = state.records.iter().filter(|record| !is_settled(record, state)).map(|record| {
        let spec = state.keys.get(&format!("{}.spec", record.key));
        format!("{} is not settled: its key holds {spec:?}, and it shows {record:?}", record.name)
    });
    let orphans = state.keys.iter().filter(|(key, (_, content))| is_orphan(key, content, state));
    unsettled.chain(orphans.map(|(key, entry)| format!("{key} is an orphan: {entry:?}"))).collect()
}

fn is_settled(record: &Shown, state: &State) -> bool {
    let says = |reason: &str| record.verdict == Verdict::NotReady(reason.to_owned());
    match state.keys.get(&format!("{}.spec", record.key)) {
        _ if record.terminating => false,
        Some((revision, Content::Declared(serial)))
            if (*serial, Some(*revision)) == (record.serial, record.revision) =>
        {
            if is_refused(*serial) {
                says("WorkerFailed")
            } else {
                record.verdict == Verdict::Ready
            }
        }
        Some((_, Content::Foreign)) => halts(&record.key) && says("Conflict"),
        _ => false,
    }
}

/// An old key rightly stays for as long as the new one is not Ready.
fn is_orphan(key: &str, content: &Content, state: &State) -> bool {
    let (base, _) = key.rsplit_once('.').unwrap();
    let holds = |record: &Shown| {
        record.key == base || (record.verdict != Verdict::Ready && record.claims.iter().any(|claim| claim == base))
    };
    match content {
        Content::Declared(_) => !state.records.iter().any(holds),
        Content::Status => !state.keys.contains_key(&format!("{base}.spec")),
        Content::Foreign | Content::Tombstone(_) => false,
    }
}

fn counts(events: &[Event]) -> Vec<String> {
    let grown = events.iter().filter_map(|event| match event {
        Event::Counted { before, after } => Some(growth(*before, *after)),
        _ => None,
    });
    grown.flatten().collect()
}

/// The Kubernetes client keeps idle connections for a while, each with a task and a descriptor. It never needs more
/// than one for each Record.
pub(super) fn growth(before: Resources, after: Resources) -> Vec<String> {
    let other_tasks = |counted: Resources| counted.tasks + before.descriptors + after.descriptors - counted.descriptors;
    let limits = [
        ("tasks", other_tasks(after) <= other_tasks(before) + 2),
        ("descriptors", after.descriptors <= before.descriptors + NAMES as u64),
        ("NATS connections", after.connections <= before.connections),
        ("consumers", after.consumers <= before.consumers),
    ];
    limits
        .iter()
        .filter(|(_, kept)| !kept)
        .map(|(what, _)| format!("{what} grew: {before:?}, then {after:?}"))
        .collect()
}

/// No two buckets share a revision, so one revision under two identities is one bucket taken for two.
fn changes_of_identity(events: &[Event]) -> Vec<String> {
    let mut identities = HashMap::new();
    let changes = shown(events).filter_map(|record| {
        let (revision, bucket) = record.revision.zip(record.bucket.as_ref())?;
        let earlier = identities.insert(revision, bucket).filter(|earlier| *earlier != bucket)?;
        Some(format!("revision {revision} was in {earlier}, and then in {bucket}"))
    });
    changes.collect()
}

fn crashes(events: &[Event]) -> Vec<String> {
    events
        .iter()
        .filter_map(|event| if let Event::Stage(StageEvent::Crashed(how)) = event { Some(how.clone()) } else { None })
        .collect()
}

/// How much the claims had to go on.
pub(super) fn summary(events: &[Event]) -> String {
    let count = |test: fn(&Event) -> bool| events.iter().filter(|event| test(event)).count();
    let faults = count(|event| matches!(event, Event::Stage(StageEvent::Began(_))));
    let writes = count(Event::is_operator_write);
    let foreign = count(|event| matches!(event, Event::Stored { content: Content::Foreign, .. }));
    let ready = shown(events).filter(|record| record.verdict == Verdict::Ready).count();
    let buckets = shown(events).filter_map(|record| record.bucket.as_ref()).collect::<HashSet<_>>().len();
    let waits: Vec<_> = events
        .iter()
        .filter_map(|event| if let Event::Ended { after, .. } = event { Some(*after) } else { None })
        .collect();
    format!(
        "{faults} faults, {writes} writes by the operator, {foreign} foreign, {ready} times Ready, {buckets} buckets, \
         waits for agreement {waits:.1?}"
    )
}
