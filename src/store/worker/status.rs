//! What a worker knows about a record's status key. No I/O happens here.

use serde_json::Value;

use crate::contract::{Revision, observed_spec_revision, parse_json};

#[derive(Clone, Debug, Default)]
pub(super) struct KnownStatus {
    pub(super) revision: Revision,
    pub(super) content: Content,
    pub(super) freshness: Freshness,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Content {
    /// Never written, or deleted.
    #[default]
    Absent,
    /// The value, or null if it is not JSON or could not be read.
    Live(Value),
    /// Only the revision is known.
    Unread,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Freshness {
    #[default]
    Current,
    /// Someone else may have written since. The revision can pin a write, but the content cannot excuse one.
    Unchecked,
    /// Unchecked, and learnt under an earlier watch, so perhaps from a bucket that has been replaced.
    FromEarlierWatch,
    /// The key is at another revision, which is not known.
    Outdated,
}

impl KnownStatus {
    pub(super) fn current(revision: Revision, content: Content) -> Self {
        Self { revision, content, freshness: Freshness::Current }
    }

    /// Whether `revision` shows that the bucket was replaced under the present watch. Within a bucket they only rise.
    pub(super) fn is_contradicted_by(&self, revision: Revision) -> bool {
        revision < self.revision && self.freshness != Freshness::FromEarlierWatch
    }

    /// Takes the key's present revision. The content stays known if the revision has not moved.
    pub(super) fn move_to(&mut self, revision: Revision) {
        if revision != self.revision {
            self.content = if revision == Revision::NONE { Content::Absent } else { Content::Unread };
        }
        (self.revision, self.freshness) = (revision, Freshness::Current);
    }

    pub(super) fn mark_unchecked(&mut self) {
        if self.freshness == Freshness::Current {
            self.freshness = Freshness::Unchecked;
        }
    }

    /// The stored value, if it is an answer to the spec at this revision.
    pub(super) fn answer_to(&self, spec: Revision) -> Option<&Value> {
        match &self.content {
            Content::Live(value) if self.revision > spec && observed_spec_revision(value) == Ok(spec) => Some(value),
            _ => None,
        }
    }
}

impl Content {
    pub(super) fn parse(value: Option<&[u8]>) -> Self {
        value.map_or(Self::Absent, |bytes| Self::Live(parse_json(bytes).unwrap_or_default()))
    }
}
