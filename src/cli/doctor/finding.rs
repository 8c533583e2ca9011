//! The result of one check.

use std::fmt::{self, Display};

use serde::Serialize;

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
pub(super) enum Verdict {
    Ok,
    Warning,
    Failed,
    /// The check could not be made from here.
    Unknown,
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    #[serde(rename = "result")]
    pub(super) verdict: Verdict,
    pub(super) check: &'static str,
    pub(super) subject: String,
    pub(super) found: String,
    /// Every verdict but `Ok` has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) remedy: Option<String>,
}

/// What is checked, and of what.
pub(super) struct Check {
    name: &'static str,
    subject: String,
}

impl Check {
    pub(super) fn new(name: &'static str, subject: impl Display) -> Self {
        Self { name, subject: subject.to_string() }
    }

    pub(super) fn ok(&self, found: impl Display) -> Finding {
        self.finding(Verdict::Ok, &found, None)
    }

    pub(super) fn warning(&self, found: impl Display, remedy: impl Display) -> Finding {
        self.finding(Verdict::Warning, &found, Some(&remedy))
    }

    pub(super) fn failed(&self, found: impl Display, remedy: impl Display) -> Finding {
        self.finding(Verdict::Failed, &found, Some(&remedy))
    }

    pub(super) fn unknown(&self, why: impl Display, remedy: impl Display) -> Finding {
        self.finding(Verdict::Unknown, &why, Some(&remedy))
    }

    /// For a request that the API server refused or did not answer.
    pub(super) fn unread(&self, why: impl Display) -> Finding {
        self.unknown(why, "run this as someone who may read that, such as the cluster's administrator")
    }

    fn finding(&self, verdict: Verdict, found: &dyn Display, remedy: Option<&dyn Display>) -> Finding {
        let (found, remedy) = (found.to_string(), remedy.map(ToString::to_string));
        Finding { verdict, check: self.name, subject: self.subject.clone(), found, remedy }
    }
}
