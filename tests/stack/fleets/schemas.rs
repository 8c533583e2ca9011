//! Fleets whose values do not fit their kind's schema, or would not after an edit of it.

use super::*;
use crate::cli::{data, saved};
use crate::spaces::assert_mentions;

fn with_version(limits: &Value) -> Value {
    let version = merged(json!({"type": "integer"}), limits);
    merged(gateable(), &json!({"schema": {"spec": {"type": "object", "properties": {"version": version}}}}))
}

impl Site {
    /// Asserts that `diff` and then the operator refuse the kind, and in the same words.
    async fn refuses_kind(&self, kind: Value, words: &str) {
        let file = saved(&self.kind_manifest(&kind).to_string());
        let forecast = data(3, splitkey(self, &format!("diff -f {file}"))).await;
        let refusal = self.edit_kind(kind, "BreakingSchema").await;
        assert_mentions(&refusal, &[words]);
        assert_eq!(forecast[0]["note"], refusal);
    }
}

#[tokio::test]
async fn a_schema_must_fit_both_revisions_of_a_rollout_in_any_shard_until_that_completes() {
    let (site, _shard) = Site::with_fleet_and_own_operator(json!({"steps": []}), &["hall"]).await;
    site.default_shard_catches_up().await;
    site.kind_is("Accepted").await;
    site.release(2).await;
    site.version_reaches(2, &["hall"]).await;
    site.refuses_kind(with_version(&json!({"maximum": 1})), "under revision 2 of the Fleet kiosks").await;
    site.refuses_kind(with_version(&json!({"minimum": 2})), "under revision 1 of the Fleet kiosks").await;
    site.answer("hall", ready()).await;
    site.kind_is("Accepted").await;
}

#[tokio::test]
async fn a_schema_must_fit_the_old_revision_that_a_member_still_holds() {
    let site = Site::with_fleet(json!({"steps": []}), &["hall", "parked"]).await;
    site.kind_is("Accepted").await;
    site.join("parked", json!({"suspend": true})).await;
    site.is("parked", "Confirmed").await;
    site.release(2).await;
    site.version_passes(2, &["hall"]).await;
    site.fleet_is("Complete").await;
    site.until("hall", "shows revision 2", |status| status.fleet_revision == Some(2)).await;
    site.refuses_kind(with_version(&json!({"minimum": 2})), "parked, under revision 1").await;
    site.join("parked", json!({})).await;
    site.kind_is("Accepted").await;
}

#[tokio::test]
async fn a_rollback_names_the_members_whose_stable_value_no_longer_fits() {
    let site = Site::with_fleet(json!({"steps": []}), &["hall"]).await;
    site.kind_is("Accepted").await;
    site.release(2).await;
    site.version_reaches(2, &["hall"]).await;
    site.refuses_kind(with_version(&json!({"minimum": 2})), "hall, under revision 1").await;
    site.force_schema().await;
    // The operator serves Records by the schema only once its watch has reported that status.
    site.apply("probe", json!({"value": {"version": 0}, "suspend": true})).await;
    site.is("probe", "InvalidValue").await;
    site.answer("hall", failed()).await;
    site.fleet_says("RolledBack", &["1 that cannot be written, such as", "hall"]).await;
}

#[tokio::test]
async fn correcting_a_value_that_never_fitted_needs_no_answer_from_members_that_have_no_key() {
    let site = Site::with_kind(with_version(&json!({"minimum": 2}))).await;
    site.found_fleet(json!({}), &[]).await;
    site.join("hall", json!({})).await;
    site.is("hall", "InvalidValue").await;
    site.join("lobby", json!({"value": {"version": 3}})).await;
    site.confirm("lobby").await;
    site.release(2).await;
    site.version_reaches(2, &["hall"]).await;
}
