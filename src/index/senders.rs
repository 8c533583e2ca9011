//! Who has been pinging for one bucket, and which of them have fallen silent.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::decision::Now;
use crate::record::Presence;

const MISSED_INTERVALS: u32 = 3;
/// Extra time for a sender that has not been heard since listening began. It may have lost its own link too.
const RECONNECT_GRACE: Duration = Duration::from_secs(10);
/// A longer time with no sign of listening means that this process stood still.
const MAX_GAP: Duration = Duration::from_secs(5);
/// A sender that has stayed online for this long is not flapping. It is also the longest that a return is held back.
const STABLE_AFTER: Duration = Duration::from_mins(10);
/// An offline sender is forgotten after this long. Its Records' statuses go on showing it.
const FORGET_AFTER: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(super) struct Senders {
    /// By base key or key prefix.
    by_key: HashMap<Box<str>, Sender>,
    listening: Option<Listening>,
}

/// A stretch of time in which no ping was missed.
#[derive(Clone, Copy)]
struct Listening {
    from: Instant,
    to: Instant,
}

struct Sender {
    every: Duration,
    heard: Now,
    /// It has not been heard at all: a status says that it was online.
    is_assumed: bool,
    /// When it will have missed its intervals.
    due: Instant,
    state: State,
    /// How many times in a row it has gone offline before it was stable.
    flaps: u8,
}

#[derive(Clone, Copy)]
enum State {
    Online {
        since: Instant,
    },
    Offline {
        since: Instant,
    },
    /// It pings again, but has been flapping, and so counts as offline until it has kept that up.
    Returning {
        until: Instant,
    },
}

/// How long a sender may be silent. The margin lets a third ping that is a little late still count.
fn allowed_silence(every: Duration) -> Duration {
    every * MISSED_INTERVALS + (every / 2).min(Duration::from_secs(1))
}

impl Sender {
    fn new(every: Duration, now: Now, grace: Duration) -> Self {
        let due = now.instant + allowed_silence(every) + grace;
        Self { every, heard: now, is_assumed: false, due, state: State::Online { since: now.instant }, flaps: 0 }
    }

    fn presence(&self) -> Presence {
        match self.state {
            State::Online { .. } => Presence::Online { every: self.every },
            State::Offline { .. } | State::Returning { .. } => {
                Presence::Offline { last_seen: self.heard.timestamp, is_estimate: self.is_assumed }
            }
        }
    }

    fn hear(&mut self, every: Duration, now: Now) {
        (self.every, self.heard, self.due) = (every, now, now.instant + allowed_silence(every));
        self.is_assumed = false;
        self.state = match self.state {
            State::Offline { .. } if self.flaps > 1 => {
                let doubled = 2_u32.saturating_pow(u32::from(self.flaps) - 2);
                State::Returning {
                    until: now.instant + (every * MISSED_INTERVALS).saturating_mul(doubled).min(STABLE_AFTER),
                }
            }
            State::Returning { until } if now.instant < until => self.state,
            State::Offline { .. } | State::Returning { .. } => State::Online { since: now.instant },
            State::Online { .. } => self.state,
        };
    }

    /// Whether it has just gone offline.
    fn expire(&mut self, listening: Listening) -> bool {
        let heard_before = self.heard.instant < listening.from;
        let due = if heard_before { listening.from + allowed_silence(self.every) + RECONNECT_GRACE } else { self.due };
        if listening.to < due || matches!(self.state, State::Offline { .. }) {
            return false;
        }
        let State::Online { since } = std::mem::replace(&mut self.state, State::Offline { since: listening.to }) else {
            return false;
        };
        let was_stable = self.heard.instant.duration_since(since) >= STABLE_AFTER;
        self.flaps = if was_stable { 1 } else { self.flaps.saturating_add(1) };
        true
    }
}

impl Senders {
    /// What the senders for this base key and for its prefixes add up to. `None` if none is known.
    pub(super) fn presence(&self, key: &str) -> Option<Presence> {
        prefixes(key).chain([key]).filter_map(|key| self.by_key.get(key)).map(Sender::presence).max()
    }

    pub(super) fn last_ping(&self, key: &str) -> Option<Instant> {
        let senders = prefixes(key).chain([key]).filter_map(|key| self.by_key.get(key));
        senders.filter(|sender| !sender.is_assumed).map(|sender| sender.heard.instant).max()
    }

    /// Whether there is anyone who could fall silent.
    pub(super) fn expects_pings(&self) -> bool {
        self.by_key.values().any(|sender| !matches!(sender.state, State::Offline { .. }))
    }

    /// Takes a ping, and returns whether a status may have to change for it.
    pub(super) fn hear(&mut self, key: &str, every: Duration, now: Now) -> bool {
        self.listen_until(now.instant);
        let Some(sender) = self.by_key.get_mut(key) else {
            self.by_key.insert(key.into(), Sender::new(every, now, Duration::ZERO));
            return true;
        };
        let before = sender.presence();
        sender.hear(every, now);
        sender.presence().supersedes(Some(before))
    }

    /// Counts a worker as online because its status says so, until its next pings are overdue.
    pub(super) fn assume_online(&mut self, key: &str, every: Duration, now: Now) {
        self.by_key.insert(key.into(), Sender { is_assumed: true, ..Sender::new(every, now, RECONNECT_GRACE) });
    }

    pub(super) fn forget(&mut self, key: &str) {
        self.by_key.remove(key);
    }

    /// Notes that every ping sent before `at` has been taken, and returns the senders that have just gone offline.
    pub(super) fn expire(&mut self, at: Instant) -> Vec<Box<str>> {
        let (listening, mut silent) = (Listening { to: at, ..self.listen_until(at) }, Vec::new());
        self.by_key.retain(|key, sender| {
            silent.extend(sender.expire(listening).then(|| key.clone()));
            !matches!(sender.state, State::Offline { since } if at.duration_since(since) > FORGET_AFTER)
        });
        silent
    }

    /// Notes that pings may have been missed. Every sender's silence is counted anew from the next sign of listening.
    pub(super) fn interrupt(&mut self) {
        self.listening = None;
    }

    fn listen_until(&mut self, at: Instant) -> Listening {
        let unbroken = self.listening.filter(|listening| at.duration_since(listening.to) <= MAX_GAP);
        let Listening { from, to } = unbroken.unwrap_or(Listening { from: at, to: at });
        *self.listening.insert(Listening { from, to: to.max(at) })
    }
}

/// The prefixes of a key in whole tokens, less the key itself.
pub(super) fn prefixes(key: &str) -> impl Iterator<Item = &str> {
    key.match_indices('.').filter_map(|(end, _)| key.get(..end))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;

    use super::*;

    const EVERY: u64 = 10;

    /// Runs for `seconds`, and returns each second at which `a.b.c` changes, with whether it is then online.
    fn changes(seconds: u64, mut step: impl FnMut(&mut Senders, u64, Now) -> bool) -> Vec<(u64, bool)> {
        let (mut senders, start, mut changes) = (Senders::default(), Instant::now(), Vec::new());
        for second in 0..seconds {
            let passed = Duration::from_secs(second);
            let now = Now { instant: start + passed, timestamp: Timestamp::UNIX_EPOCH + passed };
            if step(&mut senders, second, now) {
                senders.expire(now.instant);
            }
            let online = senders.presence("a.b.c").map(|presence| !presence.is_offline());
            changes.extend(online.filter(|_| online != changes.last().map(|(_, last)| *last)).map(|it| (second, it)));
        }
        changes
    }

    fn ping_if(pings: bool, key: &str, senders: &mut Senders, second: u64, now: Now) -> bool {
        if pings && second.is_multiple_of(EVERY) {
            senders.hear(key, Duration::from_secs(EVERY), now);
        }
        true
    }

    #[test]
    fn two_missed_pings_are_forgiven_and_three_are_not() {
        let missing = |gap: std::ops::Range<u64>| {
            changes(100, |senders, second, now| ping_if(!gap.contains(&second), "a.b.c", senders, second, now))
        };
        assert_eq!(missing(10..30), [(0, true)]);
        assert_eq!(missing(10..40), [(0, true), (31, false), (40, true)]);
    }

    #[test]
    fn a_sender_that_was_never_heard_goes_offline_with_an_estimate_for_its_last_ping() {
        let (mut senders, now, every) = (Senders::default(), Now::from_clocks(), Duration::from_secs(1));
        senders.assume_online("assumed", every, now);
        senders.hear("heard", every, now);
        for second in 0..20 {
            senders.expire(now.instant + every * second);
        }
        let offline = |is_estimate| Some(Presence::Offline { last_seen: now.timestamp, is_estimate });
        assert_eq!([senders.presence("assumed"), senders.presence("heard")], [offline(true), offline(false)]);
    }

    #[test]
    fn a_prefix_counts_only_in_whole_tokens() {
        for (key, heard) in
            [("a", true), ("a.b", true), ("a.b.c", true), ("a.b.c.d", false), ("a.", false), ("b", false)]
        {
            let seen = changes(1, |senders, second, now| ping_if(true, key, senders, second, now));
            assert_eq!(!seen.is_empty(), heard, "{key}");
        }
    }

    #[test]
    fn a_record_is_online_while_any_of_its_senders_is() {
        let seen = changes(200, |senders, second, now| {
            ping_if(second < 50, "a.b.c", senders, second, now) && ping_if(second <= 100, "a.b", senders, second, now)
        });
        assert_eq!(seen, [(0, true), (131, false)]);
    }

    #[test]
    fn silence_counts_only_while_someone_listens() {
        let deaf = 5..500;
        let interrupted = changes(600, |senders, second, now| {
            if second == 500 {
                senders.interrupt();
            }
            ping_if(!deaf.contains(&second) && second < 500, "a.b.c", senders, second, now) && !deaf.contains(&second)
        });
        let paused = changes(600, |senders, second, now| {
            ping_if(second == 0, "a.b.c", senders, second, now) && !deaf.contains(&second)
        });
        let brief = changes(100, |senders, second, now| {
            if second == 29 {
                senders.interrupt();
            }
            ping_if(second == 0, "a.b.c", senders, second, now)
        });
        assert_eq!(interrupted, [(0, true), (541, false)]);
        assert_eq!(paused, interrupted);
        assert_eq!(brief, [(0, true), (70, false)]);
    }

    #[test]
    fn a_flapping_sender_stays_offline_until_it_keeps_up_its_pings() {
        let seen = changes(5_000, |senders, second, now| {
            ping_if(second.is_multiple_of(40) || second > 3_600, "a.b.c", senders, second, now)
        });
        assert_eq!(seen, [(0, true), (31, false), (40, true), (71, false), (3_630, true)]);
    }

    #[test]
    fn a_sender_that_was_stable_returns_at_once() {
        let seen = changes(4_000, |senders, second, now| ping_if(second % 1_000 < 900, "a.b.c", senders, second, now));
        let returns: Vec<_> = seen.iter().filter(|(_, online)| *online).map(|(second, _)| *second).collect();
        assert_eq!(returns, [0, 1_000, 2_000, 3_000]);
    }
}
