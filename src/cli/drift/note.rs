//! The flags that say why findings are accepted, and for how long.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;

use crate::drift::baseline::Note;

#[derive(clap::Args)]
pub(super) struct NoteArgs {
    /// Why they are accepted, for the record
    #[arg(long, help_heading = None, env = "SPLITKEY_DRIFT_REASON", value_name = "TEXT")]
    reason: Option<String>,
    /// Report them again after this long [default: never]
    #[arg(long, help_heading = None, env = "SPLITKEY_DRIFT_EXPIRES", value_name = "DURATION", value_parser = crate::duration::parse)]
    expires: Option<Duration>,
}

impl NoteArgs {
    pub(super) fn by(&self, user: Option<String>) -> Result<Note> {
        let until = self.expires.map(|after| Timestamp::now().checked_add(after)).transpose();
        Ok(Note { by: user, reason: self.reason.clone(), until: until.context("--expires is too long")? })
    }
}
