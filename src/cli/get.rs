//! `splitkey get`.

use anyhow::{Context, Result};

use super::exit::Exit;
use super::extent::{Extent, Tail};
use super::nats::explain;
use super::output::{Output, counted, sections, table, tell};
use super::target::{Target, TargetArgs};
use super::view::{HEADER, View};
use crate::contract::{Form, Merged, RecordKey};
use crate::store::Records;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: TargetArgs,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let target = args.target.resolve().await?;
    let Extent::Record(key) = &target.extent else { return list(&args.output, &target).await };
    let Some(record) = read(&target, key).await? else {
        tell(format_args!("{key} is not in {}: `splitkey get` lists what is", target.access.bucket.name()));
        return Ok(Exit::No);
    };
    let view = View::of(key, record);
    args.output.show(&view, || describe(&view))?;
    Ok(Exit::Yes)
}

async fn read(target: &Target, key: &RecordKey) -> Result<Option<Merged>> {
    let kind = target.catalog.locate(&key.spec()).with_context(|| format!("{key} is of no kind"))?.kind;
    let records = Records::new(target.access.bucket.clone(), kind);
    let alone = |spec| Merged { spec, status: None, stale_projection: false };
    let read = match key.form() {
        Form::Split => records.read(key).await,
        Form::Atomic => records.read_atomic(key).await.map(|stored| stored.map(alone)),
    };
    read.map_err(|error| explain(&error))
}

/// The row, less its excerpts, and then both values whole.
fn describe(view: &View) -> String {
    let summary = table(HEADER.trim_end_matches(" SPEC STATUS"), [view.cells().into_iter().take(4)]);
    let spec = view.record.iter().map(|record| format!("spec: {:#}\n", record.spec.value));
    let status =
        view.record.iter().flat_map(|record| &record.status).map(|status| format!("status: {:#}\n", status.value));
    sections([summary].into_iter().chain(spec).chain(status))
}

async fn list(output: &Output, Target { access, catalog, extent }: &Target) -> Result<Exit> {
    let (_, snapshot) = Tail::open(access, extent).await.map_err(|error| explain(&error))?;
    let views: Vec<_> = View::all(&snapshot, catalog).into_values().collect();
    output.show(&views, || table(HEADER, views.iter().map(View::cells)))?;
    let strangers = snapshot.values().filter(|entry| entry.value.is_some() && catalog.locate(&entry.key).is_none());
    match strangers.count() {
        0 if views.is_empty() => tell(format_args!("no records in {}", access.bucket.name())),
        0 => {}
        count => tell(format_args!("left out {} with the shape of no record", counted(count, "key"))),
    }
    Ok(Exit::Yes)
}
