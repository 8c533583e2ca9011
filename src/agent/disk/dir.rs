//! An open directory, in which nothing follows a symlink.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{self as sys, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::digests::{Digests, SLICE};
use crate::agent::state::{Access, Entry};
use crate::agent::systemd;

/// `NONBLOCK`, since opening a FIFO would otherwise wait for its other end.
const SAFELY: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);
/// Passes through a directory that may be searched but not listed.
#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::RDONLY;

#[derive(Debug)]
pub(super) struct Dir(OwnedFd);

impl Dir {
    /// Opens an absolute path one component at a time. With `create`, missing directories are made with that mode.
    pub(super) fn open(path: &Path, create: Option<Mode>) -> io::Result<Self> {
        let enter = |parent: &Self, name: &OsStr| {
            sys::openat(&parent.0, name, SEARCH | OFlags::DIRECTORY | SAFELY, Mode::empty()).map(Self)
        };
        let mut dir = Self(sys::open("/", SEARCH | OFlags::DIRECTORY | SAFELY, Mode::empty())?);
        let mut reached = PathBuf::from("/");
        for name in path.iter().skip(1) {
            reached.push(name);
            dir = match (enter(&dir, name), create) {
                (Err(Errno::NOENT), Some(mode)) => {
                    sys::mkdirat(&dir.0, name, mode)?;
                    dir.sync()?;
                    let created = enter(&dir, name)?;
                    // The umask must not keep a file's group out of the directory.
                    sys::fchmod(created.handle()?, mode)?;
                    created
                }
                (Err(_), _) if dir.file_type(name)? == Some(FileType::Symlink) => {
                    let message = format!("{} is a symlink, which is not followed: name its target", reached.display());
                    return Err(io::Error::other(message));
                }
                (entered, _) => entered?,
            };
        }
        Ok(dir)
    }

    /// The directory itself, open for reading.
    pub(super) fn handle(&self) -> io::Result<File> {
        self.file(".".as_ref(), OFlags::RDONLY)
    }

    pub(super) fn file(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        Ok(sys::openat(&self.0, name, flags | SAFELY, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub(super) fn file_type(&self, name: &OsStr) -> io::Result<Option<FileType>> {
        match sys::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(FileType::from_raw_mode(stat.st_mode))),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// What `name` holds.
    pub(super) fn entry(&self, name: &OsStr, digests: &Digests) -> io::Result<Entry> {
        match self.file_type(name)? {
            None => Ok(Entry::Absent),
            Some(FileType::Symlink) => {
                let target = OsString::from_vec(sys::readlinkat(&self.0, name, Vec::new())?.into_bytes());
                let target = target.into_string().map_err(|_| io::Error::other("its target is not UTF-8"))?;
                Ok(Entry::Symlink(target.into()))
            }
            Some(FileType::RegularFile) => {
                let file = self.file(name, OFlags::RDONLY)?;
                let metadata = file.metadata()?;
                let (owner, group) = (Some(metadata.uid()), Some(metadata.gid()));
                let access = Access { mode: metadata.mode() & 0o7777, owner, group };
                Ok(Entry::File { digest: digests.of(&file)?, access })
            }
            Some(_) => Err(io::Error::other("it is not a regular file")),
        }
    }

    /// The bytes of one of the agent's own small files.
    pub(super) fn read(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file(name, OFlags::RDONLY)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Whether `name` can be read and holds `expected`.
    pub(super) fn holds(&self, name: &OsStr, expected: &Entry, digests: &Digests) -> bool {
        match (self.entry(name, digests), expected) {
            (Ok(Entry::File { digest, access }), Entry::File { digest: expected, access: allowed }) => {
                digest == *expected
                    && access.mode == allowed.mode
                    && allowed.owner.is_none_or(|owner| access.owner == Some(owner))
                    && allowed.group.is_none_or(|group| access.group == Some(group))
            }
            (found, _) => found.is_ok_and(|found| found == *expected),
        }
    }

    /// Makes a new file in place of `name`, and flushes it. It stays private until it has its owner.
    pub(super) fn write(&self, name: &OsStr, source: impl Read, access: Access) -> io::Result<()> {
        self.remove(name)?;
        let file = self.file(name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        let written = copy(source, &file).and_then(|()| {
            let made = file.metadata()?;
            fchown(&file, access.owner.filter(|&id| id != made.uid()), access.group.filter(|&id| id != made.gid()))?;
            file.set_permissions(Permissions::from_mode(access.mode))?;
            file.sync_all()
        });
        written.inspect_err(|_| drop(self.remove(name)))
    }

    pub(super) fn symlink(&self, name: &OsStr, target: &Path) -> io::Result<()> {
        self.remove(name)?;
        Ok(sys::symlinkat(target, &self.0, name)?)
    }

    /// Gives the file `name` of `from` the same name here.
    pub(super) fn link(&self, from: &Self, name: &OsStr) -> io::Result<()> {
        self.remove(name)?;
        Ok(sys::linkat(&from.0, name, &self.0, name, AtFlags::empty())?)
    }

    pub(super) fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(sys::renameat(&self.0, from, &self.0, to)?)
    }

    /// Like [`rename`](Self::rename), but `from` gets the replaced file if the file system can do that.
    pub(super) fn exchange(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        sys::renameat_with(&self.0, from, &self.0, to, RenameFlags::EXCHANGE).or_else(|_| self.rename(from, to))
    }

    /// Succeeds if `name` is absent.
    pub(super) fn remove(&self, name: &OsStr) -> io::Result<()> {
        // On a read-only file system, unlinking fails even then.
        if self.file_type(name)?.is_some() {
            sys::unlinkat(&self.0, name, AtFlags::empty())?;
        }
        Ok(())
    }

    pub(super) fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = sys::Dir::new(self.handle()?)?.collect::<Result<Vec<_>, _>>()?;
        let names = entries.iter().map(|entry| OsString::from_vec(entry.file_name().to_bytes().to_vec()));
        Ok(names.filter(|name| name != "." && name != "..").collect())
    }

    /// Makes the directory's entries survive a power cut.
    pub(super) fn sync(&self) -> io::Result<()> {
        self.handle()?.sync_all()
    }
}

/// Flushes as it goes, so that no single call takes long enough to trip the watchdog.
fn copy(mut source: impl Read, mut file: &File) -> io::Result<()> {
    while io::copy(&mut source.by_ref().take(SLICE), &mut file)? == SLICE {
        file.sync_data()?;
        systemd::keep_alive();
    }
    Ok(())
}
