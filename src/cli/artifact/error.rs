//! What to do about a failure of the object store.

use anyhow::anyhow;

use crate::cli::nats;
use crate::store::{self, ErrorKind};

pub(super) fn explain(error: &store::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::PermissionDenied => {
            anyhow!("{error}: `splitkey grants spec-writer --artifacts` prints what it needs")
        }
        _ => nats::explain(error),
    }
}
