//! Stages files beside their paths and renames them into place.
//!
//! Staging writes both the new file and the one to go back to. So neither the swap nor a rollback needs free space.

mod copies;
mod digests;
mod dir;
mod identity;
mod state_dir;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags};

pub(super) use self::copies::Copies;
use self::dir::Dir;
pub(super) use self::identity::identity;
pub(super) use self::state_dir::StateDir;
use super::machine::Side;
use super::plan::Contents;
use super::state::{Access, Entry, FileSet};
use crate::text::printable;

/// Returns what a rollback restores: for each path its entry in `known`, or else what it holds now.
pub(super) fn stage(store: &Copies, files: &FileSet, contents: &Contents, known: &FileSet) -> Result<FileSet, String> {
    let stage_one = |path: &Path, new: &Entry| {
        let target = Target::open(path)?;
        let has_copy = |entry: &&Entry| !matches!(entry, Entry::File { digest, .. } if !store.has(*digest));
        let old = known.get(path).filter(has_copy).cloned().map_or_else(|| target.capture(store), Ok)?;
        keep(store, new, contents)?;
        if !target.holds(store, new) {
            target.stage(store, new, Side::New)?;
        }
        if old != *new {
            target.stage(store, &old, Side::Old)?;
        }
        target.dir.sync().map(|()| old)
    };
    files.iter().map(|(path, new)| Ok((path.clone(), stage_one(path, new).map_err(cannot_write(path))?))).collect()
}

/// Replaces each file that differs, and returns their paths. One that fails does not keep the others from their turn.
pub(super) fn install<'a>(
    store: &Copies,
    files: &'a FileSet,
    side: Side,
    contents: &Contents,
) -> Result<Vec<&'a Path>, String> {
    let prepare = |path, entry| {
        let target = Target::open(path)?;
        if target.holds(store, entry) {
            return Ok(None);
        }
        keep(store, entry, contents)?;
        target.stage(store, entry, side).map(|()| Some(target))
    };
    // Everything slow comes first, so that the renames follow each other closely.
    let prepared: Vec<_> = files.iter().map(|(path, entry)| (path.as_path(), entry, prepare(path, entry))).collect();
    let renamed: Vec<_> = prepared
        .into_iter()
        .filter_map(|(path, entry, target)| Some((path, target.transpose()?.and_then(|it| it.swap(entry, side)))))
        .collect();
    let synced: Vec<_> = renamed
        .into_iter()
        .map(|(path, target)| target.and_then(|it| it.dir.sync()).map(|()| path).map_err(cannot_write(path)))
        .collect();
    synced.into_iter().collect()
}

/// Removes what is staged beside `paths`, and every stored copy but those of `files`.
pub(super) fn tidy<'a>(store: &Copies, paths: impl Iterator<Item = &'a Path>, files: &[&Entry]) -> io::Result<()> {
    for target in paths.filter_map(|path| Target::find(path, None).ok()) {
        target.dir.remove(&target.staged(Side::New))?;
        target.dir.remove(&target.staged(Side::Old))?;
    }
    store.retain(files)
}

/// What would keep the agent from writing `path`, as far as can be told without writing.
pub(super) fn obstacle(path: &Path) -> Option<String> {
    match Target::find(path, None).and_then(|target| target.dir.file_type(target.name)) {
        Ok(None | Some(FileType::RegularFile | FileType::Symlink)) => None,
        Ok(Some(_)) => Some(format!("{} is not a regular file", path.display())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => Some(cannot_write(path)(error)),
    }
}

/// Stores the copy of a file, unless it is there and intact. Only those of the present spec can be made again.
fn keep(store: &Copies, entry: &Entry, contents: &Contents) -> io::Result<()> {
    match entry {
        Entry::File { digest, .. } => match contents.get(digest) {
            Some(bytes) => store.keep_bytes(*digest, bytes),
            None => store.keep_download(*digest),
        },
        Entry::Absent | Entry::Symlink(_) => Ok(()),
    }
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| printable(&format!("cannot write {}: {error}", path.display()))
}

/// A configured path.
struct Target<'a> {
    dir: Dir,
    name: &'a OsStr,
}

impl<'a> Target<'a> {
    fn open(path: &'a Path) -> io::Result<Self> {
        Self::find(path, Some(Mode::from_raw_mode(0o755)))
    }

    fn find(path: &'a Path, create: Option<Mode>) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        Ok(Self { dir: Dir::open(parent, create)?, name })
    }

    fn holds(&self, store: &Copies, entry: &Entry) -> bool {
        self.dir.holds(self.name, entry, &store.digests)
    }

    /// Hidden, and without the file's extension, so that a program that reads a whole directory passes it over.
    fn staged(&self, side: Side) -> OsString {
        let suffix = if side == Side::New { ".splitkey-new" } else { ".splitkey-old" };
        [".".as_ref(), self.name, suffix.as_ref()].join(OsStr::new(""))
    }

    /// Keeps a copy of what the path holds now.
    fn capture(&self, store: &Copies) -> io::Result<Entry> {
        let mut entry = self.dir.entry(self.name, &store.digests)?;
        if let Entry::File { digest, access } = &mut entry {
            store.keep_file(*digest, self.dir.file(self.name, OFlags::RDONLY)?)?;
            // Only root could give the file back to another user.
            let user = rustix::process::geteuid();
            if !user.is_root() && access.owner != Some(user.as_raw()) {
                *access = Access { owner: None, group: None, ..*access };
            }
        }
        Ok(entry)
    }

    fn stage(&self, store: &Copies, entry: &Entry, side: Side) -> io::Result<()> {
        let staged = self.staged(side);
        match entry {
            Entry::Absent => Ok(()),
            // It may have been written just before a crash, and not flushed.
            Entry::File { .. } if self.dir.holds(&staged, entry, &store.digests) => {
                self.dir.file(&staged, OFlags::RDONLY)?.sync_all()
            }
            Entry::File { digest, access } => self.dir.write(&staged, store.open(*digest)?, *access),
            Entry::Symlink(_) if self.dir.holds(&staged, entry, &store.digests) => Ok(()),
            Entry::Symlink(target) => self.dir.symlink(&staged, target),
        }
    }

    fn swap(self, entry: &Entry, side: Side) -> io::Result<Self> {
        match entry {
            Entry::Absent => self.dir.remove(self.name)?,
            Entry::File { .. } | Entry::Symlink(_) => self.dir.rename(&self.staged(side), self.name)?,
        }
        Ok(self)
    }
}
