//! `splitkey watch`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::extent::{Extent, Snapshot, Tail};
use super::nats::explain;
use super::output::{Format, Output, print, warn, yaml};
use super::target::{Target, TargetArgs};
use super::view::{HEADER, State, View};
use crate::api::printable;
use crate::contract::RecordKey;
use crate::runtime::retry_delays;
use crate::store::{Error, ErrorKind};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: TargetArgs,
}

/// Ends when the one record that was asked for is deleted, and otherwise never.
pub(super) async fn run(args: Args) -> Result<()> {
    let target = args.target.resolve().await?;
    let Target { access, catalog, extent } = &target;
    let mut screen = Screen { format: args.output.format, shown: BTreeMap::new(), widths: Vec::new() };
    let (mut tail, mut snapshot) = Tail::open(access, extent).await.map_err(|error| explain(&error))?;
    let mut changed: Vec<RecordKey> = View::all(&snapshot, catalog).into_keys().collect();
    loop {
        let views = screen.news(&snapshot, changed);
        screen.print(&views)?;
        if matches!(extent, Extent::Record(_)) && views.iter().any(|view| view.state == State::Deleted) {
            return Ok(());
        }
        changed = match tail.next().await {
            Ok(entry) => {
                let keys = catalog.locate(&entry.key).map(|located| located.key).into_iter().collect();
                snapshot.insert(entry.key.clone(), entry);
                keys
            }
            Err(error) => {
                (tail, snapshot) = reopen(&target, error).await?;
                // The bucket may be a new one, with no tombstone for what it lacks.
                screen.shown.keys().cloned().chain(View::all(&snapshot, catalog).into_keys()).collect()
            }
        };
    }
}

async fn reopen(target: &Target, mut error: Error) -> Result<(Tail<'_>, Snapshot)> {
    warn(format_args!("{error}: trying again"));
    for delay in retry_delays() {
        if !matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::NoSuchBucket) {
            break;
        }
        tokio::time::sleep(delay).await;
        match Tail::open(&target.access, &target.extent).await {
            Ok(opened) => return Ok(opened),
            Err(again) if again == error => {}
            Err(again) => {
                warn(format_args!("{again}: trying again"));
                error = again;
            }
        }
    }
    Err(explain(&error))
}

struct Screen {
    format: Format,
    shown: BTreeMap<RecordKey, View>,
    /// Rows cannot be aligned with those still to come, so columns only ever grow.
    widths: Vec<usize>,
}

impl Screen {
    /// The views that differ from the last ones shown, which they now replace.
    fn news(&mut self, snapshot: &Snapshot, keys: Vec<RecordKey>) -> Vec<View> {
        let news = |key: RecordKey| match View::within(snapshot, &key) {
            Some(view) => (self.shown.insert(key, view.clone()).as_ref() != Some(&view)).then_some(view),
            None => self.shown.remove(&key).map(|_| View::deleted(&key)),
        };
        keys.into_iter().filter_map(news).collect()
    }

    fn print(&mut self, views: &[View]) -> Result<()> {
        match self.format {
            Format::Json => views.iter().try_for_each(|view| print(&(serde_json::to_string(view)? + "\n"))),
            Format::Yaml => views.iter().try_for_each(|view| print(&format!("---\n{}", yaml(view)?))),
            Format::Table => print(&self.rows(views)),
        }
    }

    fn rows(&mut self, views: &[View]) -> String {
        let mut rows: Vec<Vec<String>> = views.iter().map(|view| view.cells().map(|c| printable(&c)).into()).collect();
        if self.widths.is_empty() && !rows.is_empty() {
            rows.insert(0, HEADER.split(' ').map(str::to_owned).collect());
            self.widths = vec![0; rows[0].len()];
        }
        for row in &rows {
            self.widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
        }
        let line = |row: &Vec<String>| {
            let cells: Vec<_> = row.iter().zip(&self.widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            cells.join("   ").trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}
