//! What the last release offered still exists, and what it stored still opens.
//!
//! `hack/capture_release.py` made the files of `tests/data/release-0.1.0` by running that release. They are never
//! edited: when a test here fails, the change that made it fail would break a user's upgrade.

mod files;
mod interfaces;
mod restore;
mod rust_api;
mod stored;
mod upgrade;
