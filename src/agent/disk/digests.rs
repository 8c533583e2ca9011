//! Hashes files in constant memory, and a large one only when it has changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use crate::agent::state::Digest;
use crate::agent::systemd;
use crate::trust::ArtifactId;

/// A smaller file is hashed each time, which also notices a disk that has damaged it.
pub(super) const LARGE: u64 = 1 << 20;
const MAX_REMEMBERED: usize = 1024;
/// How much is read or written between two signs of life for systemd's watchdog.
pub(super) const SLICE: u64 = 8 << 20;

/// Device, inode, size, and the time of the last change, which no write can leave as it was.
type Version = (u64, u64, u64, i64, i64);

#[derive(Debug, Default)]
pub(super) struct Digests(RefCell<HashMap<Version, Digest>>);

impl Digests {
    pub(super) fn of(&self, file: &File) -> io::Result<Digest> {
        let stat = file.metadata()?;
        let version = (stat.dev(), stat.ino(), stat.len(), stat.ctime(), stat.ctime_nsec());
        let mut known = self.0.borrow_mut();
        if let Some(digest) = known.get(&version) {
            return Ok(*digest);
        }
        let digest = ArtifactId::of(Watched { file, read: 0 })?.into();
        if known.len() == MAX_REMEMBERED {
            known.clear();
        }
        known.extend((stat.len() > LARGE).then_some((version, digest)));
        Ok(digest)
    }
}

/// Tells the watchdog that a slow disk is not one that hangs.
struct Watched<'a> {
    file: &'a File,
    read: u64,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.read += length as u64;
        if self.read >= SLICE {
            self.read = 0;
            systemd::keep_alive();
        }
        Ok(length)
    }
}
