//! A Record with `observeOnly`, which shows a key pair and claims nothing.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::deliver::{Pass, grace_left};
use super::execute;
use super::intent::{self, Prepared};
use crate::api::v1alpha1::{Claim, RecordStatus};
use crate::api::{InfoReason, Problem, Reason, SYNCED};
use crate::contract::{Form, Revision, parse_json};
use crate::json::{MAX_DEPTH, depth, store_as_kubernetes_will};
use crate::lifecycle::{Body, Confirmation, Digest, KeyLocation, KeyPair, LastWrite, PersistedState};
use crate::record::MAX_STATUS_BYTES;
use crate::record::report::{Readiness, readiness_of, show_answer};
use crate::record::stored::{stored_revision, write_state};
use crate::runtime::{Next, nats_problem};

pub(super) async fn run(pass: &mut Pass, prepared: &Prepared) -> Result<Next, Problem> {
    let (location, seen, previous) = loop {
        match look(pass, prepared) {
            Look::Later(next) => return Ok(next),
            Look::Afresh(location) => execute::verify(pass, &prepared.object, location).await?,
            Look::AfterReadingStatus(location) => execute::read_status(pass, &location).await?,
            Look::At { location, seen, previous } => break (location, *seen, previous),
        }
    };

    // Keys that it held before the switch stay, as under `Retain`.
    let held = previous.current.instance_id.is_some() || !previous.old.is_empty();
    let retained_through = if held { prepared.object.generation } else { previous.retained_through };
    let mut status = write_state(&PersistedState { retained_through, ..PersistedState::default() });
    status.current.key = location.as_ref().ok().map(|location| location.key.to_string());
    let ready = location.clone().and_then(|location| show(&location, &seen?, &mut status));
    if let Ok(location) = &location {
        status.spec_value = spec_value(pass, location, &status, &previous).await?;
    }

    let mut world = pass.operator.world.lock();
    let Some(slot) = world.slot(&pass.id).filter(|slot| Arc::ptr_eq(&slot.object, &prepared.object)) else {
        return Ok(Next::OnChange);
    };
    let absent = ready.as_ref().err().filter(|_| status.current.spec_revision.is_none());
    let next = slot.stored.observation.next(&prepared.object.metadata(), Timestamp::now());
    let next = next.outcome(SYNCED, absent.map_or(Ok((InfoReason::Observed, "the key exists")), Err));
    status.observation = next.suspended(prepared.object.spec.suspend).ready(ready.as_ref().copied());
    status.downstream = world.downstream(slot);
    world.set_latest(&pass.id, Arc::new(status), location.iter());
    pass.rest(&mut world);
    Ok(Next::OnChange)
}

enum Look {
    Later(Next),
    Afresh(KeyLocation),
    AfterReadingStatus(KeyLocation),
    At { location: Result<KeyLocation, Problem>, seen: Box<Result<KeyPair, Problem>>, previous: Arc<RecordStatus> },
}

fn look(pass: &Pass, prepared: &Prepared) -> Look {
    let mut world = pass.operator.world.lock();
    let location = intent::usable_space(&pass.operator, &world, prepared).and_then(|_| location(prepared));
    let observed = pass.look(&world, prepared, location.iter().cloned().collect());
    let Some((slot, observed)) = world.slot(&pass.id).zip(observed) else { return Look::Later(Next::OnChange) };
    let seen = location.clone().and_then(|location| observed.at(&location).cloned());
    if let Some(left) = location.as_ref().ok().and_then(|location| grace_left(&world, slot, location)) {
        return Look::Later(Next::After(left));
    }
    let (previous, checks) = (slot.latest.clone(), pass.is_check_requested(slot) && seen.is_ok());
    // Subscribed before anything is read, so that no change during that is missed.
    world.subscribe(&pass.id, location.iter());
    match location {
        Ok(location) if checks => Look::Afresh(location),
        Ok(location) if world.lacks_status_text(&location) => Look::AfterReadingStatus(location),
        location => Look::At { location, seen: Box::new(seen), previous },
    }
}

fn location(prepared: &Prepared) -> Result<KeyLocation, Problem> {
    let (object, kind) = (&prepared.object, prepared.definition.as_ref().map_err(Clone::clone)?);
    Ok(KeyLocation {
        space: object.space(),
        mode: object.spec.provider_mode,
        key: kind.exact_key(&object.qualifiers())?,
    })
}

fn show(location: &KeyLocation, pair: &KeyPair, status: &mut RecordStatus) -> Readiness {
    let (revision, digest) = match pair.spec.as_ref().map(|entry| (entry.revision, entry.body)) {
        Some((revision, Body::Json(digest))) => (revision, digest),
        Some((_, Body::Unreadable)) => {
            return Err(Problem::new(
                Reason::InvalidValue,
                format!("{} is not JSON: correct its writer", location.key.spec()),
            ));
        }
        Some((_, Body::Tombstone)) | None => {
            return Err(Problem::new(Reason::KeyNotFound, format!("{} does not exist", location.key.spec())));
        }
    };
    status.current = Claim {
        atomic: location.key.form() == Form::Atomic,
        bucket: Some(pair.bucket.0.to_string()),
        spec_revision: stored_revision(revision),
        spec_digest: Some(digest.to_string()),
        ..status.current.clone()
    };
    let confirmation =
        Confirmation::at(pair, &LastWrite { bucket: pair.bucket.clone(), since: Revision::NONE, revision, digest });
    if let Confirmation::Current(answer) | Confirmation::Stale(answer) = confirmation {
        show_answer(answer, answer.observed < revision, status);
    }
    readiness_of(&confirmation, status, false)
}

/// The world keeps only the digest of a spec, so the value is read when that changes. One that is too large or too
/// deep for a status is left out.
async fn spec_value(
    pass: &Pass,
    location: &KeyLocation,
    status: &RecordStatus,
    previous: &RecordStatus,
) -> Result<Option<Value>, Problem> {
    let Some(digest) = &status.current.spec_digest else { return Ok(None) };
    if previous.current.instance_id.is_none() && previous.current.spec_digest.as_ref() == Some(digest) {
        return Ok(previous.spec_value.clone());
    }
    let entry = execute::handle(&pass.operator, location)?.bucket.read_entry(&location.key.spec()).await;
    let bytes = entry.map_err(|error| nats_problem(&error))?.and_then(|entry| entry.value).unwrap_or_default();
    let mut value = parse_json(&bytes)
        .ok()
        .filter(|value| Digest::of(value).to_string() == *digest)
        .ok_or_else(|| Problem::new(Reason::Progressing, format!("{} changed while it was read", location.key)))?;
    store_as_kubernetes_will(&mut value);
    Ok((bytes.len() <= MAX_STATUS_BYTES && depth(&value) <= MAX_DEPTH).then_some(value))
}
