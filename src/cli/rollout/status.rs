//! `splitkey rollout status`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::verb::FleetArgs;
use super::view::View;
use crate::cli::cluster::{Cluster, Unread};
use crate::cli::exit::Exit;
use crate::cli::fleets::LiveFleet;
use crate::cli::output::{Format, Output, print, tell, warn};

/// The operator writes a Fleet's counts once a second.
const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Keep showing it until it is complete or needs a person
    #[arg(short, long, env = "SPLITKEY_WATCH")]
    watch: bool,
    /// With --watch, how long to wait, such as 90s or 1h [default: for ever]
    #[arg(long, env = "SPLITKEY_TIMEOUT", value_parser = crate::duration::parse)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    fleet: FleetArgs,
}

async fn look(cluster: &Cluster, name: &str) -> Result<View> {
    let fleet = LiveFleet::find(cluster, name).await?;
    let newest = fleet.newest(cluster).await?;
    Ok(View::new(fleet, newest))
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let (cluster, started) = (args.fleet.cluster.connect().await?, Instant::now());
    let mut view = look(&cluster, &args.fleet.name).await?;
    let is_table = args.output.format == Format::Table;
    let mut screen = (is_table && io::stdout().is_terminal()).then(Screen::default);
    let mut last_line = String::new();
    while args.watch && view.exit() == Exit::No && args.timeout.is_none_or(|timeout| started.elapsed() < timeout) {
        match &mut screen {
            Some(screen) => screen.draw(&view.to_text(Timestamp::now()))?,
            None if last_line == view.to_line() => {}
            None => {
                last_line = view.to_line();
                let line = format!(
                    "{}: {last_line}",
                    humantime::format_duration(Duration::from_secs(started.elapsed().as_secs()))
                );
                if is_table { print(&(line + "\n"))? } else { tell(line) }
            }
        }
        sleep(POLL).await;
        match look(&cluster, &args.fleet.name).await {
            Ok(next) => view = next,
            Err(error) if error.is::<Unread>() => {
                warn(format_args!("{error}: trying again"));
                screen = screen.map(|_| Screen::default());
            }
            Err(error) => return Err(error),
        }
    }
    screen.map(|mut screen| screen.draw("")).transpose()?;
    args.output.show(&view, || view.to_text(Timestamp::now()))?;
    Ok(view.exit())
}

/// The lines of a terminal that each frame replaces.
#[derive(Default)]
struct Screen {
    lines: usize,
}

impl Screen {
    fn draw(&mut self, frame: &str) -> io::Result<()> {
        const CLEAR_LINE_ABOVE: &str = "\x1b[1A\x1b[2K";
        // A line that wrapped would take more rows than are cleared.
        const WRAP_OFF: &str = "\x1b[?7l";
        const WRAP_ON: &str = "\x1b[?7h";
        let clear = CLEAR_LINE_ABOVE.repeat(std::mem::replace(&mut self.lines, frame.lines().count()));
        let mut terminal = io::stdout().lock();
        terminal.write_all(format!("{clear}{WRAP_OFF}{frame}{WRAP_ON}").as_bytes())?;
        terminal.flush()
    }
}
