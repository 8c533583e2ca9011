//! The DriftWatch controller.

use anyhow::ensure;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::playback::{ASSUMED_KEY, GROUP, Playback, QUEUE};
use super::site::{Site, places};
use crate::harness::{Cluster, Nats, eventually, eventually_eq};

const ROLE: &str = "arn:aws:iam::111122223333:role/reader";

async fn shop_with(flags: impl FnOnce(&str) -> Vec<String>) -> (Playback, Site) {
    let aws = Playback::start().await;
    aws.account().deploy("shop", "Jobs", QUEUE, "jobs", &json!({"DelaySeconds": 5}));
    aws.account().deploy("shop", "Web", GROUP, "sg-1", &json!({}));
    aws.account().schemas.extend([QUEUE, GROUP].map(|name| (name.into(), json!({}))));
    let site = Site::start(&aws.url, flags).await;
    (aws, site)
}

async fn shop() -> (Playback, Site) {
    shop_with(|_| Vec::new()).await
}

/// Returns once two more observations have run from start to end.
async fn two_more_runs(aws: &Playback) {
    let wanted = aws.account().count("DescribeStacks") + 3;
    eventually("two more runs", async || {
        ensure!(aws.account().count("DescribeStacks") >= wanted);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn at_rest_and_across_a_restart_nothing_is_written_and_the_baseline_holds() {
    let ((aws, site), nats) = (shop().await, Nats::start().await);
    let record = site.space(&nats).await;
    aws.account().model(QUEUE, "jobs")["Weight"] = json!({"Exact": 1.0, "Huge": u64::MAX});
    site.watch(json!({"spaceRef": {"name": "demo"}})).await;
    let first = site.is("Drifted=False/NoDrift").await;
    assert_eq!(places(&first.result), ["Jobs Weight.Exact", "Jobs Weight.Huge"]);
    site.events_with("BaselineTaken").await;
    two_more_runs(&aws).await;
    assert_eq!(aws.account().count("DescribeType"), 2, "one for each type");

    let written = async || (site.observer.user().requests().writes().count(), record.half("status").await);
    let before = written().await;
    site.observer.restart().await;
    two_more_runs(&aws).await;
    assert_eq!(written().await, before);

    site.observer.kill();
    aws.account().model(QUEUE, "jobs")["Weight"]["Exact"] = 2.into();
    site.observer.restart().await;
    let after = site.is("Drifted=True/DriftFound").await;
    assert_eq!(after.result.findings[1], first.result.findings[1]);

    site.watch(json!({"aws": {"stack": "typo"}})).await;
    site.is("Drifted=True/StackAbsent").await;
    site.watch(json!({})).await;
    assert_eq!(site.is("Drifted=True/DriftFound").await.result, after.result);
}

#[tokio::test]
async fn accepting_acts_once_on_what_was_shown() {
    let (aws, site) = shop().await;
    aws.account().model(QUEUE, "jobs")["VisibilityTimeout"] = 60.into();
    aws.account().groups.insert("sg-1".into(), vec![22]);
    site.watch(json!({})).await;
    site.is("Drifted=True/DriftFound").await;

    assert_eq!(site.drift(&["accept", "shop", "0123"]).await.code, Some(1));
    assert_eq!(site.drift(&["accept", "shop", "--unreviewed"]).await.stdout, "findings accepted: 1\n");
    assert_eq!(site.is("Drifted=True/DriftFound").await.result.findings.len(), 1);
    assert_eq!(site.drift(&["accept", "shop"]).await.stdout, "findings accepted: 1\n");
    assert_eq!(site.is("Drifted=False/NoDrift").await.result.findings, []);

    aws.account().groups.insert("sg-1".into(), vec![]);
    two_more_runs(&aws).await;
    aws.account().groups.insert("sg-1".into(), vec![22]);
    site.is("Drifted=True/DriftFound").await;
}

#[tokio::test]
async fn a_named_baseline_outlives_its_watch_and_never_takes_over_another_secret() {
    let (aws, site) = shop().await;
    site.watch(json!({"baselineRef": {"name": "aws"}})).await;
    site.is("Stalled=True/BaselineUnusable").await;
    assert_eq!(site.ns.api::<Secret>().get("aws").await.unwrap().data.unwrap().len(), 2);

    site.watch(json!({"baselineRef": {"name": "kept"}})).await;
    site.is("Drifted=False/NoDrift").await;
    assert_eq!(site.ns.api::<Secret>().get("kept").await.unwrap().metadata.owner_references, None);
    site.ns.kubectl(&["delete", "driftwatch", "shop"]).await;
    aws.account().model(QUEUE, "jobs")["VisibilityTimeout"] = 60.into();
    site.watch(json!({"baselineRef": {"name": "kept"}})).await;
    site.is("Drifted=True/DriftFound").await;

    site.watch(json!({"baselineRef": {"name": "kept"}, "aws": {"stack": "other"}})).await;
    site.is("Stalled=True/BaselineUnusable").await;
}

#[tokio::test]
async fn the_observers_identity_and_roles_serve_only_the_namespaces_listed() {
    let (aws, site) =
        shop_with(|ns| vec![format!("--allow-role={ns}={ROLE}"), "--identity-namespaces=other".into()]).await;
    let last_signed_by = |operation: &str| {
        let account = aws.account();
        account.calls.iter().rfind(|call| call.operation == operation).map(|it| format!("{} {}", it.key, it.region))
    };
    for role in [None, Some(format!("{ROLE}2"))] {
        site.watch(json!({"aws": {"secretRef": null, "roleArn": role}})).await;
        site.is("Stalled=True/IdentityNotAllowed").await;
    }
    assert_eq!(aws.account().calls.len(), 0);

    site.watch(json!({"aws": {"secretRef": null, "roleArn": ROLE}})).await;
    site.is("Ready=True/Observed").await;
    assert_eq!(last_signed_by("AssumeRole").unwrap(), "test eu-west-1");
    assert_eq!(last_signed_by("GetResource").unwrap(), format!("{ASSUMED_KEY} eu-west-1"));

    site.watch(json!({"aws": {"roleArn": format!("{ROLE}2"), "region": "ap-south-1"}})).await;
    site.is("Ready=True/Observed").await;
    assert_eq!(last_signed_by("AssumeRole").unwrap(), "test-tenant ap-south-1");

    site.watch(json!({})).await;
    site.is("Ready=True/Observed").await;
    assert_eq!(last_signed_by("DescribeSecurityGroups").unwrap(), "test-tenant eu-west-1");
}

#[tokio::test]
async fn the_spec_decides_what_is_compared_and_with_what() {
    let (aws, site) = shop_with(|ns| vec![format!("--identity-namespaces={ns}")]).await;
    let queue = json!({"name": "Mine", "type": QUEUE, "identifier": "jobs", "properties": {"DelaySeconds": 6}});
    site.watch(json!({"aws": {"stack": null, "secretRef": null}, "resources": [queue]})).await;
    assert_eq!(places(&site.is("Drifted=True/DriftFound").await.result), ["Mine DelaySeconds"]);
    assert!(aws.account().calls.iter().all(|call| call.key == "test"));

    site.watch(json!({"ignore": [{"path": "Tags[env"}]})).await;
    site.is("Stalled=True/InvalidSpec").await;
    site.watch(json!({"ignore": [{"type": GROUP}], "owned": true})).await;
    assert_eq!(site.is("Drifted=Unknown/NotObserved").await.result.counts.unwrap().not_observed, 1);

    site.watch(json!({"templateFrom": {"configMapKeyRef": {"name": "next", "key": "shop.yaml"}}})).await;
    site.is("Ready=False/TemplateNotFound").await;
    let store = async |text: &str| {
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "next"}, "data": {"shop.yaml": text}});
        site.ns.apply(&map.to_string()).await;
    };
    store("Resources: [").await;
    site.is("Stalled=True/InvalidTemplate").await;
    store("Resources: {Jobs: {Type: 'AWS::SQS::Queue', Properties: {DelaySeconds: !Select [1, [5, 7]]}}}").await;
    assert_eq!(site.is("Drifted=True/DriftFound").await.result.findings[0].declared, Some(json!(7)));
}

#[tokio::test]
async fn trouble_with_aws_gives_unknown_and_mends_by_itself() {
    let (aws, site) = shop().await;
    aws.account().refuse("DescribeStacks", "", "Throttling");
    site.watch(json!({})).await;
    assert!(!site.is("Drifted=Unknown/Throttled").await.observation.holds("Ready"));

    aws.account().faults[0].operation = "GetResource";
    assert!(site.is("Drifted=Unknown/NotObserved").await.observation.holds("Ready"));
    assert_eq!(site.metric("drifted", &[]).await, Some(-1));
    assert_eq!(site.metric("not_observed", &[("reason", "throttled")]).await, Some(1));

    aws.account().faults.clear();
    site.is("Drifted=False/NoDrift").await;
    aws.account().stacks.clear();
    site.is("Drifted=True/StackAbsent").await;
}

#[tokio::test]
async fn nothing_is_pinned_while_a_stack_is_being_deployed() {
    let (aws, site) = shop().await;
    let deploy = |status, timeout: u32| {
        let mut account = aws.account();
        account.stacks.get_mut("shop").unwrap().status = Some(status);
        account.model(QUEUE, "jobs")["VisibilityTimeout"] = timeout.into();
    };
    deploy("CREATE_IN_PROGRESS", 40);
    site.watch(json!({})).await;
    site.is("Ready=False/StackNotDeployed").await;
    deploy("CREATE_COMPLETE", 50);
    site.is("Drifted=False/NoDrift").await;

    // The template changes first, and an undeclared value follows only as the update ends.
    deploy("UPDATE_IN_PROGRESS", 50);
    two_more_runs(&aws).await;
    aws.account().deploy("shop", "Jobs", QUEUE, "jobs", &json!({"DelaySeconds": 6}));
    two_more_runs(&aws).await;
    deploy("UPDATE_COMPLETE", 60);
    two_more_runs(&aws).await;
    assert_eq!(site.is("Drifted=False/NoDrift").await.result.findings[0].live, Some(json!(60)));
}

#[tokio::test]
async fn a_suspended_watch_calls_nothing_and_an_annotation_forces_a_run() {
    let (aws, site) = shop().await;
    site.watch(json!({"suspend": true})).await;
    site.is("Suspended=True/Suspended").await;
    assert_eq!(aws.account().calls.len(), 0);

    site.watch(json!({"interval": "24h"})).await;
    site.is("Drifted=False/NoDrift").await;
    aws.account().groups.insert("sg-1".into(), vec![22]);
    site.ns.kubectl(&["annotate", "driftwatch", "shop", "splitkey.dev/reconcile-at=now"]).await;
    let status = site.is("Drifted=True/DriftFound").await;
    assert_eq!(status.observation.last_handled_reconcile_at.as_deref(), Some("now"));
    assert_eq!(aws.account().count("DescribeStacks"), 2);
}

#[tokio::test]
async fn a_missing_space_holds_up_neither_observation_nor_deletion() {
    let (_aws, site) = shop().await;
    site.watch(json!({"spaceRef": {"name": "demo"}})).await;
    assert!(site.is("Published=False/SpaceNotFound").await.observation.holds("Ready"));
    site.ns.kubectl(&["delete", "driftwatch", "shop"]).await;
    site.events_with("RecordLeftBehind").await;
}

#[tokio::test]
async fn a_changed_secret_reaches_no_status_event_log_record_or_baseline() {
    const FUNCTION: &str = "AWS::Lambda::Function";
    let ((aws, site), nats) = (shop().await, Nats::start().await);
    let record = site.space(&nats).await;
    let properties = |value| json!({"Environment": {"Variables": {"DB": value}}});
    let function = json!({"name": "Api", "type": FUNCTION, "identifier": "api", "properties": properties("s3cr3t-a")});
    *aws.account().model(FUNCTION, "api") = properties("s3cr3t-b");
    aws.account().model(FUNCTION, "api")["AuthToken"] = "s3cr3t-c".into();
    site.watch(json!({"aws": {"stack": null}, "resources": [function], "spaceRef": {"name": "demo"}})).await;

    let status = site.is("Drifted=True/DriftFound").await;
    assert_eq!(places(&status.result), ["Api Environment.Variables.DB", "Api AuthToken"]);
    let baseline = site.ns.api::<Secret>().get("shop-drift-baseline").await.unwrap().data.unwrap();
    for shown in [
        format!("{status:?}"),
        site.events_with("Drifted").await,
        site.observer.logs(),
        site.observer.get("/metrics").await.unwrap(),
        format!("{:?} {:?}", record.half("spec").await.unwrap(), record.half("status").await.unwrap()),
        String::from_utf8(baseline["baseline.json"].0.clone()).unwrap(),
    ] {
        assert!(!shown.contains("s3cr3t"), "{shown}");
    }
}

#[tokio::test]
async fn the_api_server_refuses_a_watch_that_could_not_work() {
    let ns = Cluster::shared().await.namespace().await;
    let listed = json!({"name": "A", "type": QUEUE, "identifier": "a"});
    for (changes, complaint) in [
        (json!({"aws": {"stack": null}}), "either aws.stack or resources"),
        (json!({"resources": [listed]}), "either aws.stack or resources"),
        (json!({"aws": {"stack": null}, "resources": [listed, listed]}), "uplicate"),
        (json!({"aws": {"region": "example.com/"}}), "spec.aws.region"),
        (json!({"aws": {"externalId": "id"}}), "externalId needs roleArn"),
        (json!({"interval": "10ms"}), "at least 1s"),
        (json!({"ignore": [{}]}), "spec.ignore[0]"),
    ] {
        let refusal = ns.try_apply(&Site::manifest(&changes)).await.unwrap_err();
        assert!(refusal.contains(complaint), "{changes}: {refusal}");
    }
}

#[tokio::test]
async fn an_acceptance_is_on_record_until_it_is_undone_or_expires() {
    let (aws, site) = shop().await;
    aws.account().groups.insert("sg-1".into(), vec![22, 23]);
    site.watch(json!({})).await;
    let ids = site.is("Drifted=True/DriftFound").await.result.findings.into_iter().map(|it| it.id).collect::<Vec<_>>();
    assert_eq!(site.drift(&["accept", "shop", "--reason", "a {test}, of ssh"]).await.code, Some(0));
    let listed = site.drift(&["accepted", "shop"]).await.stdout;
    assert_eq!(
        listed
            .lines()
            .filter(|line| line.contains("a {test}, of ssh")
                && line.contains(site.ns.user().name().trim_end_matches(char::is_numeric)))
            .count(),
        2,
        "{listed}"
    );

    assert_eq!(site.drift(&["unaccept", "shop", "0123"]).await.code, Some(1));
    assert_eq!(site.drift(&["unaccept", "shop", &ids[1]]).await.stdout, "acceptances undone: 1\n");
    let result = site.is("Drifted=True/DriftFound").await.result;
    assert_eq!((&result.findings[0].id, result.findings.len(), result.accepted.len()), (&ids[1], 1, 1));

    let request = format!(r#"splitkey.dev/accept={} {{"untill": "2020-01-01T00:00:00Z"}}"#, ids[1]);
    site.ns.kubectl(&["annotate", "--overwrite", "driftwatch", "shop", &request]).await;
    let warnings = async || Ok(site.is("Drifted=True/DriftFound").await.result.warnings.concat().contains("untill"));
    eventually_eq("a misspelt note accepts nothing", true, warnings).await;
}

#[tokio::test]
async fn a_failed_read_keeps_the_last_findings_as_stale_even_across_a_restart() {
    let (aws, site) = shop().await;
    aws.account().groups.insert("sg-1".into(), vec![22]);
    site.watch(json!({})).await;
    let found = site.is("Drifted=True/DriftFound").await.result.findings.remove(0);
    assert_eq!(site.metric("findings_by_severity", &[("severity", "high")]).await, Some(1));
    assert_eq!(site.metric("newest_finding_timestamp_seconds", &[]).await, Some(found.first_seen.0.as_second()));

    for (operation, ready) in
        [("DescribeSecurityGroups", "Ready=True/Observed"), ("DescribeStacks", "Ready=False/Throttled")]
    {
        aws.account().refuse(operation, "", "Throttling");
        site.observer.restart().await;
        eventually("the finding is stale", async || {
            let status = site.is(ready).await;
            ensure!(status.observation.holds("Drifted") && status.result.findings[0].id == found.id);
            ensure!(status.result.findings[0].stale && site.metric("stale_findings", &[]).await == Some(1));
            Ok(())
        })
        .await;
        assert_eq!(site.metric("drifted", &[]).await, Some(1));
    }
    aws.account().groups.insert("sg-1".into(), vec![]);
    aws.account().faults.clear();
    site.is("Drifted=False/NoDrift").await;
}

#[tokio::test]
async fn a_watch_that_is_made_again_starts_afresh_without_changing_the_baselines_owner() {
    let (aws, site) = shop().await;
    let owners = async || site.ns.api::<Secret>().get("shop-drift-baseline").await.unwrap().metadata.owner_references;
    site.watch(json!({})).await;
    site.is("Drifted=False/NoDrift").await;
    let before = owners().await;
    site.ns.kubectl(&["delete", "driftwatch", "shop"]).await;
    aws.account().model(QUEUE, "jobs")["VisibilityTimeout"] = 60.into();
    site.watch(json!({})).await;
    site.is("Drifted=False/NoDrift").await;
    aws.account().model(QUEUE, "jobs")["VisibilityTimeout"] = 90.into();
    site.is("Drifted=True/DriftFound").await;
    assert_eq!(owners().await, before);

    site.watch(json!({"baselineRef": {"name": "shop-drift-baseline"}})).await;
    site.is("Drifted=True/DriftFound").await;
    assert_eq!(owners().await, None);
}
