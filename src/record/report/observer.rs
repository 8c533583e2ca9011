//! The status of a Record with `observeOnly`, which shows a key pair and claims nothing.

use internment::ArcIntern;

use super::draft::{Draft, Mirror, Outcome, Report, SpecProgress, readiness};
use crate::api::{InfoReason, Problem, Reason};
use crate::contract::{Form, RecordKey, Revision};
use crate::json::JsonText;
use crate::lifecycle::{Body, Confirmation, KeyPair, LastWrite};
use crate::record::claim::CompactClaim;
use crate::record::status::CompactStatus;
use crate::record::stored::{StateFields, stored_revision};

impl Report<'_> {
    /// `key` is an error if the Record names none that it may read, and its pair is one if the bucket is out of reach.
    pub(crate) fn of_observer(
        self,
        key: Result<(&RecordKey, Result<&KeyPair, Problem>), Problem>,
        spec_value: Option<JsonText>,
    ) -> CompactStatus {
        // Keys that it held before it became an observer stay, as under `Retain`.
        let held = self.previous.current.instance_id.is_some() || !self.previous.old.is_empty();
        let retained_through = if held { self.prepared.object.generation } else { self.previous.retained_through };
        let unread =
            CompactClaim { key: key.as_ref().ok().map(|(key, _)| key.base().into()), ..CompactClaim::default() };
        let (current, mirror, synced, ready) = match key.and_then(|(key, pair)| read(key, pair?)) {
            Ok((claim, mirror, ready)) => (claim, mirror, Ok((InfoReason::Observed, "the key exists")), ready),
            Err(problem) => (unread, Mirror::default(), Err(problem.clone()), Err(problem)),
        };
        let state = StateFields { current, retained_through, ..StateFields::default() };
        let progress = SpecProgress::default();
        self.finish(Draft { state, progress, mirror, spec_value, synced, cleanup_blocked: None, ready })
    }
}

fn read(key: &RecordKey, pair: &KeyPair) -> Result<(CompactClaim, Mirror, Outcome), Problem> {
    let (revision, digest) = match pair.spec.as_ref().map(|entry| (entry.revision, entry.body)) {
        Some((revision, Body::Json(digest))) => (revision, digest),
        Some((_, Body::Unreadable)) => {
            return Err(Problem::new(Reason::InvalidValue, format!("{} is not JSON: correct its writer", key.spec())));
        }
        Some((_, Body::Tombstone)) | None => {
            return Err(Problem::new(Reason::KeyNotFound, format!("{} does not exist", key.spec())));
        }
    };
    let claim = CompactClaim {
        key: Some(key.base().into()),
        atomic: key.form() == Form::Atomic,
        bucket: Some(ArcIntern::from_ref(&*pair.bucket.0)),
        spec_revision: stored_revision(revision),
        spec_digest: Some(digest),
        ..CompactClaim::default()
    };
    let spec = LastWrite { bucket: pair.bucket.clone(), since: Revision::NONE, revision, digest };
    let confirmation = Confirmation::at(pair, &spec);
    let mirror = match confirmation {
        Confirmation::Current(answer) | Confirmation::Stale(answer) => Mirror::of(answer, answer.observed < revision),
        _ => Mirror::default(),
    };
    let ready = readiness(&confirmation, &claim, false);
    Ok((claim, mirror, ready))
}
