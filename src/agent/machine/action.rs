//! What the machine asks its driver to do.

use std::time::Duration;

use crate::agent::answer::Answer;
use crate::agent::state::{FileSet, State};

#[derive(Clone, Debug, PartialEq)]
pub(in crate::agent) enum Action {
    /// Store the state, whole or not at all.
    Save(State),
    /// Prepare both `files` and the way back, without changing any configured path. The way back is `known`, and for
    /// other paths whatever they hold now.
    Stage { files: FileSet, known: FileSet },
    /// Replace each file that differs.
    Install(FileSet, Side),
    /// Remove what is staged, and every stored copy but those of the good files and of the earlier artifacts.
    Tidy { good: FileSet, earlier: FileSet },
    /// A command that is not configured succeeds.
    Run(Hook),
    /// Have this stored. `None` withdraws an answer that is not stored yet.
    Answer(Option<Answer>),
    /// The teardown is over, so the status may be removed.
    ConfirmDeletion,
    /// Nothing is to do until this time, or until NATS has news.
    Wait(Duration),
}

/// Which of a path's two staged files is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::agent) enum Side {
    New,
    Old,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::agent) enum Hook {
    Apply,
    Check,
    /// By its place in the configuration.
    Once(usize),
    Teardown,
}
