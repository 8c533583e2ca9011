//! The device's private key, which is made once and never leaves the state directory.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::agent::state::IDENTITY;
use crate::trust::DeviceIdentity;

/// Reads the identity, or makes it. It takes no lock, so that it also works beside a running agent.
pub(in crate::agent) fn identity(state_dir: &Path) -> Result<DeviceIdentity> {
    let path = state_dir.join(IDENTITY);
    if !path.try_exists().unwrap_or(true) {
        create(state_dir, &path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    // A new one would need a new approval, so that is left to a person.
    text.parse().with_context(|| format!("{} is damaged: restore it, or remove it and enrol again", path.display()))
}

fn create(state_dir: &Path, path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(state_dir)?;
    let (mut file, directory) = (NamedTempFile::new_in(state_dir)?, File::open(state_dir)?);
    writeln!(file, "{}", DeviceIdentity::generate()?.expose())?;
    // Root may be making it for an agent that runs as the directory's owner. Nobody else can give a file away.
    fchown(file.as_file(), Some(directory.metadata()?.uid()), None).ok();
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(directory.sync_all()?),
    }
}
