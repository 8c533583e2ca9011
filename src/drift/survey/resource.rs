//! Reads one resource from Cloud Control, and finds out what it means if it is not there.

use std::net::Ipv4Addr;

use crate::api::v1alpha1::NotObservedReason::{ReadFailed, UnsupportedKind};
use crate::drift::aws::{Failure, Session};
use crate::drift::entity::{Entity, LiveState, Unobserved};
use crate::drift::identifier::{Candidates, NotFound, find_listed};

/// `None` if it was not found, and a listing may find it.
pub(super) async fn by_identifier(session: &Session, type_name: &str, candidates: &Candidates) -> Option<LiveState> {
    let mut failures = Vec::new();
    for identifier in &candidates.identifiers {
        match session.resource(type_name, identifier).await {
            Ok(model) => return Some(LiveState::Observed(model)),
            Err(failure) if failure == Failure::Absent || failure.is_refusal() => failures.push(failure),
            Err(failure) => return Some(failure.into()),
        }
    }
    match candidates.if_not_found {
        // The likeliest identifier decides: if that was refused, the others prove nothing.
        NotFound::Absent => failures.into_iter().next().map(LiveState::from),
        NotFound::List => None,
        NotFound::Unsupported => Some(out_of_reach()),
    }
}

/// `listed` is the listing of its type, or of those under its parent.
pub(super) async fn by_listing(session: &Session, entity: &Entity, listed: &Result<Vec<String>, Failure>) -> LiveState {
    let unobserved = |reason, why: &str| LiveState::NotObserved(Unobserved::new(reason, why));
    match listed.as_ref().map(|listed| find_listed(&entity.physical_id, listed)) {
        Ok(Some(identifier)) => match session.resource(&entity.type_name, &identifier).await {
            Err(Failure::Absent) => out_of_reach(),
            read => read.map_or_else(LiveState::from, LiveState::Observed),
        },
        Ok(None) => {
            unobserved(ReadFailed, "its identifier is not known for sure, and no listing has it: it may be gone")
        }
        Err(Failure::Unknown(why)) if why.reason.is_failure() && !listed.as_ref().is_err_and(Failure::is_refusal) => {
            LiveState::NotObserved(why.clone())
        }
        Err(_) => unobserved(UnsupportedKind, "its identifier is not known for sure, and its type cannot be listed"),
    }
}

/// Whether this is an Elastic IP that goes by its address alone.
pub(super) fn is_address(type_name: &str, physical_id: &str) -> bool {
    type_name == "AWS::EC2::EIP" && physical_id.parse::<Ipv4Addr>().is_ok()
}

/// EC2 says whether the account still has the address, and gives the other part of its identifier.
pub(super) async fn by_address(session: &Session, entity: &Entity) -> LiveState {
    match session.allocation(&entity.physical_id).await {
        Ok(allocation) => by_listing(session, entity, &Ok(vec![format!("{}|{allocation}", entity.physical_id)])).await,
        Err(failure) => failure.into(),
    }
}

fn out_of_reach() -> LiveState {
    LiveState::NotObserved(Unobserved::new(UnsupportedKind, "Cloud Control cannot read it, so it may or may not exist"))
}
