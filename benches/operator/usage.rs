//! What a process has used, as the kernel counts it.

use std::fs;

use crate::harness::Process;

/// The unit of /proc's times on every Linux.
const TICKS_PER_SECOND: f64 = 100.0;

/// The most memory that was ever resident.
pub(crate) fn peak_mib(process: &Process) -> f64 {
    try_peak_mib(process).expect("a live process")
}

/// `None` once the process has ended.
pub(crate) fn try_peak_mib(process: &Process) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid())).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().unwrap() / 1024.0)
}

/// User and system time together.
pub(crate) fn cpu_seconds(process: &Process) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.pid())).unwrap();
    let (_, after_name) = stat.rsplit_once(')').unwrap();
    let ticks = after_name.split_whitespace().skip(11).take(2).map(|field| field.parse::<f64>().unwrap());
    ticks.sum::<f64>() / TICKS_PER_SECOND
}
