//! A copy of each file that may have to be put back, named by its digest.
//!
//! On a device with an identity, a copy that may hold a secret is sealed to it. An artifact's is a link to its download.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::digests::{Digests, LARGE};
use super::dir::Dir;
use crate::agent::state::{Access, COPIES, DOWNLOADS, Digest, Entry};
use crate::trust::DeviceIdentity;

#[derive(Debug)]
pub(in crate::agent) struct Copies {
    state_dir: PathBuf,
    identity: Option<DeviceIdentity>,
    pub(super) digests: Digests,
}

/// The names of the plain copy and of the sealed one.
fn names(digest: Digest) -> [OsString; 2] {
    [digest.to_hex(), digest.to_hex() + ".sealed"].map(Into::into)
}

impl Copies {
    pub(in crate::agent) fn new(state_dir: &Path, identity: Option<DeviceIdentity>) -> Self {
        Self { state_dir: state_dir.to_owned(), identity, digests: Digests::default() }
    }

    /// Whether there is an intact copy.
    pub(super) fn has(&self, digest: Digest) -> bool {
        self.open(digest).is_ok()
    }

    /// The bytes that have this digest.
    pub(super) fn open(&self, digest: Digest) -> io::Result<Box<dyn Read>> {
        let (dir, [plain, sealed]) = (self.dir()?, names(digest));
        let opened = || self.identity.as_ref()?.open_copy(&dir.read(&sealed).ok()?);
        if let Some(bytes) = opened().filter(|bytes| Digest::of(bytes) == digest) {
            return Ok(Box::new(Cursor::new(bytes)));
        }
        match dir.entry(&plain, &self.digests)? {
            Entry::File { digest: found, .. } if found == digest => Ok(Box::new(dir.file(&plain, OFlags::RDONLY)?)),
            _ => Err(io::Error::other(format!("its copy in {} is missing or damaged", self.state_dir.display()))),
        }
    }

    pub(super) fn keep_bytes(&self, digest: Digest, bytes: &[u8]) -> io::Result<()> {
        let [plain, sealed] = names(digest);
        self.keep(digest, |dir| match &self.identity {
            Some(identity) => {
                let copy = identity.seal_copy(bytes).ok_or(io::ErrorKind::InvalidData)?;
                dir.write(&sealed, copy.as_slice(), Access::PRIVATE)
            }
            None => dir.write(&plain, bytes, Access::PRIVATE),
        })
    }

    /// For a file that the agent did not write, which may have any size.
    pub(super) fn keep_file(&self, digest: Digest, file: File) -> io::Result<()> {
        if file.metadata()?.len() > LARGE {
            return self.keep(digest, |dir| dir.write(&names(digest)[0], file, Access::PRIVATE));
        }
        let mut bytes = Vec::new();
        file.take(LARGE).read_to_end(&mut bytes)?;
        self.keep_bytes(digest, &bytes)
    }

    /// Does nothing unless that is an artifact of the present spec.
    pub(super) fn keep_download(&self, digest: Digest) -> io::Result<()> {
        let [name, _] = names(digest);
        match Dir::open(&self.state_dir.join(DOWNLOADS), None) {
            Ok(downloads) if downloads.file_type(&name)?.is_some() => {
                self.keep(digest, |dir| dir.link(&downloads, &name))
            }
            _ => Ok(()),
        }
    }

    fn keep(&self, digest: Digest, write: impl FnOnce(&Dir) -> io::Result<()>) -> io::Result<()> {
        if self.has(digest) {
            return Ok(());
        }
        let kept = self.dir().and_then(|dir| write(&dir).and_then(|()| dir.sync()));
        kept.map_err(|error| io::Error::other(format!("cannot keep a copy in {}: {error}", self.state_dir.display())))
    }

    /// Removes every copy but those of `files`.
    pub(super) fn retain(&self, files: &[&Entry]) -> io::Result<()> {
        let is_needed = |name: &OsString| {
            files.iter().any(|entry| matches!(entry, Entry::File { digest, .. } if names(*digest).contains(name)))
        };
        let dir = self.dir()?;
        dir.names()?.iter().filter(|name| !is_needed(name)).try_for_each(|name| dir.remove(name))
    }

    fn dir(&self) -> io::Result<Dir> {
        Dir::open(&self.state_dir.join(COPIES), Some(Mode::RWXU))
    }
}
