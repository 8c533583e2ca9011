//! What the link tells the driver.

use crate::agent::answer::Answer;
use crate::agent::state::SpecId;
use crate::store::Spec;

/// Only the latest of each matters.
#[derive(Clone, Debug, Default)]
pub(in crate::agent) struct News {
    pub(in crate::agent) record: Record,
    pub(in crate::agent) stored: Option<Answer>,
    pub(in crate::agent) fetched: Option<Fetched>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::agent) enum Record {
    #[default]
    Unknown,
    Live(Spec),
    /// The link leaves the status alone until the driver has set this back to `Unknown`.
    Deleted,
}

pub(in crate::agent) fn id_of(spec: &Spec) -> SpecId {
    SpecId::new(spec.revision(), spec.bytes())
}

/// The outcome of fetching a spec's artifacts. A failure may be followed by a success.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::agent) struct Fetched {
    pub(in crate::agent) spec: SpecId,
    pub(in crate::agent) result: Result<(), String>,
}
