//! What happened to the Fleet and its devices, as seen from outside the operator.

use std::fmt;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::chaos::log::{Log, StageEvent};

pub(super) type History = Log<Event>;
/// A device's number. The first are the canaries.
pub(super) type DeviceId = usize;

pub(super) const CANARIES: usize = 2;
const NATURES: [Nature; 4] = [Nature::Good, Nature::Failing, Nature::FailingLate, Nature::Silencing];

/// The time since the run began.
pub(super) fn now() -> Duration {
    static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);
    BEGAN.elapsed()
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(super) enum Nature {
    Good,
    /// `apply` fails on every device.
    Failing,
    /// `check` passes on the canaries, and on no other device.
    FailingLate,
    /// Every device confirms it, and pings no more.
    Silencing,
}

/// One value of the Fleet, which names a Secret of its own.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(super) struct Version {
    pub(super) number: usize,
    pub(super) nature: Nature,
}

impl Version {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (number, nature) = text.split_once('-')?;
        let nature = NATURES.into_iter().find(|known| format!("{known:?}") == nature)?;
        Some(Self { number: number.parse().ok()?, nature })
    }

    pub(super) fn harms(self, device: DeviceId) -> bool {
        self.nature != Nature::Good && (self.nature != Nature::FailingLate || device >= CANARIES)
    }

    pub(super) fn secret(self) -> String {
        format!("{SECRET}-of-version-{}", self.number)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:?}", self.number, self.nature)
    }
}

/// Every secret starts with this.
pub(super) const SECRET: &str = "hush-hush";

/// The secret that only this device is sent.
pub(super) fn token_of(device: DeviceId) -> String {
    format!("{SECRET}-of-device-{device}")
}

#[derive(Clone, Debug)]
pub(super) enum Event {
    Stage(StageEvent),
    /// Whether no fault is at work from this time on.
    Calm(bool, Duration),
    Written(Write),
    /// A device has answered a version that does it no harm with a failure.
    FailedOnGood(DeviceId),
    /// After a restore, Records say that their devices hold a later spec than any that the cluster knows of.
    DevicesAhead,
    /// A device's files have changed.
    Holds(DeviceId, Version),
    /// Whether its version keeps the device from pinging from this time on.
    Silenced(DeviceId, bool, Duration),
    /// What its Record says from this time on.
    Online(DeviceId, bool, Duration),
    /// What the Fleet came to with this version, with no fault at work. `None` if the wait ran out.
    Outcome(Version, Option<Outcome>),
    /// The devices once all were on the version that they should be on, or else when the wait ran out.
    AtRest(Version, Vec<DeviceState>),
    /// The places where a secret was found that does not belong there.
    Searched(Vec<String>),
}

impl From<StageEvent> for Event {
    fn from(event: StageEvent) -> Self {
        Self::Stage(event)
    }
}

/// A spec in the bucket.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(super) struct Write {
    pub(super) device: DeviceId,
    pub(super) version: Version,
    pub(super) attempt: i64,
    /// `None` if the device got it with no turn.
    pub(super) step: Option<usize>,
    /// The device was failing before, so its failure does not count.
    pub(super) is_excused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Complete {
        attempt: i64,
    },
    /// With the version that the Fleet takes for stable.
    RolledBack(Version),
    /// It has failed, and not gone back. `has_stable` says whether it could have.
    Failed {
        has_stable: bool,
    },
    NoHistory,
    /// Its step waits, since every member of it is away or was failing before.
    NobodyAvailable,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct DeviceState {
    /// Its files: the version, the version's secret, and its own token.
    pub(super) files: [String; 3],
    pub(super) is_ready: bool,
}

impl DeviceState {
    pub(super) fn on(version: Version, device: DeviceId) -> Self {
        Self { files: [version.to_string(), version.secret(), token_of(device)], is_ready: true }
    }
}
