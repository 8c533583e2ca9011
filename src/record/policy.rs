//! What a Record's spec and annotations allow the planner to do.

use super::object::RecordObject;
use super::prepared::Prepared;
use crate::api::v1alpha1::{ConflictPolicy, RemovalPolicy};
use crate::api::{Problem, Reason, annotation};
use crate::contract::Revision;
use crate::lifecycle::Policy;

pub(crate) fn is_guest(object: &RecordObject) -> bool {
    object.spec.space_ref.namespace.as_ref().is_some_and(|namespace| namespace != object.id.namespace())
}

fn consents(answer: &str) -> bool {
    !["", "0", "false", "no", "off"].iter().any(|refusal| answer.trim().eq_ignore_ascii_case(refusal))
}

pub(crate) fn policy(Prepared { object, membership, .. }: &Prepared) -> Policy {
    let spec = &object.spec;
    let overwrite = object.annotation(annotation::OVERWRITE_REVISION).filter(|_| !is_guest(object));
    // What such a member finds in its key may be the only trace of a rollback that its Fleet has no record of.
    let holds_no_revision = spec.fleet_ref.is_some() && membership.held.is_none();
    Policy {
        conflict: if holds_no_revision { ConflictPolicy::Halt } else { spec.conflict_policy },
        removal: if spec.observe_only { RemovalPolicy::Retain } else { spec.removal_policy },
        adopt: spec.adopt,
        delete_first: spec.delete_first,
        overwrite_revision: overwrite.and_then(|revision| revision.trim().parse().ok()).map(Revision::new),
        rewrite_revision: membership.turn_over,
        may_leave_live: object.annotation(annotation::CONFIRM_REPLACE).is_some_and(consents),
        suspension: spec.suspend.then(|| Problem::new(Reason::Suspended, "this Record is suspended")),
    }
}
