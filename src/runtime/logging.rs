//! Logs, as text or JSON on standard error.

use std::fmt;
use std::io::{self, IsTerminal, Write};

use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::{EnvFilter, LevelFilter, filter_fn};
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use crate::text::{escape_json, one_line};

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
    let output = output(format, io::stderr().is_terminal(), io::stderr);
    Ok(tracing_subscriber::registry().with(output.with_filter(safe)).with(chosen).try_init()?)
}

/// Any field may hold text from outside, so it is made safe here and not at each place that logs.
fn output<W: Write>(
    format: LogFormat,
    colour: bool,
    sink: impl Fn() -> W + Send + Sync + 'static,
) -> Box<dyn Layer<Registry> + Send + Sync> {
    let output = tracing_subscriber::fmt::layer();
    match format {
        LogFormat::Text => output.with_writer(sink).with_ansi(colour).fmt_fields(OneLine).boxed(),
        LogFormat::Json => output.with_writer(move || EscapedJson(sink())).json().flatten_event(true).boxed(),
    }
}

struct OneLine;

impl<'writer> FormatFields<'writer> for OneLine {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'writer>, fields: R) -> fmt::Result {
        let mut text = String::new();
        DefaultFields::new().format_fields(Writer::new(&mut text), fields)?;
        writer.write_str(&one_line(&text))
    }
}

/// Each write is one whole event.
struct EscapedJson<W>(W);

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.write_all(escape_json(&String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTSIDE: &str = "a\u{202e}b\nc\u{2028}温度";

    fn logged(format: LogFormat) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let sink = file.reopen().unwrap();
        let logger = tracing_subscriber::registry().with(output(format, false, move || sink.try_clone().unwrap()));
        tracing::subscriber::with_default(logger, || tracing::warn!(cause = %OUTSIDE, "{OUTSIDE}"));
        std::fs::read_to_string(file).unwrap()
    }

    #[test]
    fn outside_text_can_neither_forge_nor_reorder_a_line() {
        let text = logged(LogFormat::Text);
        assert!(text.ends_with("a�b c 温度 cause=a�b c 温度\n"), "{text:?}");

        let json = logged(LogFormat::Json);
        assert!(!json.contains(['\u{202e}', '\u{2028}']), "{json:?}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["cause"], OUTSIDE);
    }
}
