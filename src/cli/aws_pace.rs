//! How hard an observation may press AWS.

#[derive(clap::Args)]
pub(super) struct Pace {
    /// The most calls to AWS that one observation has in flight
    #[arg(long, env = "SPLITKEY_AWS_CONCURRENCY", default_value_t = 16, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    aws_concurrency: u8,
}

impl Pace {
    pub(super) fn concurrency(&self) -> usize {
        self.aws_concurrency.into()
    }
}
