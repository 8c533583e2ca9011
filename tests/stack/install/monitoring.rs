//! The alerts, the dashboard and their pages in the manual.

use std::fs;

use serde_json::Value;

use super::release::{items, render, text};
use crate::harness::{Cmd, repo_path};

pub(super) const ALERTS: &str = "charts/splitkey/files/alerts.yaml";
pub(super) const DASHBOARD: &str = "charts/splitkey/files/dashboard.json";
const ALERT_TESTS: &str = "tests/stack/install/alerts.test.yaml";

pub(super) fn read(path: &str) -> String {
    fs::read_to_string(repo_path(path)).unwrap()
}

pub(super) fn parse(path: &str) -> Value {
    serde_saphyr::from_str(&read(path)).unwrap()
}

pub(super) fn alerts() -> Vec<Value> {
    items(&parse(ALERTS)["groups"]).flat_map(|group| items(&group["rules"])).cloned().collect()
}

#[tokio::test]
async fn alerts_fire_when_they_should_and_not_before() {
    Cmd::tool("promtool").args(["test", "rules"]).arg(repo_path(ALERT_TESTS)).run().await;
}

#[test]
fn every_alert_has_a_test_and_a_runbook() {
    let (tests, page) = (read(ALERT_TESTS), read("docs/alerts.md"));
    for alert in alerts() {
        let name = text(&alert["alert"]);
        assert!(tests.contains(&format!(r#"alertname="{name}""#)), "{ALERT_TESTS} lacks {name}");
        let runbook = text(&alert["annotations"]["runbook"]);
        let is_its_row = |line: &str| line.contains(&format!("`{name}`")) && line.contains(runbook);
        assert!(page.lines().any(is_its_row), "docs/alerts.md lacks {name} with its runbook");
    }
    assert_eq!(page.matches("| `Splitkey").count(), alerts().len());
}

#[tokio::test]
async fn the_chart_ships_the_alerts_and_the_dashboard_and_has_each_role_scraped() {
    let objects = render(&read("tests/stack/install/everything.yaml")).await;
    let the = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(the("PrometheusRule")["spec"], parse(ALERTS));
    assert_eq!(the("PrometheusRule")["metadata"]["labels"]["release"], "prometheus");
    assert_eq!(text(&the("ConfigMap")["data"]["splitkey.json"]), read(DASHBOARD));

    let scraped: Vec<_> =
        items(&the("ServiceMonitor")["spec"]["endpoints"]).map(|endpoint| &endpoint["port"]).collect();
    let exposed: Vec<_> = items(&the("Service")["spec"]["ports"]).map(|port| &port["name"]).collect();
    assert_eq!(scraped, ["operator", "observer", "replicator"]);
    assert_eq!(scraped, exposed);
}
