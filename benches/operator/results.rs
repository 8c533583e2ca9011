//! What has been measured so far.

use std::collections::HashMap;
use std::time::Instant;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub(crate) enum Contender {
    /// The operator
    Splitkey,
    /// A client that makes only the unavoidable writes
    Bare,
    /// The operator, with the admission policy that adds its finalizer
    Policy,
    /// The same, with a Space that signs its specs
    Signing,
    /// The same loop, written with Kopf
    Kopf,
}

impl Contender {
    pub(crate) fn has_policy(self) -> bool {
        matches!(self, Self::Policy | Self::Signing)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Measure {
    StatusesPerSecond,
    KeysPerSecond,
    OwnCpuMs,
    ClusterCpuMs,
    EditMedianMs,
    EditP99Ms,
    DrainingEditP99Ms,
    DrainingEditMedianMs,
    DrainingFirstEditMs,
    WritesPerCreate,
    WritesPerEdit,
    WritesPerAnswer,
    WritesAtRest,
    WritesOnRestart,
    ChattyStatusesPerSecond,
    ChattyWritesPerSecond,
    ChattyLastShownMs,
    BesideChattyEditMedianMs,
    WithoutChattyEditMedianMs,
    IdleMiB,
    PeakMiB,
    RestartPeakMiB,
    LargeFleetPeakMiB,
    LargeFleetChangeRatio,
    LargeFleetRollbackRatio,
    OtherShardKiBPerRecord,
    KiBPerRecord,
    RestartSeconds,
    RestartToEditSeconds,
    RestartNatsRequests,
    AllReachablePerSecond,
    OneUnreachablePerSecond,
    StatusCommandSeconds,
    ReconnectAnsweredSeconds,
    ReconnectReadySeconds,
    ReconnectNatsCpuSeconds,
    NatsMiBWithoutWorkers,
    ReconnectNatsPeakMiB,
    DevicesAnsweredSeconds,
    DeviceConnectCpuMs,
    DeviceChangeCpuMs,
    LargeDeviceConnectCpuMs,
    LargeDeviceChangeCpuMs,
    LargeDevicesNatsPeakMiB,
    LargeStatusesMiB,
    FewRenamesMiB,
    ManyRenamesMiB,
    LargeValueMiB,
    DependencyLayersCpuSeconds,
    PingCpuMicroseconds,
    PresencePeakMiB,
    PresenceWritesAtRest,
    PresenceWritesOnRestart,
    RolloutKeysSeconds,
    RolloutConfirmedSeconds,
    RolloutWritesPerMember,
    RolloutFleetWrites,
    RollbackSeconds,
    RolloutPeakMiB,
    AgentFileMiB,
    AgentPeakMiB,
    ArtifactPushSeconds,
    ArtifactPushMiB,
    ArtifactFetchSeconds,
    ArtifactAgentMiB,
    ArtifactCpuMsAtRest,
    AgentCpuMsAtRest,
}

pub(crate) struct Results {
    began: Instant,
    samples: HashMap<(Contender, Measure), Vec<f64>>,
}

impl Results {
    pub(crate) fn new() -> Self {
        Self { began: Instant::now(), samples: HashMap::new() }
    }

    /// Prints the sample too, so that a run that is cut short is not wasted.
    pub(crate) fn add(&mut self, contender: Contender, measure: Measure, value: f64) {
        println!("[{:4} s] {contender:?} {measure:?} {value:.2}", self.began.elapsed().as_secs());
        self.samples.entry((contender, measure)).or_default().push(value);
    }

    pub(crate) fn median(&self, contender: Contender, measure: Measure) -> Option<f64> {
        self.samples.get(&(contender, measure)).map(|samples| percentile(samples, 50))
    }
}

/// By nearest rank.
pub(crate) fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
