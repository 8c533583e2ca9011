//! Which revision of its Fleet a member holds, and which it is to hold.

use internment::ArcIntern;

use crate::contract::Revision;
use crate::lifecycle::HeldRevision;

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct Membership {
    pub(crate) held: Option<NumberedRevision>,
    /// `None` if its key is to be left alone.
    pub(crate) assigned: Option<NumberedRevision>,
    /// At its turn, the spec revision to write over.
    pub(crate) turn_over: Option<Revision>,
    /// A rollback waits for no dependency.
    pub(crate) is_rollback: bool,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct NumberedRevision {
    pub(crate) revision: ArcIntern<HeldRevision>,
    /// `None` if the Fleet has no record of it.
    pub(crate) number: Option<i64>,
}
