//! Works out the status that a Record shows.
//!
//! A Record that writes its key and one that only observes it each make a draft. `Report::finish` turns either
//! into the status, and is the one place that names every field.

mod draft;
mod observer;
mod writer;

pub(crate) use draft::Report;
pub(crate) use writer::PlanResult;
