//! What a Fleet means: its revisions, and the gate that takes a new one to the members in steps.
//!
//! Nothing here does I/O or reads a clock. [`decide`] takes the recorded [`Progress`], the members as the bucket and
//! presence show them, and the time. It returns either the next progress, or the members whose turn it is. The
//! controller records progress before it hands out any turn, and each write names its turn in a header. So a new
//! leader finds every step, and every member of it, where the last one left them.

mod content;
mod gate;
mod member;
#[cfg(test)]
mod model;
mod policy;
mod progress;
mod report;
mod requests;
pub(crate) mod revision;
mod schedule;
mod share;
mod steps;
mod survey;
mod timers;
mod turns;
mod window;

pub(crate) use content::Content;
pub(crate) use gate::{Decision, Input, decide};
pub(crate) use member::{Contact, Health, Key, Member, Values};
pub(crate) use policy::Policy;
pub(crate) use progress::{Progress, RevisionId, Stage};
pub(crate) use report::Report;
pub(crate) use requests::{Requests, Verb};
pub(crate) use share::Share;
pub(crate) use steps::{Candidate, assign_steps, rollout_order};
pub(crate) use timers::{Time, Timers};
pub(crate) use turns::Permit;
