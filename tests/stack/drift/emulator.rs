//! The whole story, against an AWS emulator.

use std::collections::BTreeSet;

use serde_json::json;
use splitkey::api::v1alpha1::{DriftResult, Finding};

use super::site::{Site, places};
use crate::harness::{Cmd, Nats, Port, Process, repo_path};

/// Its URL, once it listens, and what must be kept while it is used.
pub(crate) async fn emulator() -> (String, (Process, Port)) {
    let port = Port::reserve();
    let ministack = Cmd::tool("ministack")
        .env("BIND_HOST", "127.0.0.1")
        .env("GATEWAY_PORT", port.number().to_string())
        .env("SFTP_ENABLED", "0")
        .env("IOT_MTLS_ENABLED", "0")
        .spawn();
    ministack.until("it listens", async || Ok(tokio::net::TcpStream::connect(port.addr()).await?)).await;
    (format!("http://{}", port.addr()), (ministack, port))
}

#[tokio::test]
async fn policies_records_routes_and_permissions_are_read_from_their_services() {
    let (endpoint, _emulator) = emulator().await;
    let check_after = async |action: &str| {
        Cmd::tool("python-aws").arg(repo_path("tests/stack/drift/mail.py")).args([&endpoint, action]).run().await;
        let check = Cmd::splitkey().args(["drift", "check", "--stack=mail", "--region=us-east-1", "--output=json"]);
        let outcome = check.env("AWS_ENDPOINT_URL", &endpoint).output().await;
        serde_json::from_str::<DriftResult>(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"))
    };
    let clean = check_after("deploy").await;
    assert_eq!((places(&clean), clean.coverage.as_deref()), (vec![], Some("14/14")), "{clean:?}");

    let tampered = check_after("tamper").await;
    let name = |it: &Finding| if it.path.is_empty() { format!("added {}", it.type_name) } else { it.resource.clone() };
    let found: BTreeSet<_> = tampered.findings.iter().filter(|it| it.drift).map(name).collect();
    let added = ["EC2::Route", "Lambda::Permission", "SNS::TopicPolicy", "SQS::QueuePolicy"]
        .map(|it| format!("added AWS::{it}"));
    assert_eq!(found, ["InboxPolicy", "NewsPolicy", "Www"].map(String::from).into_iter().chain(added).collect());
}

#[tokio::test]
async fn a_port_opened_out_of_band_shows_in_status_metrics_and_nats_until_it_is_closed() {
    let (endpoint, _emulator) = emulator().await;
    let console = async |action| {
        Cmd::tool("python-aws").arg(repo_path("hack/aws_console.py")).args([endpoint.as_str(), action]).run().await;
    };
    let (site, nats) = (Site::start(&endpoint, |_| Vec::new()).await, Nats::start().await);
    let record = site.space(&nats).await;
    console("deploy").await;

    site.watch(json!({"aws": {"region": "us-east-1"}, "spaceRef": {"name": "demo"}})).await;
    let clean = site.is("Drifted=False/NoDrift").await;
    assert_eq!((clean.result.counts.unwrap().observed, places(&clean.result).len()), (2, 0));

    console("open-ssh").await;
    let drifted = site.is("Drifted=True/DriftFound").await;
    assert_eq!(places(&drifted.result), ["Web SecurityGroupIngress[tcp:22:22:0.0.0.0/0]"]);
    let rule = json!({"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "0.0.0.0/0"});
    assert_eq!(drifted.result.findings[0].live, Some(rule.clone()));
    assert_eq!(site.metric("drifted", &[("watch", "shop")]).await, Some(1));
    assert_eq!(site.metric("findings", &[("class", "undeclared")]).await, Some(1));
    assert_eq!(site.metric("findings", &[]).await, Some(1));
    let ((revision, spec), (_, status)) = (record.half("spec").await.unwrap(), record.half("status").await.unwrap());
    assert_eq!((&spec["aws"]["stack"], &status["observedSpecRevision"]), (&json!("shop"), &json!(revision)));
    assert_eq!((&status["drifted"], &status["findings"]), (&json!("True"), &json!(drifted.result.findings)));
    assert!(site.events_with("Drifted").await.contains("tcp:22:22"));
    assert!(site.drift(&["show", "shop"]).await.stdout.contains(&format!("  + {rule}\n")));

    console("close-ssh").await;
    assert_eq!(site.is("Drifted=False/NoDrift").await.result, clean.result);
    assert_eq!(site.metric("findings", &[]).await, Some(0));
    assert_eq!(record.half("status").await.unwrap().1["drifted"], "False");
    site.events_with("DriftCleared").await;

    site.ns.kubectl(&["delete", "driftwatch", "shop"]).await;
    assert_eq!((record.half("spec").await, record.half("status").await), (None, None));
    assert_eq!(site.metric("drifted", &[]).await, None);
}
