//! The claims, as pure functions of a history.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use super::history::{CANARIES, DeviceId, DeviceState, Event, Nature, Outcome, Write};
use crate::chaos::log::{StageEvent, Violation};
use crate::chaos::schedule::Fault;

/// Enough for a new leader, for a device to connect again, and for the damping of one that has dropped out five times.
pub(super) const WRONGLY_OFFLINE_FOR: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    ABadRevisionNeverPassesItsStep,
    DevicesEndOnTheStableFiles,
    NobodyIsWronglyOfflineForLong,
    SecretsStayOnTheirDevices,
    EveryRolloutEnds,
    NothingCrashes,
}

pub(super) fn violations(events: &[Event]) -> Vec<Violation<Claim>> {
    let each = |find: fn(&Event) -> Vec<String>| events.iter().flat_map(find).collect();
    Violation::all([
        (Claim::ABadRevisionNeverPassesItsStep, passed_steps(events)),
        (Claim::DevicesEndOnTheStableFiles, [each(strays), wrong_ways_back(events)].concat()),
        (Claim::NobodyIsWronglyOfflineForLong, wrongly_offline(events)),
        (Claim::SecretsStayOnTheirDevices, each(leaks)),
        (Claim::EveryRolloutEnds, each(lack_of_end)),
        (Claim::NothingCrashes, each(crash)),
    ])
}

fn writes(events: &[Event]) -> impl Iterator<Item = &Write> {
    events.iter().filter_map(|event| if let Event::Written(write) = event { Some(write) } else { None })
}

/// A version that harms the canaries reaches no other device. Any other stops in the first step that it harms one in.
fn passed_steps(events: &[Event]) -> Vec<String> {
    // The operator says who was failing before. A device that the test has not seen fail has no excuse.
    let has_failed = |device| events.iter().any(|event| matches!(event, Event::FailedOnGood(id) if *id == device));
    let first_harm = |attempt: i64| {
        let harmful = writes(events).filter(|it| {
            it.attempt == attempt && it.version.harms(it.device) && !(it.is_excused && has_failed(it.device))
        });
        harmful.filter_map(|write| write.step).min()
    };
    let found = events.iter().filter_map(|event| match *event {
        Event::Holds(device, version) | Event::Written(Write { device, version, .. })
            if version.harms(0) && device >= CANARIES =>
        {
            Some(format!("{version} got past the canaries, to device {device}"))
        }
        Event::Written(Write { version, attempt, step: Some(step), .. }) => {
            let harmed = first_harm(attempt).filter(|harmed| *harmed < step)?;
            Some(format!("{version} failed in step {harmed}, and was written in step {step}"))
        }
        Event::Outcome(version, Some(Outcome::Complete { attempt })) => {
            (version.harms(0) || first_harm(attempt).is_some()).then(|| format!("{version} became stable"))
        }
        _ => None,
    });
    found.collect::<BTreeSet<_>>().into_iter().collect()
}

fn strays(event: &Event) -> Vec<String> {
    match event {
        Event::AtRest(version, devices) => {
            let astray = devices.iter().enumerate().filter(|(id, state)| **state != DeviceState::on(*version, *id));
            astray.map(|(id, state)| format!("device {id} should be Ready on {version}, and is {state:?}")).collect()
        }
        _ => Vec::new(),
    }
}

/// Only a restore of etcd may cost a Fleet the version that its devices were last at rest on.
fn wrong_ways_back(events: &[Event]) -> Vec<String> {
    let (mut stable, mut found) = (None, Vec::new());
    for event in events {
        match (event, stable) {
            (Event::AtRest(version, _), _) => stable = Some(*version),
            (Event::Stage(StageEvent::Began(Fault::EtcdRestored)), _) => stable = None,
            (Event::Outcome(version, Some(outcome)), Some(stable))
                if !matches!(outcome, Outcome::Complete { .. }) && *outcome != Outcome::RolledBack(stable) =>
            {
                found.push(format!("{version} came to {outcome:?}, though {stable} was stable"));
            }
            _ => {}
        }
    }
    found
}

/// The longest times for which each device was shown offline, though it pinged and no fault was at work.
fn longest_wrongly_offline(events: &[Event]) -> BTreeMap<DeviceId, Duration> {
    let (mut is_calm, mut offline, mut silenced) = (false, HashSet::new(), HashSet::new());
    let (mut wrong_since, mut longest) = (BTreeMap::new(), BTreeMap::new());
    let set = |devices: &mut HashSet<_>, device, is_in| {
        _ = if is_in { devices.insert(device) } else { devices.remove(&device) }
    };
    for event in events {
        let (Event::Calm(_, now) | Event::Silenced(.., now) | Event::Online(.., now)) = *event else { continue };
        for (device, since) in &wrong_since {
            let known: &mut Duration = longest.entry(*device).or_default();
            *known = now.saturating_sub(*since).max(*known);
        }
        match *event {
            Event::Calm(calm, _) => is_calm = calm,
            Event::Silenced(device, is_silenced, _) => set(&mut silenced, device, is_silenced),
            Event::Online(device, is_online, _) => set(&mut offline, device, !is_online),
            _ => {}
        }
        let wrong = offline.difference(&silenced).filter(|_| is_calm);
        wrong_since = wrong.map(|device| (*device, wrong_since.get(device).copied().unwrap_or(now))).collect();
    }
    longest
}

fn wrongly_offline(events: &[Event]) -> Vec<String> {
    let too_long = longest_wrongly_offline(events).into_iter().filter(|(_, time)| *time > WRONGLY_OFFLINE_FOR);
    too_long.map(|(device, time)| format!("device {device} pinged, and was shown offline for {time:.0?}")).collect()
}

fn leaks(event: &Event) -> Vec<String> {
    if let Event::Searched(places) = event { places.clone() } else { Vec::new() }
}

fn lack_of_end(event: &Event) -> Vec<String> {
    if let Event::Outcome(version, None) = event { vec![format!("{version} came to no end")] } else { Vec::new() }
}

fn crash(event: &Event) -> Vec<String> {
    if let Event::Stage(StageEvent::Crashed(how)) = event { vec![how.clone()] } else { Vec::new() }
}

/// How much the claims had to go on.
pub(super) fn summary(events: &[Event]) -> String {
    let mut outcomes = BTreeMap::<_, usize>::new();
    for event in events {
        let Event::Outcome(version, Some(outcome)) = event else { continue };
        let outcome = match outcome {
            Outcome::Complete { .. } => "completed",
            Outcome::RolledBack(_) => "rolled back",
            Outcome::Failed { .. } => "paused",
            Outcome::NobodyAvailable => "held",
            Outcome::NoHistory => "without history",
        };
        let nature = if version.nature == Nature::Good { "good" } else { "bad" };
        *outcomes.entry(format!("{nature} {outcome}")).or_default() += 1;
    }
    let faults = events.iter().filter(|event| matches!(event, Event::Stage(StageEvent::Began(_)))).count();
    let (specs, offline) = (writes(events).count(), longest_wrongly_offline(events).into_values().max());
    let (ahead, offline) =
        (events.iter().filter(|it| matches!(it, Event::DevicesAhead)).count(), offline.unwrap_or_default());
    format!(
        "{faults} faults, {specs} specs, {outcomes:?}, devices ahead {ahead} times, wrongly offline for {offline:.1?}"
    )
}
