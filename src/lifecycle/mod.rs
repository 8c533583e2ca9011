//! The planner: what to do next for one Record.
//!
//! [`plan`] takes what the Record asks for (a [`PlanInput`]), what its status holds (a [`PersistedState`]) and what
//! the bucket holds ([`Observed`]). It returns the next state and one [`Step`]. The controller takes the step and plans
//! again, until the step is [`Step::Idle`].
//!
//! The planner is never told how a step went. Each write carries [`WriterHeaders`], and the planner learns that it was
//! stored by seeing those headers. So a success, a lost acknowledgement and a crash all take the same path.

mod confirmation;
mod digest;
mod held_revision;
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
pub(crate) use held_revision::{HeldRevision, Turn};
pub(crate) use input::{Desired, Goal, KeyTemplate, PlanInput, Policy, Rewrite, StatusWriter};
pub(crate) use observed::{
    Answer, Body, Deletable, KeyPair, Observed, OtherClaim, SpecEntry, StatusEntry, WriterState,
};
pub(crate) use plan::plan;
pub(crate) use state::{BucketId, Instance, KeyLocation, LastWrite, PersistedState, Progress, ReplaceOnDigests};
pub(crate) use step::{Cause, Half, Notice, Plan, Step};
pub(crate) use writer::{Author, InstanceId, RecordId, WriterHeaders};
