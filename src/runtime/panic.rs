//! Keeps a panic to the object whose work caused it.
//!
//! A formatted panic message can quote data, a Secret's too: `unwrap` prints the error, and slicing a string prints the
//! string. So only a message that is a literal in the source is ever shown.

use std::any::Any;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::task::JoinError;
use tracing::error;

use crate::api::{Problem, Reason};

/// Runs `work`, and turns a panic into an `InternalError`.
pub(crate) async fn contain_panic<T>(work: impl Future<Output = T>) -> Result<T, Problem> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|payload| internal_error(&*payload))
}

/// The same, for work that is not asynchronous.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, Problem> {
    std::panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| internal_error(&*payload))
}

fn internal_error(payload: &(dyn Any + Send)) -> Problem {
    let remedy = "this is a bug, so please report it with the log line that says where it panicked";
    Problem::new(Reason::InternalError, format!("splitkey panicked ({}): {remedy}", safe_message(payload)))
}

/// Continues a child task's panic in the calling task. A task that was aborted is no error.
pub(crate) fn propagate_panic(joined: Result<(), JoinError>) {
    if let Some(payload) = joined.err().and_then(|error| error.try_into_panic().ok()) {
        std::panic::resume_unwind(payload);
    }
}

/// Logs each panic with its place in the source, in place of the default hook, which prints any message.
pub(super) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let location = panic.location().map(ToString::to_string).unwrap_or_default();
        let backtrace = Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
        let backtrace = backtrace.map(tracing::field::display);
        error!(backtrace, "panicked at {location}: {}", safe_message(panic.payload()));
    }));
}

fn safe_message(payload: &(dyn Any + Send)) -> &'static str {
    payload.downcast_ref::<&'static str>().copied().unwrap_or("its message is withheld, as it may quote a secret")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_literal_message_is_shown() {
        let literal = contain_panic(async { panic!("out of range") }).await.unwrap_err();
        assert!(literal.reason == Reason::InternalError && literal.is_stalled());
        assert!(literal.message.contains("out of range"), "{literal}");

        let password = "hunter2".to_owned();
        let formatted = contain_panic(async { panic!("cannot parse {password}") }).await.unwrap_err();
        assert!(!formatted.message.contains("hunter2"), "{formatted}");
    }

    #[tokio::test]
    async fn a_child_task_passes_on_its_panic_and_not_its_abort() {
        let panicked = tokio::spawn(async { panic!("in the child") });
        let problem = contain_panic(async { propagate_panic(panicked.await) }).await.unwrap_err();
        assert!(problem.message.contains("in the child"));

        let aborted = tokio::spawn(std::future::pending());
        aborted.abort();
        assert_eq!(contain_panic(async { propagate_panic(aborted.await) }).await, Ok(()));
    }
}
