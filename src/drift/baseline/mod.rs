//! What the observer remembers between runs, so that it needs no table to notice that an undeclared value changed.
//!
//! Values are kept only as keyed hashes.

mod acceptance;
mod format;
mod pins;
mod review;

pub(crate) use self::format::BaselineError;
pub(crate) use self::pins::{Baseline, Digest, HashKey, Note, PinContext};
pub(crate) use self::review::{Assessment, Review, ReviewedDifference};
