//! The annotations by which a person tells a controller to do something once.

/// On any resource: a new value forces a reconcile, and is echoed in `status.lastHandledReconcileAt`.
pub const RECONCILE_AT: &str = "splitkey.dev/reconcile-at";

/// On a Record: the revision of a foreign write that may be overwritten.
pub const OVERWRITE_REVISION: &str = "splitkey.dev/overwrite-revision";

/// On a Record: consent to retire its live key for a switch to `providerMode: Local`. Set it to `true`.
pub const CONFIRM_REPLACE: &str = "splitkey.dev/confirm-replace";

/// On a Record, or on a Space for all of its Records: how long a blocked deletion waits, such as `10m`, before the
/// object is let go and its keys are left behind.
pub const RELEASE_AFTER: &str = "splitkey.dev/release-after";

/// On a Space: lets through the deletions that `maxDeletions` holds. Its value is `status.deletionsHeldSince`.
pub const ALLOW_DELETIONS: &str = "splitkey.dev/allow-deletions";

/// On a RecordKind: the generation whose schema is accepted although it breaks existing Records.
pub const FORCE_SCHEMA: &str = "splitkey.dev/force-schema";

/// On a Fleet: the rollout that is to write no more members. `splitkey rollout` sets this and the next four.
pub const PAUSE: &str = "splitkey.dev/pause";

/// On a Fleet: a rollout that has paused on failures, and how many of them to accept.
pub const RESUME: &str = "splitkey.dev/resume";

/// On a Fleet: a rollout, and the step of it to end, or `full` for all but the last.
pub const PROMOTE: &str = "splitkey.dev/promote";

/// On a Fleet: the rollout to roll back.
pub const ABORT: &str = "splitkey.dev/abort";

/// On a Fleet: the rollout whose revision to try again.
pub const RETRY: &str = "splitkey.dev/retry";

/// On a ReplicationGroup: a new value replaces the member's sealing key.
pub const ROTATE_KEYS_AT: &str = "splitkey.dev/rotate-keys-at";

/// On a ReplicationGroup: the epoch of the fork after which the member may follow the bucket again.
pub const ACCEPT_FORK: &str = "splitkey.dev/accept-fork";

/// On a DriftWatch: ids of findings to accept, or `status.resultId` for all, after any text that makes the value new.
/// A JSON object with `by`, `reason` and `until` may follow.
pub const ACCEPT: &str = "splitkey.dev/accept";

/// On a DriftWatch: ids of accepted findings to report again, after any text that makes the value new.
pub const UNACCEPT: &str = "splitkey.dev/unaccept";
