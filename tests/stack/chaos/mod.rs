//! Workloads under seeded, overlapping faults, and checks of their histories. docs/faults.md has the claims.
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `CHAOS_SEED` | 1 | Fixes the faults and the workload's choices, though not how they interleave |
//! | `CHAOS_FAULTS` | 12 | |
//! | `CHAOS_AGREE_WITHIN` | 120 | Seconds from the last fault. The default allows for other tests on the same cores |
//! | `CHAOS_RELEASE` | | The last release's binary. The run of plain Records starts on it, and upgrades halfway |
//! | `CHAOS_SABOTAGE` | | Breaks a promise on purpose, so the check must fail |

mod faults;
mod fleet;
mod log;
mod records;
mod schedule;
mod stage;

use std::env;

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.is_empty())
}

fn number(name: &str, default: u64) -> u64 {
    setting(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}
