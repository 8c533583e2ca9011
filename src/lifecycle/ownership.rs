//! Whose key it is, and what a Record may do with it.

use std::sync::Arc;

use super::{
    Author, Body, Cause, Desired, InstanceId, KeyPair, LastWrite, OtherClaim, Policy, RecordId, Rewrite, WriterState,
};
use crate::api::v1alpha1::ConflictPolicy;
use crate::api::{Problem, Reason, annotation};
use crate::contract::RecordKey;

/// What the last write to a key means for one Record.
#[derive(Debug, PartialEq)]
pub(super) enum Ownership {
    /// Never written, or deleted by this Record or before it held the key.
    Vacant,
    Mine,
    /// Another live Record's.
    Taken(RecordId),
    /// Written under this Record's name by another object: before a restore, or in a second cluster of this name.
    SameName {
        instance: InstanceId,
        after_my_write: bool,
    },
    /// Written before this Record came, by a Record that is gone or by no Record.
    Unowned,
    OtherCluster(Arc<str>),
    /// Written by anyone else, after this Record held it.
    Foreign {
        by_a_cluster: bool,
    },
}

/// `claimed` is whether the Record's status claims the key, and `last_write` what it last knew there.
pub(super) fn classify(pair: &KeyPair, me: &Author, claimed: bool, last_write: Option<&LastWrite>) -> Ownership {
    let is_my_last_write = last_write.is_some_and(|last_write| is_last_write(last_write, pair));
    let written_by_me = pair.writer().is_some_and(|writer| writer.author.is_or_precedes(me));
    let deleted = pair.body() == Some(Body::Tombstone);
    // After a crash or a restore a status may be behind, and two may claim one key. Then the entry decides, and
    // failing that the name.
    let outranks = |claim: &&OtherClaim| {
        if claim.revision == Some(pair.spec_revision()) {
            !is_my_last_write || claim.record < me.record
        } else if claim.revision > Some(pair.spec_revision()) && !claimed {
            // The entry is from before that Record's write, which NATS has lost or this view has yet to show.
            true
        } else if is_my_last_write || (written_by_me && !deleted) {
            false
        } else {
            !claimed
                || pair.writer().is_some_and(|writer| writer.author.uid == claim.uid && !deleted)
                || claim.record < me.record
        }
    };
    if let Some(claim) = pair.other_claims.iter().find(outranks) {
        return Ownership::Taken(claim.record.clone());
    }
    let Some(entry) = &pair.spec else { return Ownership::Vacant };
    // An entry older than the last write is not a later write: NATS has lost one that it had acknowledged.
    let in_this_bucket = last_write.filter(|last_write| last_write.bucket == pair.bucket);
    let lost = in_this_bucket.is_some_and(|last_write| entry.revision < last_write.revision);
    let held_here = in_this_bucket.is_some() && !lost;
    let held = last_write.is_some() && !lost;
    let author = pair.writer().map(|writer| &writer.author);

    if deleted {
        let by_me = author.is_some_and(|author| author.uid == me.uid);
        return if held_here && !by_me {
            Ownership::Foreign { by_a_cluster: author.is_some() }
        } else {
            Ownership::Vacant
        };
    }
    match (pair.writer(), pair.writer_state) {
        _ if is_my_last_write || written_by_me => Ownership::Mine,
        (Some(writer), WriterState::Foreign) => Ownership::OtherCluster(writer.author.cluster.clone()),
        // NATS was restored to a time when an earlier Record of this cluster held the key.
        (Some(_), _) if lost => Ownership::Mine,
        (Some(writer), _) if writer.author.record == me.record => {
            Ownership::SameName { instance: writer.instance, after_my_write: held && writer.author.uid != me.uid }
        }
        (Some(writer), WriterState::Live) => Ownership::Taken(writer.author.record.clone()),
        _ if held => Ownership::Foreign { by_a_cluster: false },
        _ => Ownership::Unowned,
    }
}

/// Whether the entry is the very one that the last write names. A revision alone does not say: after a loss NATS gives
/// the number out again.
pub(super) fn is_last_write(last_write: &LastWrite, pair: &KeyPair) -> bool {
    last_write.bucket == pair.bucket
        && last_write.revision == pair.spec_revision()
        && pair.body() == Some(Body::Json(last_write.digest))
}

/// How a Record comes to hold its desired value at a key.
#[derive(Debug, PartialEq)]
pub(super) enum Resolution {
    /// The value is there, and the key is this Record's.
    Keep,
    /// The value is there, and the key becomes this Record's, with the instance id that wrote it.
    Reclaim(InstanceId),
    /// The value is there, and the key becomes this Record's.
    Adopt,
    Write(Cause),
}

pub(super) fn choose(
    ownership: &Ownership,
    pair: &KeyPair,
    key: &RecordKey,
    desired: &Desired,
    policy: &Policy,
) -> Result<Resolution, Problem> {
    let equal = pair.body() == Some(Body::Json(desired.digest));
    let conflict = |message: String| Err(Problem::new(Reason::Conflict, message));
    let chosen = match ownership {
        Ownership::Vacant => Resolution::Write(Cause::Create),
        Ownership::Mine if equal => Resolution::Keep,
        Ownership::Mine => Resolution::Write(Cause::Update),
        Ownership::SameName { instance, .. } if equal => Resolution::Reclaim(*instance),
        Ownership::SameName { after_my_write: false, .. } if policy.rewrite_revision == Some(pair.spec_revision()) => {
            Resolution::Write(Cause::Update)
        }
        // Reverting another operator's write would have the two revert each other for ever.
        Ownership::SameName { after_my_write: by_a_cluster, .. } | Ownership::Foreign { by_a_cluster } => {
            over_foreign_write(ownership, pair, key, policy, !by_a_cluster)?
        }
        Ownership::Unowned if policy.adopt && equal => Resolution::Adopt,
        Ownership::Unowned if policy.adopt => Resolution::Write(Cause::Adopt),
        Ownership::Unowned => {
            return conflict(format!("{key} exists and no Record holds it: set adopt: true to take it over"));
        }
        Ownership::Taken(holder) => {
            return conflict(format!("{key} belongs to {holder}: delete one of the two, or give it other qualifiers"));
        }
        Ownership::OtherCluster(cluster) => {
            return conflict(format!(
                "{key} was written by the cluster {cluster}: to take it over, list that name in the Space's takeOverFrom"
            ));
        }
    };
    match (&chosen, pair.body(), desired.rewrite) {
        (Resolution::Write(_), Some(Body::Tombstone), Rewrite::UntilDeleted | Rewrite::Never) => Err(Problem::new(
            Reason::KeyClosed,
            format!("{key} was deleted, and its kind never reuses a key: choose other qualifiers"),
        )),
        (Resolution::Write(_), Some(_), Rewrite::Never) => Err(Problem::new(
            Reason::KeyClosed,
            format!("{key} is of a kind that is written only once: restore the value, or choose other qualifiers"),
        )),
        _ => Ok(chosen),
    }
}

fn over_foreign_write(
    ownership: &Ownership,
    pair: &KeyPair,
    key: &RecordKey,
    policy: &Policy,
    revertible: bool,
) -> Result<Resolution, Problem> {
    let revision = pair.spec_revision();
    if policy.overwrite_revision == Some(revision) {
        return Ok(Resolution::Write(Cause::Overwrite));
    }
    if policy.conflict == ConflictPolicy::Revert && revertible {
        return Ok(Resolution::Write(Cause::Revert));
    }
    let what = match ownership {
        Ownership::SameName { .. } => {
            "holds a different value from another object of this name (a restore, or a second cluster)"
        }
        _ if pair.body() == Some(Body::Tombstone) => "was deleted by someone else",
        _ => "was written by someone else",
    };
    let remedy = format!("annotate this object with {}={revision} to overwrite it", annotation::OVERWRITE_REVISION);
    Err(Problem::new(Reason::Conflict, format!("{key} {what} at revision {revision}: {remedy}")))
}
