//! The command line of `splitkey-agent`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::config::{self, Mistakes, raw};
use super::{disk, driver};

/// The exit code for a mistake in the configuration, as for one in the flags.
const MISCONFIGURED: u8 = 2;

/// Keep this device's files in step with one Record.
#[derive(Parser)]
#[command(name = "splitkey-agent", version, max_term_width = 120)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The configuration file
    #[arg(long, value_name = "FILE", conflicts_with = "QuickTry", required_unless_present = "QuickTry")]
    config: Option<PathBuf>,
    #[command(flatten, next_help_heading = "For a quick try, in place of --config")]
    quick_try: QuickTry,
}

#[derive(Subcommand)]
enum Command {
    /// Name each mistake in a configuration file, without connecting or changing anything
    Check {
        /// The configuration file
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
    },
    /// Print this device's public key for an Enrollment, and its fingerprint. The first use makes the key
    Identity {
        /// The configuration file
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
        /// Print only the fingerprint, which `splitkey enrollment approve` takes
        #[arg(long)]
        fingerprint: bool,
    },
}

#[derive(clap::Args)]
#[group(requires_all = ["key", "file"])]
struct QuickTry {
    /// The NATS server [default: nats://127.0.0.1:4222]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// A NATS credentials file
    #[arg(long, value_name = "FILE")]
    creds: Option<String>,
    /// The name of the Space
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    /// The name of the bucket, in place of --space
    #[arg(long, value_name = "NAME")]
    bucket: Option<String>,
    /// The Record's status.key
    #[arg(long)]
    key: Option<String>,
    /// The file to write the value to
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// The file's format: json, yaml, env, text or artifact [default: json]
    #[arg(long)]
    format: Option<String>,
    /// How often to report presence, such as 30s [default: never]
    #[arg(long, value_name = "DURATION")]
    presence: Option<String>,
    /// Where to keep the state [default: .NAME.splitkey, beside the file]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<String>,
    /// The command to run after each change
    #[arg(last = true, value_name = "COMMAND")]
    apply: Vec<String>,
}

impl From<QuickTry> for raw::Config {
    fn from(flags: QuickTry) -> Self {
        let QuickTry { server, creds, space, bucket, key, file, format, presence, state_dir, apply } = flags;
        let beside_the_file = file.as_ref().map(Path::new).and_then(|file| {
            Some(file.with_file_name(format!(".{}.splitkey", file.file_name()?.display())).display().to_string())
        });
        let nats = raw::Nats {
            servers: Some(raw::List(vec![server.unwrap_or_else(|| "nats://127.0.0.1:4222".to_owned())])),
            auth: creds.map(|creds| raw::Auth { creds_file: Some(creds), ..raw::Auth::default() }),
            ..raw::Nats::default()
        };
        Self {
            nats: Some(nats),
            space,
            bucket,
            key,
            presence,
            state_dir: state_dir.or(beside_the_file),
            files: Some(vec![raw::File { path: file, format, ..raw::File::default() }]),
            apply: (!apply.is_empty()).then(|| raw::Command { run: Some(raw::List(apply)), ..raw::Command::default() }),
            ..Self::default()
        }
    }
}

/// Runs the agent as the process's arguments say.
pub fn main() -> ExitCode {
    let Cli { command, config, quick_try } = Cli::parse();
    let path = command
        .as_ref()
        .map(|(Command::Check { config } | Command::Identity { config, .. })| config)
        .or(config.as_ref());
    let source = path.map_or_else(|| "the flags".to_owned(), |path| path.display().to_string());
    let outcome = path.map_or_else(|| Ok(quick_try.into()), |path| config::read(path)).and_then(|raw| {
        let base = base_of(path.map(PathBuf::as_path))?;
        match command {
            None => return config::validate(raw, &base).map(|config| exit_code(serve(config))),
            Some(Command::Identity { fingerprint, .. }) => {
                return config::validate(raw, &base).map(|it| exit_code(identify(&it, fingerprint)));
            }
            Some(Command::Check { .. }) => {}
        }
        let mistakes = config::check(raw, &base, disk::obstacle);
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        writeln!(io::stdout(), "{source} is valid").ok();
        Ok(ExitCode::SUCCESS)
    });
    outcome.unwrap_or_else(|mistakes| {
        for mistake in mistakes {
            eprintln!("error: {source}: {mistake}");
        }
        MISCONFIGURED.into()
    })
}

/// The directory that relative paths start from: the configuration file's, or else the current one.
fn base_of(config: Option<&Path>) -> Result<PathBuf, Mistakes> {
    let directory = config.and_then(Path::parent).unwrap_or(Path::new(""));
    Path::new(".").join(directory).canonicalize().map_err(|error| vec![format!("cannot find its directory: {error}")])
}

fn identify(config: &config::Config, only_fingerprint: bool) -> anyhow::Result<()> {
    let key = *disk::identity(&config.state_dir)?.public_key();
    if only_fingerprint {
        return Ok(writeln!(io::stdout(), "{}", key.fingerprint())?);
    }
    writeln!(io::stdout(), "{key}")?;
    Ok(writeln!(io::stderr(), "fingerprint: {}", key.fingerprint())?)
}

fn serve(config: config::Config) -> anyhow::Result<()> {
    // The NATS client's own log would repeat each failed attempt to connect. A full disk may fail a log line too.
    let output = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let output = output.with_ansi(io::stderr().is_terminal());
    tracing_subscriber::registry().with(output).with(Targets::new().with_target("splitkey", Level::INFO)).init();
    // The only error is that one is installed already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());

    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(driver::serve(config.into()));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
