//! Groups of one name in two namespaces, and a cluster that runs no operator.

use serde_json::json;

use super::fleet::{BUCKET, Member, form};
use crate::harness::{Cluster, Cmd, Nats};

#[tokio::test]
async fn a_second_group_in_a_bucket_is_told_so_and_disturbs_nobody() {
    let (nats, cluster) = tokio::join!(Nats::start(), Cluster::shared());
    let (first, second) =
        tokio::join!(Member::new("eu", &cluster, nats.addr()), Member::new("eu", &cluster, nats.addr()));
    form(&[&first]).await;
    first.create("secret/db", "first").await;
    first.until("it is committed", |status| status.secrets == 1).await;

    second.patch_group(json!({"spec": {"members": [second.listing().await]}})).await;
    let message = second.until_not_ready("BucketInUse").await;
    assert!(message.contains(BUCKET) && message.contains("spec.bucket"), "{message}");
    assert_eq!(first.metric("dropped_messages_total", &[]).await, Some(0.0));
    assert_eq!(second.metric("dropped_messages_total", &[("reason", "forged")]).await, Some(0.0));

    second.patch_group(json!({"spec": {"bucket": "splitkey_group_second"}})).await;
    let status = second.until("it is in sync", |status| status.observation.holds("Synced")).await;
    assert_eq!((status.bucket.as_deref(), status.secrets), (Some("splitkey_group_second"), 0));
    assert_eq!(first.until("it leads", |status| status.observation.holds("Synced")).await.epoch, 1);

    let shown = first.ns.user().running(Cmd::splitkey().arg("status")).run().await;
    assert!(shown.contains("ReplicationOnly") && !shown.contains("operator"), "{shown}");
    assert_eq!(first.ns.user().running(Cmd::splitkey().args(["status", "--not-ready"])).run().await, "");
}
