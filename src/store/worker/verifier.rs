//! Checks the signatures of specs, and keeps each key's counter so that an older spec is refused after a restart too.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tracing::warn;

use super::cache::replace;
use crate::contract::BucketName;
use crate::store::{Entry, Error, ErrorKind};
use crate::trust::TrustedKey;
use crate::trust::newest::Newest;
use crate::trust::signature::{self, Content};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct CounterFile {
    version: u32,
    #[serde(flatten)]
    newest: Newest,
}

/// Why an entry is not accepted.
pub(super) struct Refusal {
    pub(super) error: Error,
    /// A trusted key did sign it for this key, before one that has been accepted.
    pub(super) is_only_older: bool,
}

#[derive(Debug, Default)]
pub(super) struct Verifier {
    /// With `None`, every entry is accepted.
    pub(super) trusted: Option<Vec<TrustedKey>>,
    pub(super) directory: Option<PathBuf>,
    newest: HashMap<String, Newest>,
}

impl Verifier {
    /// Accepts a spec or its tombstone, or says why not.
    pub(super) fn check(&mut self, bucket: &BucketName, entry: &Entry) -> Result<(), Refusal> {
        let Some(trusted) = &self.trusted else { return Ok(()) };
        let known = self.newest.get(&entry.key).cloned().or_else(|| load(&self.path_of(bucket, &entry.key)?));
        let content = Content { bucket, key: &entry.key, value: entry.value.as_deref() };
        let refusal = |why, is_only_older| {
            let message = format!("revision {} of {} is refused, as it {why}", entry.revision, entry.key);
            Refusal { error: Error::new(ErrorKind::FailedPrecondition, message), is_only_older }
        };
        let stamp = signature::verify(trusted, content, entry.signature()).map_err(|why| refusal(why, false))?;
        let newest = Newest::after(known.as_ref(), trusted, content, stamp).map_err(|why| refusal(why, true))?;
        self.newest.insert(entry.key.clone(), newest);
        Ok(())
    }

    /// Stores a key's counter. Call it before the program is told of the entry.
    pub(super) async fn save(&self, bucket: &BucketName, key: &str) {
        let Some((newest, path)) = self.newest.get(key).cloned().zip(self.path_of(bucket, key)) else { return };
        let written = tokio::task::spawn_blocking(move || {
            let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
            fs::create_dir_all(directory)?;
            replace(directory, &path, &serde_json::to_vec(&CounterFile { version: VERSION, newest })?)
        });
        if let Err(error) = written.await.unwrap_or_else(|error| Err(error.into())) {
            warn!(key, %error, "cannot remember the spec's counter");
        }
    }

    fn path_of(&self, bucket: &BucketName, key: &str) -> Option<PathBuf> {
        let name = hex::encode(Sha256::digest(bucket.subject(key)));
        Some(self.directory.as_ref()?.join(name).with_extension("counter"))
    }
}

fn load(path: &Path) -> Option<Newest> {
    let read = fs::read(path).and_then(|bytes| match serde_json::from_slice(&bytes)? {
        CounterFile { version: VERSION, newest } => Ok(newest),
        CounterFile { version, .. } => Err(io::Error::other(format!("its format has version {version}"))),
    });
    if let Some(error) = read.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        warn!(path = %path.display(), %error, "ignoring a remembered counter");
    }
    read.ok()
}
