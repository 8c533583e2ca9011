//! The least NATS permissions for each role, so that the broker itself keeps the two writers of a record apart.
//!
//! They stop mistakes, not hostile users: NATS does not check a request's reply subject against the sender's right to
//! publish. Parties that distrust each other need separate accounts.
//!
//! ```
//! use splitkey::contract::grants::{Grant, Role};
//! use splitkey::contract::{BucketName, Kind};
//!
//! let kind = Kind::split("com.example.door", &["floor"])?;
//! let key = kind.key(&["3"])?;
//! let grant = Grant::new(Role::Worker, BucketName::for_space("hq"), [kind]).for_key(key).with_inbox_prefix("_INBOX_3");
//!
//! let permissions = grant.permissions()?;
//! assert_eq!(permissions.publish(), [
//!     "$JS.API.CONSUMER.CREATE.KV_cotal_records_hq.*.$KV.cotal_records_hq.com_example_door.3.*",
//!     "$KV.cotal_records_hq.com_example_door.3.status",
//!     "splitkey.alive.cotal_records_hq.com_example_door.3",
//! ]);
//! assert_eq!(permissions.subscribe(), ["_INBOX_3.>"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod render;

use std::collections::BTreeSet;
use std::fmt;

use super::{BucketName, Form, Grammar, KeyPrefix, Kind, Mediation, Part, RecordKey, in_domain, presence, subjects};

/// The prefix of every client that has not set its own.
const SHARED_INBOX_PREFIX: &str = "_INBOX";

/// What a NATS user does with a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Writes and deletes specs, and follows the whole bucket. This is the operator.
    SpecWriter,
    /// Writes and deletes statuses on behalf of others, pinned by leader reads.
    StatusWriter,
    /// Follows specs and answers them.
    Worker,
    /// Follows records, and writes nothing.
    Reader,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::SpecWriter => "spec-writer",
            Self::StatusWriter => "status-writer",
            Self::Worker => "worker",
            Self::Reader => "reader",
        })
    }
}

/// Why there are no such permissions.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GrantError {
    /// No kind was named.
    #[error("name at least one kind")]
    NoKind,
    /// The kind is for a space's own authority.
    #[error("{0} is an authority kind, which no outside user may read or write")]
    Authority(String),
    /// The role writes statuses, and the kind has none.
    #[error("{0} is atomic, so it has no status to write")]
    NoStatus(String),
    /// The key is of none of the kinds.
    #[error("{0} is not a key of the kinds that were named")]
    ForeignKey(RecordKey),
    /// The prefix is of none of the kinds.
    #[error("{0} is not a key prefix of the kinds that were named")]
    ForeignPrefix(KeyPrefix),
    /// The role has no use for an option.
    #[error("a {0} does not {1}")]
    Unneeded(Role, &'static str),
    /// A domain or an inbox prefix would not stay literal in a subject.
    #[error("{value:?} is not {what}: use {}", Grammar::Id.description())]
    NotLiteral {
        /// What it was given as.
        what: &'static str,
        /// What was given.
        value: String,
    },
}

/// A role, with what it applies to.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is an independent option")]
pub struct Grant {
    role: Role,
    bucket: BucketName,
    kinds: Vec<Kind>,
    scope: Scope,
    js_domain: Option<String>,
    inbox_prefix: String,
    polls: bool,
    manages_bucket: bool,
    uses_artifacts: bool,
    serves_enrollment: bool,
}

/// Which records of its kinds a grant covers.
#[derive(Clone, Debug)]
enum Scope {
    Kinds,
    Prefix(KeyPrefix),
    Key(RecordKey),
}

/// The subjects that a user is allowed. All others are denied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permissions {
    publish: Vec<String>,
    subscribe: Vec<String>,
    notes: Vec<String>,
}

impl Grant {
    /// A role over every record of some kinds.
    pub fn new(role: Role, bucket: BucketName, kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self {
            role,
            bucket,
            kinds: kinds.into_iter().collect(),
            scope: Scope::Kinds,
            js_domain: None,
            inbox_prefix: SHARED_INBOX_PREFIX.to_owned(),
            polls: false,
            manages_bucket: false,
            uses_artifacts: false,
            serves_enrollment: false,
        }
    }

    /// Narrows the role to one record.
    #[must_use]
    pub fn for_key(self, key: RecordKey) -> Self {
        Self { scope: Scope::Key(key), ..self }
    }

    /// Narrows the role to the records under a prefix, as for a shop's gateway or the link of its leaf node.
    #[must_use]
    pub fn for_prefix(self, prefix: KeyPrefix) -> Self {
        Self { scope: Scope::Prefix(prefix), ..self }
    }

    /// For a client that names a JetStream domain.
    #[must_use]
    pub fn in_domain(self, domain: impl Into<String>) -> Self {
        Self { js_domain: Some(domain.into()), ..self }
    }

    /// For a client with an inbox prefix of its own, which keeps what is sent to it from other users.
    #[must_use]
    pub fn with_inbox_prefix(self, prefix: impl Into<String>) -> Self {
        Self { inbox_prefix: prefix.into(), ..self }
    }

    /// For a spec writer or reader that follows the bucket by leader reads, and creates no consumer.
    #[must_use]
    pub fn polling(self) -> Self {
        Self { polls: true, ..self }
    }

    /// For a spec writer that also creates, reconfigures and deletes the bucket.
    #[must_use]
    pub fn managing_bucket(self) -> Self {
        Self { manages_bucket: true, ..self }
    }

    /// For a user that also fetches the bucket's artifacts. A spec writer may push and prune them too.
    #[must_use]
    pub fn with_artifacts(self) -> Self {
        Self { uses_artifacts: true, ..self }
    }

    /// For a spec writer that also answers devices' requests to enrol.
    #[must_use]
    pub fn serving_enrollment(self) -> Self {
        Self { serves_enrollment: true, ..self }
    }

    /// The least that the role needs.
    ///
    /// # Errors
    /// If the role, kinds, key and options do not go together.
    pub fn permissions(&self) -> Result<Permissions, GrantError> {
        self.check_options()?;
        let kinds = self.kinds_in_scope()?;
        let mut calls = self.bucket_calls();
        calls.extend(self.artifact_calls());
        calls.extend(kinds.iter().filter_map(|kind| self.watch_of(kind)));
        calls.extend(kinds.iter().filter_map(|kind| self.write_to(kind)));

        // A leaf node checks the subject that the client sent, and a server inside the domain the one it maps to.
        let routed = calls.iter().map(|subject| in_domain(subject, self.js_domain.as_deref()));
        let mut publish: BTreeSet<_> = routed.chain(calls.iter().cloned()).chain(self.flow_control()).collect();
        publish.extend(kinds.iter().flat_map(|kind| self.pings_for(kind)));
        let mut subscribe = vec![format!("{}.>", self.inbox_prefix)];
        subscribe.extend((self.role == Role::SpecWriter).then(|| presence::filter(&self.bucket)));
        if self.uses_artifacts && self.role == Role::SpecWriter {
            publish.insert(format!("$O.{}.>", subjects::artifact_store(&self.bucket)));
        }
        if self.serves_enrollment {
            publish.insert(subjects::enrollment_reply(&self.bucket, "*"));
            subscribe.push(subjects::enrollment_request(&self.bucket, "*"));
        }
        Ok(Permissions { publish: publish.into_iter().collect(), subscribe, notes: self.notes(&kinds) })
    }

    fn check_options(&self) -> Result<(), GrantError> {
        if self.polls && !matches!(self.role, Role::SpecWriter | Role::Reader) {
            return Err(GrantError::Unneeded(self.role, "poll"));
        }
        if self.manages_bucket && self.role != Role::SpecWriter {
            return Err(GrantError::Unneeded(self.role, "manage the bucket"));
        }
        if self.serves_enrollment && self.role != Role::SpecWriter {
            return Err(GrantError::Unneeded(self.role, "serve enrolment"));
        }
        if let Some(domain) = self.js_domain.as_ref().filter(|domain| !Grammar::Id.accepts(domain)) {
            return Err(GrantError::NotLiteral { what: "a JetStream domain", value: domain.clone() });
        }
        if !self.inbox_prefix.split('.').all(|token| Grammar::Id.accepts(token)) {
            return Err(GrantError::NotLiteral { what: "an inbox prefix", value: self.inbox_prefix.clone() });
        }
        Ok(())
    }

    fn kinds_in_scope(&self) -> Result<Vec<&Kind>, GrantError> {
        let in_scope = |kind: &&Kind| match &self.scope {
            Scope::Kinds => true,
            Scope::Prefix(prefix) => KeyPrefix::parse(kind, prefix.as_str()).as_ref() == Some(prefix),
            Scope::Key(key) => kind.qualifiers_of(key).is_some(),
        };
        let kinds: Vec<_> = self.kinds.iter().filter(in_scope).collect();
        if kinds.is_empty() {
            return Err(match self.scope.clone() {
                Scope::Kinds => GrantError::NoKind,
                Scope::Prefix(prefix) => GrantError::ForeignPrefix(prefix),
                Scope::Key(key) => GrantError::ForeignKey(key),
            });
        }
        for kind in &kinds {
            if kind.is_authority() {
                return Err(GrantError::Authority(kind.name().to_owned()));
            }
            if kind.form() == Form::Atomic && matches!(self.role, Role::StatusWriter | Role::Worker) {
                return Err(GrantError::NoStatus(kind.name().to_owned()));
            }
        }
        Ok(kinds)
    }

    /// The records of `kind` that the grant covers.
    fn prefix_in(&self, kind: &Kind) -> KeyPrefix {
        match &self.scope {
            Scope::Kinds => KeyPrefix::of_kind(kind),
            Scope::Prefix(prefix) => prefix.clone(),
            Scope::Key(key) => KeyPrefix::of_key(key),
        }
    }

    fn reads_from_leader(&self) -> bool {
        self.polls || matches!(self.role, Role::SpecWriter | Role::StatusWriter)
    }

    fn bucket_calls(&self) -> Vec<String> {
        let reads = ["INFO", "MSG.GET"].into_iter().filter(|_| self.reads_from_leader());
        let changes = ["CREATE", "UPDATE", "DELETE"].into_iter().filter(|_| self.manages_bucket);
        reads.chain(changes).map(|verb| format!("$JS.API.STREAM.{verb}.{}", self.bucket.stream())).collect()
    }

    fn artifact_calls(&self) -> Vec<String> {
        let changes = ["STREAM.CREATE", "STREAM.INFO", "STREAM.PURGE"].into_iter();
        let calls = changes.filter(|_| self.role == Role::SpecWriter).chain(["DIRECT.GET", "STREAM.MSG.GET"]);
        let store = subjects::artifact_store(&self.bucket);
        calls.filter(|_| self.uses_artifacts).map(|call| format!("$JS.API.{call}.OBJ_{store}")).collect()
    }

    fn watches(&self) -> bool {
        !self.polls && self.role != Role::StatusWriter
    }

    fn watch_of(&self, kind: &Kind) -> Option<String> {
        let filter = if self.role == Role::SpecWriter { ">".to_owned() } else { self.prefix_in(kind).pattern() };
        let (stream, filter) = (self.bucket.stream(), self.bucket.subject(&filter));
        self.watches().then(|| format!("$JS.API.CONSUMER.CREATE.{stream}.*.{filter}"))
    }

    /// Both of the forms that servers use. They carry no domain prefix, and a watch of one record does without.
    fn flow_control(&self) -> Vec<String> {
        let stream = self.bucket.stream();
        if self.watches() && (!matches!(self.scope, Scope::Key(_)) || self.role == Role::SpecWriter) {
            vec![format!("$JS.FC.{stream}.*.*"), format!("$JS.FC.*.*.{stream}.*.*")]
        } else {
            Vec::new()
        }
    }

    fn write_to(&self, kind: &Kind) -> Option<String> {
        let part = match (self.role, kind.form(), kind.mediation()) {
            (Role::Reader, ..) | (Role::Worker, _, Mediation::Mediated) => return None,
            (Role::SpecWriter, Form::Split, _) => Part::Spec,
            (Role::SpecWriter, Form::Atomic, _) => Part::Atomic,
            (Role::StatusWriter | Role::Worker, ..) => Part::Status,
        };
        let base = self.prefix_in(kind).base_pattern();
        Some(self.bucket.subject(&format!("{base}{}", part.suffix())))
    }

    /// The subjects of a worker's pings: for all its records at once, and for any of them. They are not JetStream's, so
    /// they carry no domain prefix.
    fn pings_for(&self, kind: &Kind) -> Vec<String> {
        if self.role != Role::Worker {
            return Vec::new();
        }
        let prefix = self.prefix_in(kind);
        let for_all = presence::subject(&self.bucket, prefix.as_str());
        let for_some = (!prefix.is_whole_key()).then(|| format!("{for_all}.>"));
        [for_all].into_iter().chain(for_some).collect()
    }

    fn notes(&self, kinds: &[&Kind]) -> Vec<String> {
        let mut notes = Vec::new();
        if self.reads_from_leader() {
            notes.push(format!("This user can read every key of {}.", self.bucket));
        }
        if self.inbox_prefix == SHARED_INBOX_PREFIX {
            notes.push(format!(
                "It can read what is sent to any client with the inbox prefix {SHARED_INBOX_PREFIX}: give each its own."
            ));
        }
        let mediated = kinds.iter().filter(|kind| self.role == Role::Worker && kind.mediation() == Mediation::Mediated);
        notes.extend(mediated.map(|kind| format!("{} is mediated: only a status-writer may answer.", kind.name())));
        notes
    }
}

impl Permissions {
    /// Those of the login that new devices share. It can ask to be enrolled and hear the answer, and nothing else.
    pub fn bootstrap(bucket: &BucketName) -> Self {
        Self { publish: Vec::new(), subscribe: Vec::new(), notes: Vec::new() }.enrolling(bucket, "*")
    }

    /// Adds the subjects on which the device of this fingerprint asks and is answered.
    pub(crate) fn enrolling(mut self, bucket: &BucketName, fingerprint: &str) -> Self {
        self.publish.push(subjects::enrollment_request(bucket, fingerprint));
        self.subscribe.push(subjects::enrollment_reply(bucket, fingerprint));
        self
    }

    /// The subjects to which the user may publish. Never empty, which NATS would take to mean all.
    pub fn publish(&self) -> &[String] {
        &self.publish
    }

    /// The subjects to which the user may subscribe.
    pub fn subscribe(&self) -> &[String] {
        &self.subscribe
    }

    /// What whoever hands these out should know, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
