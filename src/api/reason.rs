//! Every reason that a condition or an Event can have. Users and alerts match on these words, so none is ever renamed.

use std::fmt;

use kube::runtime::events::EventType;

/// Defines an enum of reasons, in groups that each name one variant of `$class`. A reason is written as its variant's
/// name, unless `= "Word"` gives another.
macro_rules! reasons {
    (
        $(#[$doc:meta])* $name:ident, $classify:ident: $class:ident;
        $($group:ident { $($variant:ident $(= $word:literal)?,)+ })+
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        #[cfg_attr(not(feature = "aws"), allow(dead_code, reason = "some are the observer's"))]
        pub(crate) enum $name {
            $($($variant,)+)+
        }

        impl $name {
            #[cfg(test)]
            const ALL: &[Self] = &[$($(Self::$variant,)+)+];

            pub(crate) fn as_str(self) -> &'static str {
                match self {
                    $($(Self::$variant => [$($word,)? stringify!($variant)][0],)+)+
                }
            }

            pub(crate) fn $classify(self) -> $class {
                match self {
                    $($(Self::$variant)|+ => $class::$group,)+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}

/// Whether a problem shows as `Reconciling` or as `Stalled`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Severity {
    /// Time may mend it.
    Waiting,
    /// It needs a person.
    Stalled,
}

reasons! {
    /// Why an object is not ready. It is also the reason of the Event, and a metric label.
    Reason, severity: Severity;
    Waiting {
        AwaitingApproval,
        AwaitingMembers,
        AwaitingRollout,
        AwaitingWindow,
        AwaitingWorker,
        BucketNotFound,
        CatchingUp,
        Connecting,
        CrdNotReady,
        Deleting,
        DependantsRemain,
        DependencyNotReady,
        FleetNotFound,
        KeyNotFound,
        KubernetesError,
        LeaseLost,
        MemberHalted,
        MemberOutdated,
        // The first sign of a second replicator, which a restart also gives.
        MemberSecretOverwritten = "DuplicateMember",
        MembersDiffer,
        NatsUnavailable,
        NeverConfirmed,
        NoMaster,
        NoMemberAvailable,
        NotAdmitted,
        NotEnrolled,
        NotLeading,
        ObjectsDiffer,
        Paused,
        Progressing,
        ReadFailed,
        RecordsRemain,
        RollingBack,
        SecretNotFound,
        Soaking,
        SourceNotFound,
        SpaceNotFound,
        SpaceNotReady,
        SpaceSuspended,
        StackNotDeployed,
        Suspended,
        TemplateNotFound,
        Throttled,
        UnknownKind,
        WorkerNotReady,
    }
    Stalled {
        AccessDenied,
        AuthenticationFailed,
        BaselineTooLarge,
        BaselineUnusable,
        BreakingSchema,
        BucketInUse,
        BucketMismatch,
        BucketRefused,
        ChainTooLong,
        ConfirmationOverdue,
        Conflict,
        ConsentRequired,
        CrdConflict,
        CrdRefused,
        CrossShard,
        DeletionsHeld,
        DependencyCycle,
        DuplicateMember,
        EmptySelector,
        FellSilent,
        FleetMismatch,
        Forked,
        GrammarInUse,
        // Stalled for a ReplicationGroup, where it is only waited out for a Space.
        GroupBucketNotFound = "BucketNotFound",
        IdentityNotAllowed,
        InternalError,
        InvalidKind,
        InvalidQualifiers,
        InvalidSchema,
        InvalidSecret,
        InvalidSource,
        InvalidSpec,
        InvalidStatus,
        InvalidTemplate,
        InvalidValue,
        KeyClosed,
        KindDeleting,
        MessageTooLarge,
        NoHistory,
        NotAMember,
        NotAllowed,
        NotApproved,
        PermissionDenied,
        ResourceInUse,
        RollbackUnavailable,
        RolledBack,
        RolloutFailed,
        ServerTooOld,
        SigningRequired,
        SpaceDeleting,
        SpecAltered,
        StatusTooLarge,
        StoreFull,
        TooManyReplacements,
        TooManyResources,
        TypedResourcesDisabled,
        UnsuitableKind,
        ValueTooLarge,
        WorkerFailed,
    }
}

/// The status of a condition.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ConditionStatus {
    True,
    False,
    Unknown,
}

reasons! {
    /// The reason of a condition that reports a fact, and no problem with the object.
    InfoReason, status: ConditionStatus;
    True {
        Accepted,
        Approved,
        Complete,
        Confirmed,
        Connected,
        DriftFound,
        InSync,
        Observed,
        PingReceived,
        Published,
        Replicating,
        StackAbsent,
        Suspended,
        Written,
    }
    False {
        NoDrift,
        NotHardened,
        PingsMissed,
    }
    Unknown {
        NotObserved,
        // `Drifted` says nothing of the present while its DriftWatch is suspended.
        ObservationSuspended = "Suspended",
    }
}

impl InfoReason {
    /// The condition's status, with `None` for unknown.
    #[cfg(feature = "aws")]
    pub(crate) fn holds(self) -> Option<bool> {
        (self.status() != ConditionStatus::Unknown).then(|| self.status() == ConditionStatus::True)
    }
}

reasons! {
    /// The reason of an Event, other than the one that announces a stalled object's [`Reason`].
    EventReason, event_type: EventType;
    Normal {
        Accepted,
        Adopted,
        BaselineTaken,
        Unaccepted,
        BucketCreated,
        BucketDeleted,
        DriftCleared,
        HandedOver,
        NewMaster,
        Reclaimed,
        Recovered,
        Replaced,
        Retained,
        RolloutCompleted,
        RolloutStarted,
        StepPassed,
        StepStarted,
    }
    Warning {
        Barred,
        Conflict,
        DriftUnknown,
        Drifted,
        EnrollmentDenied,
        HeldAside,
        Ignored,
        InternalError,
        InvalidSpec,
        LeftBehind,
        Lost,
        MemberRemoved,
        NotHardened,
        NotOwned,
        Overwritten,
        PresenceDenied,
        RecordLeftBehind,
        Refused,
        Released,
        RollingBack,
        TooManyPending,
        Unreadable,
        WriteFailed,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_manual_lists_every_reason() {
        let pages = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap();
        let manual: String = pages.filter_map(|page| fs::read_to_string(page.unwrap().path()).ok()).collect();
        let words = (Reason::ALL.iter().map(|reason| reason.as_str()))
            .chain(InfoReason::ALL.iter().map(|reason| reason.as_str()))
            .chain(EventReason::ALL.iter().map(|reason| reason.as_str()));
        let missing: Vec<_> = words.filter(|word| !manual.contains(&format!("`{word}`"))).collect();
        assert!(missing.is_empty(), "docs/ does not explain {missing:?}");
    }
}
