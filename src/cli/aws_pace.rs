//! How hard observations may press AWS.

use std::num::NonZeroU32;

use crate::drift::aws::Limits;

const DEFAULT_RATE: u32 = 25;

#[derive(clap::Args)]
pub(super) struct Pace {
    /// The most calls to AWS that one observation has in flight
    #[arg(long, env = "SPLITKEY_AWS_CONCURRENCY", default_value_t = 16, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    aws_concurrency: u8,
    /// The most calls a second to one account and region; 0 is no limit [default: 25, or no limit for one stack]
    #[arg(long, env = "SPLITKEY_AWS_RATE", value_name = "N")]
    aws_rate: Option<u32>,
}

impl Pace {
    pub(super) fn limits(&self, has_many_stacks: bool) -> Limits {
        let rate = self.aws_rate.or(has_many_stacks.then_some(DEFAULT_RATE));
        Limits { concurrency: self.aws_concurrency.into(), rate: rate.and_then(NonZeroU32::new) }
    }
}
