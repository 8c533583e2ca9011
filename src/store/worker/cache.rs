//! The last specs on disk, one file to a record.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tracing::warn;

use super::Spec;
use crate::contract::{BucketName, Form, RecordKey, Revision};

const EXTENSION: &str = "spec";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
struct SpecFile {
    version: u32,
    bucket: String,
    key: String,
    revision: Revision,
    /// The stored text itself, so that the spec is still equal to the bucket's after a restart.
    value: String,
}

#[derive(Debug)]
pub(super) struct SpecCache {
    directory: PathBuf,
    bucket: BucketName,
}

impl SpecCache {
    pub(super) fn open(directory: PathBuf, bucket: BucketName) -> io::Result<Self> {
        fs::create_dir_all(&directory)?;
        Ok(Self { directory, bucket })
    }

    pub(super) fn load(&self) -> io::Result<Vec<Spec>> {
        let mut specs = Vec::new();
        for entry in fs::read_dir(&self.directory)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == EXTENSION) {
                match self.read(&path) {
                    Ok(spec) => specs.extend(spec),
                    Err(error) => warn!(path = %path.display(), %error, "ignoring a remembered spec"),
                }
            }
        }
        Ok(specs)
    }

    /// Writes the spec to its file. One that is not UTF-8 cannot be JSON, so it is skipped and the previous one stays.
    pub(super) async fn save(&self, spec: &Spec) {
        let Ok(value) = String::from_utf8(spec.value.to_vec()) else { return };
        let (bucket, key) = (self.bucket.to_string(), spec.key.to_string());
        let file = SpecFile { version: VERSION, bucket, key, revision: spec.revision, value };
        let (directory, path) = (self.directory.clone(), self.path_of(&spec.key));
        let written =
            tokio::task::spawn_blocking(move || replace(&directory, &path, &serde_json::to_vec(&file)?)).await;
        if let Err(error) = written.unwrap_or_else(|error| Err(error.into())) {
            warn!(key = %spec.key, %error, "cannot remember the spec");
        }
    }

    pub(super) async fn remove(&self, key: &RecordKey) {
        match tokio::fs::remove_file(self.path_of(key)).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => warn!(%key, %error, "cannot forget the spec"),
            _ => {}
        }
    }

    /// Reads one file. Returns `None` if its spec belongs to another bucket.
    fn read(&self, path: &Path) -> io::Result<Option<Spec>> {
        let SpecFile { version, bucket, key, revision, value } = serde_json::from_slice(&fs::read(path)?)?;
        if version != VERSION {
            return Err(io::Error::other(format!("its format has version {version}, not {VERSION}")));
        }
        let key = RecordKey::from_base(&key, Form::Split).map_err(io::Error::other)?;
        Ok((bucket == self.bucket.as_str()).then(|| Spec { key, revision, value: value.into() }))
    }

    /// The file is named by a hash, as a key can be too long for a file's name, or differ from another only in case.
    fn path_of(&self, key: &RecordKey) -> PathBuf {
        self.directory.join(hex::encode(Sha256::digest(self.bucket.subject(key.base())))).with_extension(EXTENSION)
    }
}

/// Replaces a file atomically, so that a power cut leaves either the old content or the new.
pub(super) fn replace(directory: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    fs::File::open(directory)?.sync_all()
}
