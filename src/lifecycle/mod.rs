//! The planner: what to do next for one Record.
//!
//! [`plan`] takes what the Record asks for (a [`Wish`]), what its status remembers (a [`Row`]) and what the bucket
//! holds (what is [`Observed`]), and returns the row to remember and one [`Step`]. The controller carries the step
//! out, looks again and asks again, until the step is to rest.
//!
//! No step's result is ever reported back. Each write carries a [`Mark`], and the planner learns that it landed by
//! seeing the mark. So a lost acknowledgement, a crash and a success all take the same path.

mod confirm;
mod digest;
mod mark;
#[cfg(test)]
mod model;
mod observed;
mod ownership;
mod plan;
mod retire;
mod row;
mod step;
mod wish;

pub(crate) use confirm::Heard;
pub(crate) use digest::Digest;
pub(crate) use mark::{Author, InstanceId, Mark, RecordId};
pub(crate) use observed::{Answer, Body, BucketId, Deletable, Observed, Pair, Rival, SpecEntry, StatusEntry, Writer};
pub(crate) use plan::plan;
pub(crate) use row::{Generation, Place, Progress, Row, Shape, Tenure};
pub(crate) use step::{Cause, Half, Notice, Plan, Step};
pub(crate) use wish::{Answerer, Desired, Goal, KeyTemplate, Policy, Rewrite, Wish};
