//! A Record's status in the compact form that the operator keeps.
//!
//! During a rollout the index holds two for each member, so this decides how large a Fleet fits in memory.

use std::ops::Deref;

use internment::ArcIntern;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::claim::CompactClaim;
use super::observation::CompactObservation;
use super::time::CompactTime;
use crate::api::v1alpha1::{BoundValue, Lifecycle, Observation, RecordStatus, SealedSecret};
use crate::json::JsonText;
use crate::lifecycle::{Digest, HeldRevision};

/// The fields of a [`RecordStatus`] that differ from Record to Record. It dereferences to the others.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CompactStatus {
    pub(super) observation: CompactObservation,
    pub(crate) current: CompactClaim,
    pub(crate) spec_written_at: Option<CompactTime>,
    pub(crate) last_confirmed_at: Option<CompactTime>,
    pub(crate) observed_spec_revision: Option<i64>,
    pub(crate) value: Option<JsonText>,
    pub(crate) desired_digest: Option<Digest>,
    pub(crate) confirmed_digest: Option<Digest>,
    pub(crate) secrets: Box<[SealedSecret]>,
    pub(super) common: ArcIntern<CommonFields>,
}

/// The fields that are unset or alike for most Records.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct CommonFields {
    pub(crate) lifecycle: Option<Lifecycle>,
    pub(crate) old: Vec<CompactClaim>,
    pub(crate) retained_through: Option<i64>,
    pub(crate) provider_version: Option<i32>,
    pub(crate) adopting: bool,
    pub(crate) spec_confirmed: bool,
    pub(crate) unanswered_since: Option<Timestamp>,
    pub(crate) stale_projection: Option<bool>,
    pub(crate) spec_value: Option<JsonText>,
    pub(crate) observed_source_version: Option<String>,
    pub(crate) spec_fingerprint: Option<String>,
    pub(crate) last_seen_at: Option<Timestamp>,
    pub(crate) last_seen_is_estimate: bool,
    pub(crate) presence_interval_seconds: Option<i64>,
    pub(crate) fleet_revision: Option<i64>,
    pub(crate) fleet_revision_id: Option<ArcIntern<HeldRevision>>,
    pub(crate) bindings: Vec<BoundValue>,
    pub(crate) downstream: Vec<String>,
}

impl Deref for CompactStatus {
    type Target = CommonFields;

    fn deref(&self) -> &CommonFields {
        &self.common
    }
}

impl CompactStatus {
    /// Its conditions, without their times.
    pub(crate) fn observation(&self) -> &Observation {
        self.observation.untimed()
    }
}

impl From<RecordStatus> for CompactStatus {
    fn from(status: RecordStatus) -> Self {
        let common = CommonFields {
            lifecycle: status.lifecycle,
            old: status.old.into_iter().map(CompactClaim::from).collect(),
            retained_through: status.retained_through,
            provider_version: status.provider_version,
            adopting: status.adopting,
            spec_confirmed: status.spec_confirmed,
            unanswered_since: status.unanswered_since.map(|time| time.0),
            stale_projection: status.stale_projection,
            spec_value: status.spec_value.map(JsonText::as_stored),
            observed_source_version: status.observed_source_version,
            spec_fingerprint: status.spec_fingerprint,
            last_seen_at: status.last_seen_at.map(|time| time.0),
            last_seen_is_estimate: status.last_seen_is_estimate,
            presence_interval_seconds: status.presence_interval_seconds,
            fleet_revision: status.fleet_revision,
            fleet_revision_id: status.fleet_revision_id.as_deref().and_then(HeldRevision::parse).map(ArcIntern::new),
            bindings: status.bindings,
            downstream: status.downstream,
        };
        Self {
            observation: status.observation.into(),
            current: status.current.into(),
            spec_written_at: status.spec_written_at.and_then(CompactTime::new),
            last_confirmed_at: status.last_confirmed_at.and_then(CompactTime::new),
            observed_spec_revision: status.observed_spec_revision,
            value: status.value.map(JsonText::as_stored),
            desired_digest: status.desired_digest.and_then(|digest| digest.parse().ok()),
            confirmed_digest: status.confirmed_digest.and_then(|digest| digest.parse().ok()),
            secrets: status.secrets.into(),
            common: common.into(),
        }
    }
}

impl Serialize for CompactStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// The two JSON values are written from their text, without being parsed.
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Written<'a> {
            #[serde(flatten)]
            fields: RecordStatus,
            #[serde(skip_serializing_if = "Option::is_none")]
            value: Option<&'a JsonText>,
            #[serde(skip_serializing_if = "Option::is_none")]
            spec_value: Option<&'a JsonText>,
        }

        let fields = RecordStatus {
            observation: self.observation.expand(),
            lifecycle: self.lifecycle,
            current: (&self.current).into(),
            old: self.old.iter().map(Into::into).collect(),
            retained_through: self.retained_through,
            provider_version: self.provider_version,
            adopting: self.adopting,
            spec_written_at: self.spec_written_at.map(CompactTime::expand),
            spec_confirmed: self.spec_confirmed,
            unanswered_since: self.unanswered_since.map(Time),
            observed_spec_revision: self.observed_spec_revision,
            stale_projection: self.stale_projection,
            value: None,
            spec_value: None,
            desired_digest: self.desired_digest.map(|digest| digest.to_string()),
            observed_source_version: self.observed_source_version.clone(),
            spec_fingerprint: self.spec_fingerprint.clone(),
            confirmed_digest: self.confirmed_digest.map(|digest| digest.to_string()),
            last_confirmed_at: self.last_confirmed_at.map(CompactTime::expand),
            last_seen_at: self.last_seen_at.map(Time),
            last_seen_is_estimate: self.last_seen_is_estimate,
            presence_interval_seconds: self.presence_interval_seconds,
            fleet_revision: self.fleet_revision,
            fleet_revision_id: self.fleet_revision_id.as_ref().map(ToString::to_string),
            bindings: self.bindings.clone(),
            secrets: self.secrets.to_vec(),
            downstream: self.downstream.clone(),
        };
        Written { fields, value: self.value.as_ref(), spec_value: self.spec_value.as_ref() }.serialize(serializer)
    }
}

/// Whether a status whose `observedSourceVersion` is `observed` describes a Record's ConfigMaps at `source_version`.
///
/// `record_version` is the Record's own `resourceVersion`. It stands in for a status of release 0.1, which names no
/// source version: one that was written after the ConfigMaps last changed is taken to describe them.
pub(crate) fn describes_sources(observed: Option<&str>, record_version: &str, source_version: Option<u64>) -> bool {
    match observed {
        Some(observed) => observed.parse().ok() == source_version,
        None => record_version.parse().ok() >= source_version,
    }
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::api::v1alpha1::Record;

    #[test]
    fn a_status_with_its_reference_counts_fits_an_allocation_of_256_bytes() {
        assert!(size_of::<CompactStatus>() + 2 * size_of::<usize>() <= 256);
    }

    #[test]
    fn every_field_of_the_crd_comes_back_as_it_went_in() {
        let (hex, time) = (|byte: &str| byte.repeat(16), |second: u8| format!("2026-01-02T03:04:{second:02}Z"));
        let condition = |name: &str, second| {
            json!({
                "type": name, "status": "True", "reason": "R", "message": name,
                "observedGeneration": 2, "lastTransitionTime": time(second),
            })
        };
        let claim = |key: &str| {
            json!({
                "key": key, "atomic": true, "instanceId": hex("01"), "space": "shop/demo", "providerMode": "Local",
                "bucket": "b@1", "specRevision": 7, "specDigest": hex("02"), "heldSinceRevision": 3,
                "replaceOn": {"/model": hex("03")},
            })
        };
        let mut status = json!({
            "observedGeneration": 2, "lastHandledReconcileAt": "now", "lifecycle": "Replacing", "old": [claim("a.a")],
            "conditions": [condition("Synced", 1), condition("Ready", 2)], "retainedThrough": 1, "providerVersion": 1,
            "adopting": true, "specWrittenAt": time(3), "specConfirmed": true, "unansweredSince": time(4),
            "observedSpecRevision": 6, "staleProjection": true, "value": {"a": 1}, "specValue": [2],
            "desiredDigest": hex("04"), "observedSourceVersion": "9", "specFingerprint": "f",
            "confirmedDigest": hex("05"), "lastConfirmedAt": time(5), "lastSeenAt": time(6), "lastSeenIsEstimate": true,
            "presenceIntervalSeconds": 30, "fleetRevision": 4, "fleetRevisionId": format!("f/{}/1/0", hex("06")),
            "bindings": [{"path": "/b", "digest": hex("07")}], "downstream": ["Record/c"],
            "secrets": [{"path": "/s", "secretKeyRef": {"name": "n", "key": "k"}, "mac": "m"}],
        });
        json_patch::merge(&mut status, &claim("a.b"));
        let names = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let schema = &json!(Record::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        assert_eq!(names(&status), names(&schema["properties"]["status"]["properties"]));

        let compact = CompactStatus::from(serde_json::from_value::<RecordStatus>(status.clone()).unwrap());
        assert_eq!(json!(compact), status);
    }
}
