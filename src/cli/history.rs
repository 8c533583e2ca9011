//! `splitkey history`.

use anyhow::{Result, bail};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::exit::Exit;
use super::extent::Extent;
use super::fields::{Field, fields, summary};
use super::nats::explain;
use super::output::{Output, excerpt, or_none, table, tell};
use super::target::TargetArgs;
use crate::contract::{OBSERVED_SPEC_REVISION, Revision, observed_spec_revision, parse_json};
use crate::record::headers;
use crate::store::Entry;

#[derive(clap::Args)]
#[command(mut_arg("target", |arg| arg.required(true).help("A key, or a Record as NAME or KIND/NAME")))]
#[command(mut_arg("kind", |arg| arg.hide(true)))]
pub(super) struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    target: TargetArgs,
}

/// One kept revision of a spec.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    revision: Revision,
    written_at: Option<Timestamp>,
    /// `None` if it has no operator's headers.
    writer: Option<String>,
    /// The revision of a Fleet that it was made from, as `<fleet>/<digest>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    fleet_revision: Option<String>,
    deleted: bool,
    /// `None` for a deletion, and for what is not JSON.
    value: Option<Value>,
    changes: Vec<Field>,
    /// The last kept status that answers it.
    answer: Option<Value>,
}

fn value_of(entry: &Entry) -> Option<Value> {
    parse_json(entry.value.as_deref()?).ok()
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let target = args.target.resolve().await?;
    let Extent::Record(key) = &target.extent else { bail!("name a key or a Record") };
    let read = async |key: &str| target.access.bucket.history(key).await.map_err(|error| explain(&error));
    let mut answers = Vec::new();
    if let Some(status) = key.status() {
        answers.extend(read(&status).await?.iter().filter_map(|(entry, _)| value_of(entry)));
    }
    let mut rows = Vec::new();
    for (entry, second) in read(&key.spec()).await? {
        rows.push(Row::new(&entry, second, rows.last(), &answers));
    }
    if rows.is_empty() {
        tell(format_args!("{key} is not in {}: `splitkey get` lists what is", target.access.bucket.name()));
        return Ok(Exit::No);
    }
    args.output.show(&rows, || table("REVISION WRITTEN BY CHANGE ANSWER", rows.iter().map(Row::cells)))?;
    Ok(Exit::Yes)
}

impl Row {
    fn new(entry: &Entry, second: i64, before: Option<&Self>, answers: &[Value]) -> Self {
        let (author, value) = (headers::decode(&entry.headers).map(|(writer, _)| writer.author), value_of(entry));
        let mut answer = answers.iter().rfind(|it| observed_spec_revision(it).ok() == Some(entry.revision)).cloned();
        answer.as_mut().and_then(Value::as_object_mut).map(|members| members.remove(OBSERVED_SPEC_REVISION));
        let fleet_revision = author.as_ref().and_then(|author| author.fleet_revision.as_ref());
        Self {
            revision: entry.revision,
            written_at: Timestamp::from_second(second).ok(),
            writer: author.as_ref().map(|it| format!("{} at generation {}", it.record.short_name(), it.generation)),
            fleet_revision: fleet_revision.map(|held| format!("{}/{}", held.fleet, held.digest)),
            deleted: entry.value.is_none(),
            changes: fields(before.and_then(|before| before.value.as_ref()), value.as_ref()),
            value,
            answer,
        }
    }

    fn cells(&self) -> [String; 5] {
        let change = match (&self.value, self.changes.as_slice()) {
            _ if self.deleted => "deleted".to_owned(),
            (None, _) => "not JSON".to_owned(),
            (_, []) => "the same value".to_owned(),
            (_, changes) => summary(changes),
        };
        let writer = self.writer.clone().unwrap_or_else(|| "no operator".to_owned());
        [
            self.revision.to_string(),
            or_none(self.written_at),
            writer,
            change,
            or_none(self.answer.as_ref().map(excerpt)),
        ]
    }
}
