//! Exit codes.

use std::process::ExitCode;

/// For `drift check`, as `diff` has it: 0 is the same, 1 different, 2 trouble.
pub(super) const COULD_NOT_TELL: u8 = 2;

/// How a client command ends. As with diff and grep, 1 is an answer, and 2 is the lack of one.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Exit {
    Yes = 0,
    /// The record is absent, the files differ from what is live, the wait ran out, or a check failed.
    No = 1,
    Error = 2,
    /// Time will not mend it: workers have failed, or applying would stall.
    NeedsAPerson = 3,
}

/// For a command that either succeeds or fails with an error.
pub(super) fn done((): ()) -> ExitCode {
    ExitCode::SUCCESS
}
