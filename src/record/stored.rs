//! The planner's [`PersistedState`] as a Record's status stores it.

use internment::ArcIntern;

use super::claim::CompactClaim;
use super::status::{CommonFields, CompactStatus};
use crate::api::ObjectName;
use crate::api::v1alpha1::{Lifecycle, ProviderMode};
use crate::contract::{Form, RecordKey, Revision};
use crate::lifecycle::{BucketId, Instance, KeyLocation, LastWrite, PersistedState, Progress, ReplaceOnDigests};

/// The version of the format below, shown as `providerVersion`.
pub(super) const FORMAT: i32 = 1;

pub(crate) fn revision(stored: i64) -> Option<Revision> {
    u64::try_from(stored).ok().map(Revision::new)
}

pub(crate) fn stored_revision(revision: Revision) -> Option<i64> {
    i64::try_from(revision.get()).ok()
}

/// A claim that cannot be read is left out. If its key has this Record's headers, it is found again in the bucket.
///
/// `is_rehearsal` says whether a bucket, by name, is a Space's rehearsal bucket. It decides the mode of a claim with
/// no `providerMode`, which is never assumed to be the mode now asked for: that would leak the real key.
pub(crate) fn read_state(status: &CompactStatus, is_rehearsal: impl Fn(&ObjectName, &str) -> bool) -> PersistedState {
    let updated = matches!(status.lifecycle, Some(Lifecycle::Updating | Lifecycle::Updated));
    let instance = |claim: &CompactClaim, current: bool| {
        let space = claim.space.as_deref()?.clone();
        let bucket = claim.bucket().and_then(|id| id.split_once('@')).map(|(name, _)| name);
        let without_mode = || match bucket {
            Some(bucket) if is_rehearsal(&space, bucket) => ProviderMode::Local,
            _ => ProviderMode::Live,
        };
        let mode = claim.provider_mode.unwrap_or_else(without_mode);
        let key =
            RecordKey::from_base(claim.key.as_ref()?, if claim.atomic { Form::Atomic } else { Form::Split }).ok()?;
        let digests = claim.replace_on.iter().filter_map(|(path, digest)| Some((path.clone(), digest.parse().ok()?)));
        Some(Instance {
            location: KeyLocation { space, mode, key },
            id: claim.instance_id?,
            replace_on: ReplaceOnDigests(digests.collect()),
            progress: match read_last_write(claim) {
                Some(last_write) if current && updated => Progress::Updated(last_write),
                Some(last_write) => Progress::Created(last_write),
                None if current && status.adopting => Progress::Adopting,
                None => Progress::Claimed,
            },
        })
    };
    PersistedState {
        current: instance(&status.current, true),
        old: status.old.iter().filter_map(|claim| instance(claim, false)).collect(),
        retained_through: status.retained_through,
    }
}

fn read_last_write(claim: &CompactClaim) -> Option<LastWrite> {
    Some(LastWrite {
        bucket: BucketId(claim.bucket()?.into()),
        since: revision(claim.held_since_revision?)?,
        revision: revision(claim.spec_revision?)?,
        digest: claim.spec_digest?,
    })
}

/// The fields of a status that hold a [`PersistedState`].
#[derive(Default)]
pub(super) struct StateFields {
    pub(super) current: CompactClaim,
    pub(super) old: Vec<CompactClaim>,
    pub(super) retained_through: Option<i64>,
    pub(super) adopting: bool,
}

pub(super) fn write_state(state: &PersistedState) -> StateFields {
    StateFields {
        current: state.current.as_ref().map(write_claim).unwrap_or_default(),
        old: state.old.iter().map(write_claim).collect(),
        retained_through: state.retained_through,
        adopting: state.current.as_ref().is_some_and(|current| current.progress == Progress::Adopting),
    }
}

/// A status that holds this state and nothing else.
pub(crate) fn status_holding(state: &PersistedState) -> CompactStatus {
    let StateFields { current, old, retained_through, adopting } = write_state(state);
    let common = CommonFields { old, retained_through, adopting, provider_version: Some(FORMAT), ..Default::default() };
    CompactStatus { current, common: common.into(), ..CompactStatus::default() }
}

fn write_claim(instance: &Instance) -> CompactClaim {
    let (location, last_write) = (&instance.location, instance.last_write());
    let replace_on = instance.replace_on.0.iter().map(|(path, digest)| (path.clone(), digest.to_string()));
    CompactClaim {
        key: Some(location.key.base().into()),
        atomic: location.key.form() == Form::Atomic,
        instance_id: Some(instance.id),
        space: Some(location.space.clone().into()),
        provider_mode: Some(location.mode),
        bucket: last_write.map(|last_write| ArcIntern::from_ref(&*last_write.bucket.0)),
        spec_revision: last_write.and_then(|last_write| stored_revision(last_write.revision)),
        spec_digest: last_write.map(|last_write| last_write.digest),
        held_since_revision: last_write.and_then(|last_write| stored_revision(last_write.since)),
        replace_on: ArcIntern::new(replace_on.collect()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::v1alpha1::RecordStatus;

    fn format_1() -> Value {
        let claim = |key: &str, bucket: &str, mode: &str| {
            json!({
                "key": key, "instanceId": "ab".repeat(16), "space": "shop/demo", "providerMode": mode,
                "bucket": format!("{bucket}@2026-01-02T03:04:05.678Z"), "specRevision": 7, "heldSinceRevision": 3,
                "specDigest": "cd".repeat(16), "replaceOn": {"/model": "ef".repeat(16)},
            })
        };
        let mut status = claim("com_example_x.b", "cotal_records_dev-demo", "Local");
        let rest = json!({"old": [claim("com_example_x.a", "cotal_records_demo", "Live")], "providerVersion": 1, "retainedThrough": 2});
        json_patch::merge(&mut status, &rest);
        status
    }

    fn read(status: Value) -> PersistedState {
        read_state(&serde_json::from_value::<RecordStatus>(status).unwrap().into(), |_, bucket| {
            bucket == "cotal_records_dev-demo"
        })
    }

    #[test]
    fn format_1_opens_whole() {
        assert_eq!(json!(status_holding(&read(format_1()))), format_1());
    }

    #[test]
    fn a_claim_with_no_mode_takes_its_mode_from_its_bucket() {
        let mut without_mode = format_1();
        without_mode.as_object_mut().unwrap().remove("providerMode");
        without_mode["old"][0].as_object_mut().unwrap().remove("providerMode");
        assert_eq!(read(without_mode), read(format_1()));
    }
}
