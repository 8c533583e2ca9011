//! The whole story, against an AWS emulator.

use serde_json::json;

use super::site::{Site, places};
use crate::harness::{Cmd, Nats, Port, repo_path};

#[tokio::test]
async fn a_port_opened_out_of_band_shows_in_status_metrics_and_nats_until_it_is_closed() {
    let port = Port::reserve();
    let endpoint = format!("http://{}", port.addr());
    let ministack = Cmd::tool("ministack")
        .env("BIND_HOST", "127.0.0.1")
        .env("GATEWAY_PORT", port.number().to_string())
        .env("SFTP_ENABLED", "0")
        .env("IOT_MTLS_ENABLED", "0")
        .spawn();
    let console = async |action| {
        Cmd::tool("python-aws").arg(repo_path("hack/aws_console.py")).args([endpoint.as_str(), action]).run().await;
    };
    let (site, nats) = (Site::start(&endpoint, |_| Vec::new()).await, Nats::start().await);
    let record = site.space(&nats).await;
    ministack.until("it listens", async || Ok(tokio::net::TcpStream::connect(port.addr()).await?)).await;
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
