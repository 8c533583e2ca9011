//! `splitkey answer`: does a worker's part by hand.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_nats::HeaderMap;
use serde_json::Value;

use super::exit::Exit;
use super::nats::{Access, BucketArgs, explain};
use super::output::{print, tell, warn};
use super::{records, target};
use crate::api::v1alpha1::{ProviderMode, Space};
use crate::contract::{Form, OBSERVED_SPEC_REVISION, Part, RecordKey, Revision, observed_spec_revision, parse_json};
use crate::store::{self, Bucket, Entry, ErrorKind, FeedEvent};

/// The largest `max_payload` that NATS recommends. The server's own limit, which is usually lower, applies too.
const MAX_STATUS_BYTES: u64 = 8 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A key, or a Record as NAME or KIND/NAME
    #[arg(value_name = "KEY|RECORD")]
    target: String,
    /// The status, a JSON object [default: read from standard input]
    #[arg(long, env = "SPLITKEY_STATUS", value_name = "JSON", conflicts_with = "file")]
    status: Option<String>,
    /// Read the status from this file (- for standard input)
    #[arg(short, long, env = "SPLITKEY_STATUS_FILE")]
    file: Option<PathBuf>,
    /// The revision of the spec that is answered [default: the current one]
    #[arg(long, env = "SPLITKEY_REVISION")]
    revision: Option<NonZeroU64>,
    #[command(flatten)]
    bucket: BucketArgs,
}

/// The last entry of each of a record's keys.
#[derive(Default)]
struct Entries {
    spec: Option<Entry>,
    status: Option<Entry>,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let mut status = args.read_status()?;
    let (access, key) = Box::pin(args.open()).await?;
    let stored = read(&access, &key).await.map_err(|error| explain_for_worker(&error))?;
    let Some(spec) = stored.spec.filter(|spec| spec.value.is_some()) else {
        tell(format_args!("{key} has no spec in {}, so there is nothing to answer", access.bucket.name()));
        return Ok(Exit::No);
    };
    let revision = args.revision.map_or(spec.revision, |revision| Revision::new(revision.get()));
    ensure!(revision <= spec.revision, "{key} has no revision {revision}: its spec is at revision {}", spec.revision);
    ensure!(
        status.get(OBSERVED_SPEC_REVISION).is_none() || observed_spec_revision(&status) == Ok(revision),
        "the status has an {OBSERVED_SPEC_REVISION} other than {revision}: leave it out, or name it with --revision"
    );
    status[OBSERVED_SPEC_REVISION] = revision.get().into();
    if revision < spec.revision {
        warn(format_args!("the spec has moved on to revision {}, which this does not confirm", spec.revision));
    }

    let expected = stored.status.as_ref().map_or(Revision::NONE, |entry| entry.revision);
    let present = stored.status.and_then(|entry| parse_json(&entry.value?).ok());
    if present.as_ref() == Some(&status) && expected > revision {
        print(&format!("{key}: revision {revision} has this answer already\n"))?;
    } else {
        let (status_key, value) = (key.part(Part::Status)?, status.to_string().into());
        let written = access.bucket.write_entry(&status_key, expected, HeaderMap::new(), value).await;
        written.map_err(|error| explain_for_worker(&error))?;
        print(&format!("{key}: answered revision {revision}\n"))?;
    }
    Ok(Exit::Yes)
}

impl Args {
    /// The status, which is a JSON object.
    fn read_status(&self) -> Result<Value> {
        let (origin, text) = match (&self.status, self.file.as_deref()) {
            (Some(text), _) => ("--status".to_owned(), Ok(text.clone())),
            (None, None) if io::stdin().is_terminal() => {
                bail!(r#"give a status, as in --status '{{"state": "ready"}}', by --file, or on standard input"#)
            }
            (None, Some(path)) if path != Path::new("-") => {
                (path.display().to_string(), File::open(path).and_then(read_text))
            }
            (None, _) => ("standard input".to_owned(), read_text(io::stdin())),
        };
        let text = text.with_context(|| format!("cannot read {origin}"))?;
        let text = text.trim_start_matches('\u{feff}');
        ensure!(!text.trim().is_empty(), r#"{origin} is empty: give a status, as in --status '{{"state": "ready"}}'"#);
        let status = parse_json(text.as_bytes()).with_context(|| format!("{origin} is not JSON"))?;
        ensure!(status.is_object(), r#"{origin} is not a JSON object, such as {{"state": "ready"}}"#);
        Ok(status)
    }

    /// The key, and its bucket under the login that writes statuses.
    async fn open(&self) -> Result<(Access, RecordKey)> {
        let cluster = self.bucket.cluster().await?;
        let (name, mode, key) = match &cluster {
            _ if target::is_key(&self.target) => {
                (self.bucket.space(cluster.as_ref()).await?, ProviderMode::Live, parse_key(&self.target)?)
            }
            None => bail!("{} is not a key, and --server asks no cluster for Records: give the key", self.target),
            Some(cluster) => {
                let (name, mode, key) = target::place_of(&records::find(cluster, &self.target).await?)?;
                (name, mode, third_party_key(&key.unwrap_or_default())?)
            }
        };
        let access = self.bucket.open(cluster.as_ref(), &name, mode).await?;
        if let Some(cluster) = &cluster
            && let Some(mut space) = cluster.get::<Space>(&name).await?
            && let Some(status_auth) = space.spec.nats.status_auth.take()
        {
            space.spec.nats.auth = Some(status_auth);
            let access = self.bucket.route.through(cluster, space, access.bucket.name().clone()).await?;
            // A status writer has leader reads, and may create no consumer.
            return Ok((Access { polls: true, ..access }, key));
        }
        Ok((access, key))
    }
}

fn read_text(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(MAX_STATUS_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_STATUS_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_STATUS_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// Takes a key with or without its `.spec` or `.status`.
fn parse_key(text: &str) -> Result<RecordKey> {
    third_party_key(text.strip_suffix(".spec").or_else(|| text.strip_suffix(".status")).unwrap_or(text))
}

fn third_party_key(base: &str) -> Result<RecordKey> {
    let key = RecordKey::from_base(base, Form::Split)?;
    let kind = base.split('.').next().unwrap_or_default();
    ensure!(
        kind.contains('_'),
        "{kind} is not a kind of your own, and the statuses of core kinds have their own rules"
    );
    Ok(key)
}

/// Reads as the login is expected to, and else the other way: a device may only watch, and a status writer may not.
async fn read(access: &Access, key: &RecordKey) -> Result<Entries, store::Error> {
    let attempt = async |from_leader| {
        if from_leader { read_from_leader(&access.bucket, key).await } else { read_by_watch(&access.bucket, key).await }
    };
    match attempt(access.polls).await {
        Err(denied) if denied.kind() == ErrorKind::PermissionDenied => attempt(!access.polls)
            .await
            .map_err(|error| if error.kind() == ErrorKind::PermissionDenied { denied } else { error }),
        entries => entries,
    }
}

async fn read_from_leader(bucket: &Bucket, key: &RecordKey) -> Result<Entries, store::Error> {
    let status = bucket.read_entry(&key.part(Part::Status)?).await?;
    Ok(Entries { spec: bucket.read_entry(&key.spec()).await?, status })
}

async fn read_by_watch(bucket: &Bucket, key: &RecordKey) -> Result<Entries, store::Error> {
    let (mut feed, mut entries) = (bucket.record_feed(key).await?, Entries::default());
    while let FeedEvent::Entry(entry) = feed.next().await? {
        match key.part_of(&entry.key) {
            Some(Part::Spec) => entries.spec = Some(entry),
            Some(Part::Status) => entries.status = Some(entry),
            Some(Part::Atomic) | None => {}
        }
    }
    Ok(entries)
}

fn explain_for_worker(error: &store::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::PermissionDenied => {
            anyhow!(
                "{error}: use --server with a login that has `splitkey grants worker`, or give the Space a statusAuth"
            )
        }
        ErrorKind::Conflict => anyhow!("someone else wrote the status meanwhile, so this answer was not written"),
        _ => explain(error),
    }
}
