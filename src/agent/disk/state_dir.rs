//! The state directory: its lock, `state.json`, and the small files beside that.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::dir::Dir;
use crate::agent::state::{Access, State, VERSION};

const STATE: &str = "state.json";
/// Overwritten and then exchanged with [`STATE`]. Both keep their blocks, so a full disk does not stop a rollback.
const SPARE: &str = "state.json.spare";
const DAMAGED: &str = "state.json.damaged";
/// The room that both files keep for the state to grow into, as trailing spaces.
const HEADROOM: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
struct Stored<S> {
    version: u32,
    key: String,
    state: S,
}

#[derive(Debug)]
pub(in crate::agent) struct StateDir {
    path: PathBuf,
    dir: Dir,
    key: String,
    _lock: File,
}

impl StateDir {
    /// Opens the directory for the agent of `key`, and keeps other agents out of it.
    pub(in crate::agent) fn open(path: &Path, key: &str) -> anyhow::Result<(Self, State)> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        // Under systemd's DynamicUser, the state directory itself is a symlink.
        let path = path.canonicalize()?;
        let dir = Dir::open(&path, None)?;
        let lock = dir.handle()?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another agent is using it"),
            locked => locked?,
        }
        let this = Self { path, dir, key: key.to_owned(), _lock: lock };
        let state = this.load()?;
        if !matches!(this.dir.file_type(SPARE.as_ref()), Ok(Some(_))) {
            // Two saves allocate both files. If they fail, so will the next, which is reported.
            this.save(&state).and_then(|()| this.save(&state)).ok();
        }
        Ok((this, state))
    }

    fn load(&self) -> anyhow::Result<State> {
        #[derive(Deserialize)]
        struct Version {
            version: u32,
        }

        let bytes = match self.dir.read(STATE.as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(State::default()),
            read => read.context(STATE)?,
        };
        if let Ok(Version { version }) = serde_json::from_slice(&bytes)
            && version > VERSION
        {
            bail!("{STATE} has version {version}, and this agent reads up to {VERSION}: upgrade the agent");
        }
        match serde_json::from_slice::<Stored<State>>(&bytes) {
            Ok(Stored { key, state, .. }) if key == self.key => Ok(state),
            // Times that were seen under another key say nothing about this one's.
            Ok(Stored { state, .. }) => Ok(State { once: [].into(), failure: None, ..state }),

            Err(error) => {
                tracing::error!("{STATE} is damaged, so it is kept as {DAMAGED} and the agent starts afresh: {error}");
                self.dir.rename(STATE.as_ref(), DAMAGED.as_ref())?;
                Ok(State::default())
            }
        }
    }

    pub(in crate::agent) fn save(&self, state: &State) -> Result<(), String> {
        self.write_state(state).map_err(|error| format!("cannot save the state in {}: {error}", self.path.display()))
    }

    fn write_state(&self, state: &State) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(&Stored { version: VERSION, key: self.key.clone(), state })?;
        let mut file = self.dir.file(SPARE.as_ref(), OFlags::WRONLY | OFlags::CREATE)?;
        let (needed, allocated) = (bytes.len(), usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?);
        bytes.resize(needed.max(allocated), b' ');
        file.write_all(&bytes)?;
        file.write_all(&b" ".repeat((needed + HEADROOM).saturating_sub(bytes.len()))).ok();
        file.sync_all()?;
        self.dir.exchange(SPARE.as_ref(), STATE.as_ref())?;
        self.dir.sync()
    }

    /// Absolute, and free of symlinks.
    pub(in crate::agent) fn path(&self) -> &Path {
        &self.path
    }

    pub(in crate::agent) fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        self.dir.read(name.as_ref())
    }

    /// Replaces a private file, whole or not at all.
    pub(in crate::agent) fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let staged = format!(".{name}.new");
        self.dir.write(staged.as_ref(), bytes, Access::PRIVATE)?;
        self.dir.rename(staged.as_ref(), name.as_ref())?;
        self.dir.sync()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::agent::state::Phase;

    /// As the first release of the agent wrote it. Every later one must read it.
    const VERSION_1: &str = r#"{"version":1,"key":"a_b.c","state":{"active":true,"good":{"/etc/a":{"file":{"digest":
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855","access":{"mode":416,"owner":null,"group":7}}}},
        "change":{"spec":{"revision":9,"digest":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
        "files":{},"previous":{"/etc/a":"absent","/etc/b":{"symlink":"c"}},"phase":{"verifying":{"forCheck":
        {"secs":10,"nanos":0},"forLink":{"secs":0,"nanos":0}}}},"failure":{"spec":{"revision":8,"digest":
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},"error":"e","rolledBack":true},
        "once":{"/rebootAt":"2026-03-01T02:00:00Z"},"justRestored":false,"teardownAttempts":0}}"#;

    fn holding(text: &str) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(STATE), text).unwrap();
        dir
    }

    #[test]
    fn version_1_is_read_whole() {
        let dir = holding(VERSION_1);
        let (store, state) = StateDir::open(dir.path(), "a_b.c").unwrap();
        assert!(matches!(state.change.as_ref().unwrap().phase, Phase::Verifying(_)));
        store.save(&state).unwrap();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&fs::read_to_string(dir.path().join(STATE)).unwrap()), json(VERSION_1));
    }

    #[test]
    fn a_later_version_is_refused_and_left_alone() {
        let dir = holding(r#"{"version": 2}"#);
        assert!(StateDir::open(dir.path(), "a_b.c").unwrap_err().to_string().contains("upgrade the agent"));
        assert_eq!(fs::read_to_string(dir.path().join(STATE)).unwrap(), r#"{"version": 2}"#);
    }

    #[test]
    fn a_damaged_state_is_set_aside() {
        let dir = holding(&VERSION_1[..100]);
        assert_eq!(StateDir::open(dir.path(), "a_b.c").unwrap().1, State::default());
        assert_eq!(fs::read_to_string(dir.path().join(DAMAGED)).unwrap(), VERSION_1[..100]);
    }

    #[test]
    fn another_key_is_a_first_contact() {
        let (_, state) = StateDir::open(holding(VERSION_1).path(), "a_b.other").unwrap();
        assert!(state.once.is_empty() && state.good.is_some());
    }

    #[test]
    fn a_second_agent_is_kept_out() {
        let dir = holding(VERSION_1);
        let _first = StateDir::open(dir.path(), "a_b.c").unwrap();
        assert_eq!(StateDir::open(dir.path(), "a_b.c").unwrap_err().to_string(), "another agent is using it");
    }
}
