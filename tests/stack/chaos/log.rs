//! The events of a run, in memory for the checker and in a file for whoever looks into a failure.

use std::fmt::{self, Debug};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use super::schedule::Fault;
use crate::harness::scratch_dir;

/// What any run records, whatever its workload.
#[derive(Clone, Debug)]
pub(super) enum StageEvent {
    Began(Fault),
    Healed(#[expect(dead_code, reason = "for whoever reads the history")] Fault),
    Crashed(String),
}

pub(super) struct Log<Event> {
    events: Mutex<Vec<Event>>,
    /// The same events, with times that match the processes' logs.
    file: File,
    path: PathBuf,
}

impl<Event: Clone + Debug> Log<Event> {
    pub(super) fn new() -> Self {
        let path = scratch_dir("history").join("log");
        Self { events: Mutex::default(), file: File::create(&path).unwrap(), path }
    }

    pub(super) fn push(&self, event: impl Into<Event>) {
        let event = event.into();
        (&self.file).write_all(format!("{:.6} {event:?}\n", Timestamp::now()).as_bytes()).unwrap();
        self.events.lock().push(event);
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn events(&self) -> Vec<Event> {
        self.events.lock().clone()
    }

    pub(super) fn count(&self, test: impl Fn(&Event) -> bool) -> usize {
        self.events.lock().iter().filter(|event| test(event)).count()
    }

    /// Fails the test if the history broke any claim.
    pub(super) fn assert_no<Claim: Debug>(&self, violations: &[Violation<Claim>], seed: u64) {
        let lines: Vec<_> = violations.iter().map(ToString::to_string).collect();
        assert!(lines.is_empty(), "seed {seed}:\n{}\nhistory: {}", lines.join("\n"), self.path.display());
    }
}

#[derive(Debug)]
pub(super) struct Violation<Claim> {
    pub(super) claim: Claim,
    evidence: String,
}

impl<Claim: Copy> Violation<Claim> {
    /// One for each piece of evidence against each claim.
    pub(super) fn all(findings: impl IntoIterator<Item = (Claim, Vec<String>)>) -> Vec<Self> {
        let each =
            |(claim, found): (Claim, Vec<String>)| found.into_iter().map(move |evidence| Self { claim, evidence });
        findings.into_iter().flat_map(each).collect()
    }
}

impl<Claim: Debug> fmt::Display for Violation<Claim> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.claim, self.evidence)
    }
}
