//! What the cluster holds before the files are applied.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::records::ListedRecord;
use crate::lifecycle::RecordId;

/// The Records of some namespaces, as the cluster has them now.
#[derive(Default)]
pub(super) struct Live {
    pub(super) namespaces: BTreeSet<String>,
    pub(super) members: BTreeMap<RecordId, ListedRecord>,
}
