//! What a Record means: its object, its kind, its value, its stored state and the status that it shows.
//!
//! Nothing here does I/O. The operator and the command line both build on it, and so cannot disagree.

mod answer;
pub(crate) mod crd;
mod definition;
pub(crate) mod headers;
pub(crate) mod kind;
mod object;
mod policy;
pub(crate) mod report;
pub(crate) mod stored;
mod summary;
pub(crate) mod value;

pub(crate) use answer::{MAX_STATUS_BYTES, read_answer};
pub(crate) use definition::Definition;
pub(crate) use object::{Lane, RecordObject};
pub(crate) use policy::{is_guest, policy};
pub(crate) use summary::Summary;
