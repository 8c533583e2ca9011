//! Logs, as text or JSON on standard error.

use std::io::{self, IsTerminal};

use tracing_subscriber::filter::{EnvFilter, LevelFilter, filter_fn};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

pub(super) fn init(format: LogFormat, directives: &str) -> anyhow::Result<()> {
    let chosen = EnvFilter::try_new(format!("async_nats=warn,{directives}"))?;
    // At their verbose levels the clients print whole requests and responses, Secrets and logins among them.
    let safe = filter_fn(|event| event.target().starts_with("splitkey") || *event.level() <= LevelFilter::WARN);
    let output = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let output = match format {
        LogFormat::Text => output.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => output.json().flatten_event(true).boxed(),
    };
    Ok(tracing_subscriber::registry().with(output.with_filter(safe)).with(chosen).try_init()?)
}
