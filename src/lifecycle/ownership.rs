//! Whose key it is, and what a Record may do with it.

use std::sync::Arc;

use super::{Author, Body, Cause, Desired, InstanceId, Pair, Policy, RecordId, Rewrite, Rival, Tenure, Writer};
use crate::api::v1alpha1::ConflictPolicy;
use crate::api::{Problem, Reason, annotation};
use crate::contract::RecordKey;

/// What the last write to a key means for one Record.
#[derive(Debug, PartialEq)]
pub(super) enum Standing {
    /// Never written, or deleted with no slight to this Record.
    Vacant,
    Mine,
    /// Another live Record's.
    Taken(RecordId),
    /// Written under this Record's name by another object: before a restore, or in a second cluster of this name.
    Namesake {
        instance: InstanceId,
        after_my_tenure: bool,
    },
    /// Written before this Record came, by a Record that is gone or by no Record.
    Abandoned,
    OtherCluster(Arc<str>),
    /// Written by anyone else, after this Record held it.
    Foreign {
        by_a_cluster: bool,
    },
}

/// `claimed` is whether the Record's status claims the key, and `tenure` what it last knew there.
pub(super) fn standing(pair: &Pair, me: &Author, claimed: bool, tenure: Option<&Tenure>) -> Standing {
    let remembered = tenure.is_some_and(|tenure| remembers(tenure, pair));
    let signed = pair.mark().is_some_and(|mark| mark.author.is_or_precedes(me));
    let deleted = pair.body() == Some(Body::Tombstone);
    // After a crash or a restore a status may be behind, and two may claim one key. Then the entry decides, and
    // failing that the name.
    let outranks = |rival: &&Rival| {
        if rival.revision == Some(pair.spec_revision()) {
            !remembered || rival.record < me.record
        } else if remembered || (signed && !deleted) {
            false
        } else {
            !claimed
                || pair.mark().is_some_and(|mark| mark.author.uid == rival.uid && !deleted)
                || rival.record < me.record
        }
    };
    if let Some(rival) = pair.rivals.iter().find(outranks) {
        return Standing::Taken(rival.record.clone());
    }
    let Some(entry) = &pair.spec else { return Standing::Vacant };
    // An entry older than the tenure is not a later write: NATS has lost one that it had acknowledged.
    let held_here = tenure.is_some_and(|tenure| tenure.bucket == pair.bucket && tenure.revision <= entry.revision);
    let held = held_here || tenure.is_some_and(|tenure| tenure.bucket != pair.bucket);
    let author = pair.mark().map(|mark| &mark.author);

    if deleted {
        let by_me = author.is_some_and(|author| author.uid == me.uid);
        return if held_here && !by_me {
            Standing::Foreign { by_a_cluster: author.is_some() }
        } else {
            Standing::Vacant
        };
    }
    match (pair.mark(), pair.writer) {
        _ if remembered || signed => Standing::Mine,
        (Some(mark), Writer::Stranger) => Standing::OtherCluster(mark.author.cluster.clone()),
        (Some(mark), _) if mark.author.record == me.record => {
            Standing::Namesake { instance: mark.instance, after_my_tenure: held && mark.author.uid != me.uid }
        }
        (Some(mark), Writer::Live) => Standing::Taken(mark.author.record.clone()),
        _ if held => Standing::Foreign { by_a_cluster: false },
        _ => Standing::Abandoned,
    }
}

/// Whether the entry is the very one that the tenure names. A revision alone does not say: after a loss NATS gives
/// the number out again.
pub(super) fn remembers(tenure: &Tenure, pair: &Pair) -> bool {
    tenure.bucket == pair.bucket
        && tenure.revision == pair.spec_revision()
        && pair.body() == Some(Body::Json(tenure.digest))
}

/// How a Record comes to hold its desired value at a key.
#[derive(Debug, PartialEq)]
pub(super) enum Move {
    /// The value is there, and the key is this Record's.
    Keep,
    /// The value is there, and the key becomes this Record's, with the instance id that wrote it.
    Reclaim(InstanceId),
    /// The value is there, and the key becomes this Record's.
    Adopt,
    Write(Cause),
}

pub(super) fn choose(
    standing: &Standing,
    pair: &Pair,
    key: &RecordKey,
    desired: &Desired,
    policy: &Policy,
) -> Result<Move, Problem> {
    let equal = pair.body() == Some(Body::Json(desired.digest));
    let conflict = |message: String| Err(Problem::new(Reason::Conflict, message));
    let chosen = match standing {
        Standing::Vacant => Move::Write(Cause::Create),
        Standing::Mine if equal => Move::Keep,
        Standing::Mine => Move::Write(Cause::Update),
        Standing::Namesake { instance, .. } if equal => Move::Reclaim(*instance),
        // Reverting another operator's write would have the two revert each other for ever.
        Standing::Namesake { after_my_tenure: by_a_cluster, .. } | Standing::Foreign { by_a_cluster } => {
            over_foreign_write(standing, pair, key, policy, !by_a_cluster)?
        }
        Standing::Abandoned if policy.adopt && equal => Move::Adopt,
        Standing::Abandoned if policy.adopt => Move::Write(Cause::Adopt),
        Standing::Abandoned => {
            return conflict(format!("{key} exists and no Record holds it: set adopt: true to take it over"));
        }
        Standing::Taken(holder) => {
            return conflict(format!("{key} belongs to {holder}: delete one of the two, or give it other qualifiers"));
        }
        Standing::OtherCluster(cluster) => {
            return conflict(format!(
                "{key} was written by the cluster {cluster}: to take it over, list that name in the Space's takeOverFrom"
            ));
        }
    };
    match (&chosen, pair.body(), desired.rewrite) {
        (Move::Write(_), Some(Body::Tombstone), Rewrite::UntilDeleted | Rewrite::Never) => Err(Problem::new(
            Reason::KeyClosed,
            format!("{key} was deleted, and its kind never reuses a key: choose other qualifiers"),
        )),
        (Move::Write(_), Some(_), Rewrite::Never) => Err(Problem::new(
            Reason::KeyClosed,
            format!("{key} is of a kind that is written only once: restore the value, or choose other qualifiers"),
        )),
        _ => Ok(chosen),
    }
}

fn over_foreign_write(
    standing: &Standing,
    pair: &Pair,
    key: &RecordKey,
    policy: &Policy,
    revertible: bool,
) -> Result<Move, Problem> {
    let revision = pair.spec_revision();
    if policy.overwrite_revision == Some(revision) {
        return Ok(Move::Write(Cause::Overwrite));
    }
    if policy.conflict == ConflictPolicy::Revert && revertible {
        return Ok(Move::Write(Cause::Revert));
    }
    let what = match standing {
        Standing::Namesake { .. } => {
            "holds a different value from another object of this name (a restore, or a second cluster)"
        }
        _ if pair.body() == Some(Body::Tombstone) => "was deleted by someone else",
        _ => "was written by someone else",
    };
    let remedy = format!("annotate this object with {}={revision} to overwrite it", annotation::OVERWRITE_REVISION);
    Err(Problem::new(Reason::Conflict, format!("{key} {what} at revision {revision}: {remedy}")))
}
