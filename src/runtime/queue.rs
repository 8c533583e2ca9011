//! A work queue that runs each key at most once at a time, and coalesces what arrives meanwhile.
//!
//! Keys wait in lanes, which take turns and have a concurrency limit each. So one Space's backlog, or its dead
//! server, delays no other Space.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::warn;

use super::backoff::Backoff;
use super::metrics::Metrics;
use super::panic::{contain_panic, propagate_panic};
use crate::api::Problem;

const USUAL_BACKLOG: usize = 1024;

/// When a key whose work succeeded should run again.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Next {
    OnChange,
    /// Or on a change, if that comes first.
    After(Duration),
}

pub(crate) struct Queue<K, Lane = ()> {
    name: &'static str,
    state: Mutex<State<K, Lane>>,
    pushed: Notify,
    depth: IntGauge,
    metrics: Metrics,
}

impl<K, Lane> Queue<K, Lane>
where
    K: Clone + Display + Hash + Ord + Send + 'static,
    Lane: Clone + Eq + Hash + Send + 'static,
{
    pub(crate) fn new(name: &'static str, metrics: &Metrics) -> Arc<Self> {
        let depth = metrics.queue_depth.with_label_values(&[name]);
        Arc::new(Self { name, state: Mutex::default(), pushed: Notify::new(), depth, metrics: metrics.clone() })
    }

    pub(crate) fn push(&self, key: K)
    where
        Lane: Default,
    {
        self.push_in(Lane::default(), key);
    }

    pub(crate) fn push_in(&self, lane: Lane, key: K) {
        self.state.lock().push(lane, key);
        self.pushed.notify_one();
    }

    /// Makes a key due after `delay` at the latest, which coalesces a burst of causes into one run.
    pub(crate) fn push_after(&self, lane: Lane, key: K, delay: Duration) {
        self.state.lock().push_after(lane, key, delay);
        self.pushed.notify_one();
    }

    /// Lowers the concurrency to `total` for `period`, to leave room for more urgent work.
    pub(crate) fn throttle(&self, total: usize, period: Duration) {
        self.state.lock().throttled = Some((total, Instant::now() + period));
    }

    /// How many keys wait in all lanes.
    pub(crate) fn depth(&self) -> usize {
        self.state.lock().waiting
    }

    /// How many keys wait in a lane.
    pub(crate) fn backlog(&self, lane: &Lane) -> usize {
        self.state.lock().lanes.get(lane).map_or(0, |backlog| backlog.waiting.len())
    }

    /// Runs keys for ever, at most `total` at once and `per_lane` of one lane. Dropping the future stops all its work.
    ///
    /// An error is logged, counted and retried after a [`Backoff`], or at once if the key is pushed. So is a panic in the
    /// future that `work` returns. That work has had no chance to report it, so `on_panic` should show it on the object.
    pub(crate) async fn run<Work>(
        self: Arc<Self>,
        total: usize,
        per_lane: usize,
        work: impl Fn(K) -> Work,
        on_panic: impl Fn(&K, &Problem),
    ) where
        Work: Future<Output = Result<Next, Problem>> + Send + 'static,
    {
        let mut running = JoinSet::new();
        loop {
            let next_timer = {
                let mut state = self.state.lock();
                let now = Instant::now();
                state.release_timers(now);
                while running.len() < state.limit(total, now)
                    && let Some((lane, key)) = state.start(per_lane)
                {
                    let work = Box::pin(work(key.clone()));
                    running.spawn(async move { (lane, key, contain_panic(work).await) });
                }
                self.depth.set(i64::try_from(state.waiting).unwrap_or(i64::MAX));
                state.timers.first().map(|(due, _)| *due)
            };
            tokio::select! {
                Some(finished) = running.join_next() => match finished {
                    Ok((lane, key, outcome)) => {
                        let outcome = outcome.inspect_err(|problem| on_panic(&key, problem)).flatten();
                        self.finish(lane, key, &outcome);
                    }
                    Err(error) => return propagate_panic(Err(error)),
                },
                () = self.pushed.notified() => {}
                () = tokio::time::sleep_until(next_timer.unwrap_or_else(Instant::now)), if next_timer.is_some() => {}
            }
        }
    }

    fn finish(&self, lane: Lane, key: K, outcome: &Result<Next, Problem>) {
        if let Err(problem) = outcome {
            warn!(queue = self.name, object = %key, reason = %problem.reason, "{problem}; will retry");
            self.metrics.count_error(problem);
        }
        self.state.lock().finish(lane, key, outcome);
    }
}

struct State<K, Lane> {
    keys: HashMap<K, KeyState<Lane>>,
    waiting: usize,
    lanes: HashMap<Lane, LaneState<K>>,
    /// The lanes that have a key waiting, next first.
    round_robin: VecDeque<Lane>,
    timers: BTreeSet<(Instant, K)>,
    timer_of: HashMap<K, (Instant, Lane)>,
    failing: HashMap<K, Backoff>,
    /// A lower limit on the keys that run at once, and when it ends.
    throttled: Option<(usize, Instant)>,
}

enum KeyState<Lane> {
    Waiting,
    Running,
    RunningAndDueAgain(Lane),
}

struct LaneState<K> {
    waiting: VecDeque<K>,
    running: usize,
}

impl<K, Lane> Default for State<K, Lane> {
    fn default() -> Self {
        Self {
            keys: HashMap::default(),
            waiting: 0,
            lanes: HashMap::default(),
            round_robin: VecDeque::new(),
            timers: BTreeSet::new(),
            timer_of: HashMap::default(),
            failing: HashMap::default(),
            throttled: None,
        }
    }
}

impl<K: Clone + Hash + Ord, Lane: Clone + Eq + Hash> State<K, Lane> {
    fn push(&mut self, lane: Lane, key: K) {
        match self.keys.entry(key.clone()) {
            Entry::Occupied(entry) if matches!(entry.get(), KeyState::Waiting) => {}
            Entry::Occupied(mut entry) => *entry.get_mut() = KeyState::RunningAndDueAgain(lane),
            Entry::Vacant(entry) => {
                entry.insert(KeyState::Waiting);
                self.waiting += 1;
                let backlog =
                    self.lanes.entry(lane.clone()).or_insert(LaneState { waiting: VecDeque::new(), running: 0 });
                if backlog.waiting.is_empty() {
                    self.round_robin.push_back(lane);
                }
                backlog.waiting.push_back(key);
            }
        }
    }

    fn push_after(&mut self, lane: Lane, key: K, delay: Duration) {
        let Some(due) = Instant::now().checked_add(delay) else { return };
        if self.timer_of.get(&key).is_none_or(|(earlier, _)| due < *earlier) {
            self.cancel_timer(&key);
            self.timers.insert((due, key.clone()));
            self.timer_of.insert(key, (due, lane));
        }
    }

    fn cancel_timer(&mut self, key: &K) -> Option<Lane> {
        let (due, lane) = self.timer_of.remove(key)?;
        self.timers.remove(&(due, key.clone()));
        Some(lane)
    }

    fn release_timers(&mut self, now: Instant) {
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned()
            && let Some(lane) = self.cancel_timer(&key)
        {
            self.push(lane, key);
        }
    }

    fn limit(&self, total: usize, now: Instant) -> usize {
        self.throttled.filter(|(_, until)| now < *until).map_or(total, |(lower, _)| lower.min(total))
    }

    fn start(&mut self, per_lane: usize) -> Option<(Lane, K)> {
        let has_room = |lane: &Lane| self.lanes.get(lane).is_some_and(|backlog| backlog.running < per_lane);
        let lane = self.round_robin.remove(self.round_robin.iter().position(has_room)?)?;
        let backlog = self.lanes.get_mut(&lane)?;
        let key = backlog.waiting.pop_front()?;
        backlog.running += 1;
        if !backlog.waiting.is_empty() {
            self.round_robin.push_back(lane.clone());
        }
        self.waiting -= 1;
        self.keys.insert(key.clone(), KeyState::Running);
        self.cancel_timer(&key);
        Some((lane, key))
    }

    fn finish(&mut self, lane: Lane, key: K, outcome: &Result<Next, Problem>) {
        if let Entry::Occupied(mut backlog) = self.lanes.entry(lane.clone()) {
            backlog.get_mut().running -= 1;
            if backlog.get().running == 0 && backlog.get().waiting.is_empty() {
                backlog.remove();
            }
        }
        if outcome.is_ok() {
            self.failing.remove(&key);
        }
        let delay = match outcome {
            Ok(Next::OnChange) => None,
            Ok(Next::After(delay)) => Some(*delay),
            Err(problem) => Some(self.failing.entry(key.clone()).or_default().delay_after(problem)),
        };
        match (self.keys.remove(&key), delay) {
            (Some(KeyState::RunningAndDueAgain(lane)), _) => self.push(lane, key),
            (_, Some(delay)) => self.push_after(lane, key, delay),
            (_, None) => {}
        }
        if self.keys.is_empty() {
            // A backlog may have left room for a whole fleet.
            self.keys.shrink_to(USUAL_BACKLOG);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Reason;

    type Lanes = State<u32, char>;

    fn started(state: &mut Lanes, per_lane: usize) -> Vec<u32> {
        std::iter::from_fn(|| state.start(per_lane)).map(|(_, key)| key).collect()
    }

    #[test]
    fn lanes_take_turns_and_a_full_one_holds_up_no_other() {
        let mut state = Lanes::default();
        for (lane, key) in [('a', 1), ('a', 2), ('a', 3), ('b', 4), ('b', 5)] {
            state.push(lane, key);
        }
        assert_eq!(started(&mut state, 2), [1, 4, 2, 5]);
        state.push('c', 6);
        assert_eq!(started(&mut state, 2), [6]);
        state.finish('a', 1, &Ok(Next::OnChange));
        assert_eq!(started(&mut state, 2), [3]);
    }

    #[test]
    fn pushes_during_a_run_give_one_more_run_after_it() {
        let mut state = Lanes::default();
        state.push('a', 1);
        assert_eq!(started(&mut state, 9), [1]);
        state.push('a', 1);
        state.push('b', 1);
        assert!(started(&mut state, 9).is_empty());
        state.finish('a', 1, &Ok(Next::OnChange));
        assert_eq!(state.start(9), Some(('b', 1)));
        state.finish('b', 1, &Ok(Next::OnChange));
        assert!(state.keys.is_empty() && state.lanes.is_empty() && state.round_robin.is_empty());
    }

    #[test]
    fn making_way_lowers_the_limit_until_its_time_is_up() {
        let (now, later) = (Instant::now(), Instant::now() + Duration::from_secs(1));
        let state = Lanes { throttled: Some((2, later)), ..Lanes::default() };
        assert_eq!([state.limit(9, now), state.limit(1, now), state.limit(9, later)], [2, 1, 9]);
    }

    #[test]
    fn a_failure_is_retried_and_the_earliest_timer_wins() {
        let mut state = Lanes::default();
        state.push('a', 1);
        started(&mut state, 9);
        state.finish('a', 1, &Err(Problem::new(Reason::KubernetesError, "")));
        state.push_after('a', 1, Duration::from_hours(1));
        assert!(started(&mut state, 9).is_empty());
        state.release_timers(Instant::now() + Duration::from_secs(1));
        assert_eq!(started(&mut state, 9), [1]);
        assert!(state.timers.is_empty());
    }

    #[test]
    fn a_stalled_key_waits_minutes_unless_it_is_pushed() {
        let mut state = Lanes::default();
        for _ in 0..20 {
            state.push('a', 1);
            assert_eq!(started(&mut state, 9), [1]);
            state.finish('a', 1, &Err(Problem::new(Reason::PermissionDenied, "")));
        }
        state.release_timers(Instant::now() + Duration::from_mins(1));
        assert!(started(&mut state, 9).is_empty());
        state.release_timers(Instant::now() + Duration::from_mins(5));
        assert_eq!(started(&mut state, 9), [1]);
    }

    #[tokio::test]
    async fn a_panic_is_reported_counted_and_retried_while_other_keys_run() {
        let metrics = Metrics::new("test").unwrap();
        let queue = Queue::<u32>::new("test", &metrics);
        let (log, mut logged) = tokio::sync::mpsc::unbounded_channel();
        let work = |key| {
            let log = log.clone();
            async move {
                assert_ne!(key, 1);
                log.send((key, None)).unwrap();
                Ok(Next::OnChange)
            }
        };
        queue.push(1);
        queue.push(2);
        let running = queue.run(1, 1, work, |key, problem| log.send((*key, Some(problem.reason))).unwrap());
        let seen = tokio::select! {
            () = running => panic!("the queue has ended"),
            seen = async { [logged.recv().await, logged.recv().await, logged.recv().await] } => seen.map(Option::unwrap),
        };
        assert_eq!(seen, [(1, Some(Reason::InternalError)), (2, None), (1, Some(Reason::InternalError))]);
        assert!(metrics.render().unwrap().contains(r#"splitkey_reconcile_errors_total{reason="InternalError"} 2"#));
    }
}
