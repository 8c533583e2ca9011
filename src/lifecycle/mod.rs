//! The planner: what to do next for one Record.
//!
//! [`plan`] takes what the Record asks for (a [`PlanInput`]), what its status remembers (a [`PersistedState`]) and what the bucket
//! holds (what is [`Observed`]), and returns the row to remember and one [`Step`]. The controller carries the step
//! out, looks again and asks again, until the step is to rest.
//!
//! No step's result is ever reported back. Each write carries a [`WriterHeaders`], and the planner learns that it landed by
//! seeing the mark. So a lost acknowledgement, a crash and a success all take the same path.

mod confirmation;
mod digest;
mod input;
#[cfg(test)]
mod model;
mod observed;
mod ownership;
mod plan;
mod removal;
mod state;
mod step;
mod writer;

pub(crate) use confirmation::Confirmation;
pub(crate) use digest::Digest;
pub(crate) use input::{Desired, Goal, KeyTemplate, PlanInput, Policy, Rewrite, StatusWriter};
pub(crate) use observed::{
    Answer, Body, BucketId, Deletable, KeyPair, Observed, OtherClaim, SpecEntry, StatusEntry, WriterState,
};
pub(crate) use plan::plan;
pub(crate) use state::{Instance, KeyLocation, LastWrite, PersistedState, Progress, ReplaceOnDigests};
pub(crate) use step::{Cause, Half, Notice, Plan, Step};
pub(crate) use writer::{Author, InstanceId, RecordId, WriterHeaders};
