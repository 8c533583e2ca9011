//! Classifies failed AWS calls. Only a few errors prove that a resource is absent, and none that it is as declared.

use std::error::Error;

use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};

use crate::api::printable;
use crate::api::v1alpha1::NotObservedReason;
use crate::drift::entity::{LiveState, Unobserved};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Absent,
    Unknown(Unobserved),
}

impl Failure {
    pub(super) fn of<E: ProvideErrorMetadata + Error + 'static>(operation: &str, error: &SdkError<E>) -> Self {
        if let Some(code) = error.code() {
            return Self::classify(operation, code, error.message().unwrap_or_default());
        }
        // The SDK's own way to print the causes also prints the response, which may hold a template.
        let causes = std::iter::successors(Some(error as &dyn Error), |cause| (*cause).source());
        Self::classify(operation, "", &causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    fn classify(operation: &str, code: &str, message: &str) -> Self {
        const DENIALS: [&str; 9] = [
            "credential",
            "token",
            "expired",
            "accessdenied",
            "notauthorized",
            "not authorized",
            "unauthorized",
            "authfailure",
            "signature",
        ];
        // Request ids and the like would make every run's status differ from the last.
        let cut = |text: &'_ str, marker| text.find(marker).unwrap_or(text.len());
        let message = &message[..cut(message, " (Service:").min(cut(message, " Encoded authorization"))];
        let said = [code, message].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        let mentions = |words: &[&str]| words.iter().any(|word| said.to_lowercase().contains(word));
        let reason = match (operation, code) {
            ("GetResource" | "GetPolicy", "ResourceNotFoundException")
            | ("GetQueueAttributes", "QueueDoesNotExist" | "AWS.SimpleQueueService.NonExistentQueue")
            | ("GetTopicAttributes", "NotFound")
            | ("ListResourceRecordSets", "NoSuchHostedZone") => return Self::Absent,
            ("DescribeStacks", "ValidationError") if message.contains("does not exist") => return Self::Absent,
            (_, "UnsupportedActionException" | "TypeNotFoundException") => NotObservedReason::UnsupportedKind,
            _ if mentions(&["throttl", "requestlimitexceeded", "rate exceeded"]) => NotObservedReason::Throttled,
            _ if mentions(&DENIALS) => NotObservedReason::NoCredentials,
            _ => NotObservedReason::ReadFailed,
        };
        Self::Unknown(Unobserved::new(reason, printable(&format!("{operation}: {said}"))))
    }

    pub(crate) fn unreadable(message: impl Into<String>) -> Self {
        Self::Unknown(Unobserved::new(NotObservedReason::ReadFailed, message))
    }

    /// Whether the request itself was turned down, as for an identifier of the wrong form or a listing with no parent.
    pub(crate) fn is_refusal(&self) -> bool {
        let names =
            |why: &Unobserved| ["InvalidRequest", "ValidationException"].iter().any(|it| why.message.contains(it));
        matches!(self, Self::Unknown(why) if why.reason == NotObservedReason::ReadFailed && names(why))
    }

    /// The reason to report, for a call whose failure never proves that a resource is absent.
    pub(crate) fn unobserved(self) -> Unobserved {
        match self {
            Self::Unknown(unobserved) => unobserved,
            Self::Absent => Unobserved::new(NotObservedReason::ReadFailed, "it went away while it was being read"),
        }
    }

    pub(super) fn outcome(&self) -> &'static str {
        let Self::Unknown(unobserved) = self else { return "absent" };
        match unobserved.reason {
            NotObservedReason::UnsupportedKind => "unsupported",
            NotObservedReason::NoCredentials => "denied",
            NotObservedReason::Throttled => "throttled",
            NotObservedReason::ReadFailed | NotObservedReason::Filtered => "failed",
        }
    }
}

impl From<Failure> for LiveState {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Absent => Self::Absent,
            Failure::Unknown(unobserved) => Self::NotObserved(unobserved),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_answer_that_says_so_proves_absence() {
        for (operation, code, message, outcome) in [
            ("GetResource", "ResourceNotFoundException", "", "absent"),
            ("DescribeStacks", "ValidationError", "Stack with id shop does not exist", "absent"),
            ("DescribeStacks", "ValidationError", "1 validation error detected", "failed"),
            ("ListResources", "ResourceNotFoundException", "", "failed"),
            ("GetResource", "GeneralServiceException", "The bucket does not exist", "failed"),
            ("GetResource", "GeneralServiceException", "User is not authorized to perform s3:GetBucketAcl", "denied"),
            ("GetResource", "TypeNotFoundException", "", "unsupported"),
            ("DescribeSecurityGroups", "RequestLimitExceeded", "", "throttled"),
            ("DescribeStacks", "ExpiredToken", "", "denied"),
        ] {
            assert_eq!(Failure::classify(operation, code, message).outcome(), outcome, "{code}: {message}");
        }
    }

    #[test]
    fn the_same_failure_reads_the_same_each_time() {
        let failure = |id| Failure::classify("GetResource", "Denied", &format!("No (Service: S3, Request ID: {id})"));
        assert_eq!(failure(1), failure(2));
    }
}
