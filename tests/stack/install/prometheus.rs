//! A real Prometheus, and what it makes of the alerts' and the dashboard's queries.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::{Value, json};

use super::monitoring::{ALERTS, DASHBOARD, alerts, parse};
use super::pods::Pods;
use super::release::{items, text};
use crate::harness::{Cmd, Port, Process, http_get, repo_path, scratch_dir};

/// A query, and the text in which its result's labels are used: a legend or an alert's summary.
pub(super) struct Query {
    pub(super) expr: String,
    caption: String,
}

/// Every query that the chart ships, with Grafana's variables filled in.
pub(super) fn shipped_queries() -> Vec<Query> {
    let query = |expr: &Value, caption: &Value| Query {
        expr: text(expr).replace("$namespace", ".*").replace("$__rate_interval", "1m"),
        caption: text(caption).to_owned(),
    };
    let (dashboard, alerts) = (parse(DASHBOARD), alerts());
    let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
    let of_panels = targets.map(|target| query(&target["expr"], &target["legendFormat"]));
    of_panels.chain(alerts.iter().map(|alert| query(&alert["expr"], &alert["annotations"]["summary"]))).collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

impl Query {
    fn selectors(&self) -> Vec<String> {
        captures(r"\b((?:splitkey_\w+|process_\w+|up)\b(?:\{[^}]*\})?)", &self.expr)
    }

    fn labels(&self) -> Vec<String> {
        let grouped = captures(r"by \(([^)]*)\)", &self.expr);
        let shown = captures(r"\{\{ ?(?:\$labels\.)?(\w+)", &self.caption);
        grouped.iter().flat_map(|list| list.split(", ")).map(str::to_owned).chain(shown).collect()
    }
}

pub(super) struct Prometheus {
    process: Process,
    port: Port,
}

impl Prometheus {
    /// Scrapes each container, with the target labels that the chart's ServiceMonitor would give it.
    pub(super) async fn scraping(pods: &Pods) -> Self {
        let targets = pods.0.iter().map(|(name, process)| {
            let (pod, role) = name.split_once('/').unwrap();
            let shard = pod.split_once("-shard-").map_or("", |(_, shard)| shard);
            json!({"targets": [process.addr()], "labels": {"pod": pod, "role": role, "shard": shard}})
        });
        let targets: Vec<_> = targets.collect();
        let config = json!({
            "global": {"scrape_interval": "1s"},
            "rule_files": [repo_path(ALERTS)],
            "scrape_configs": [{"job_name": "splitkey", "honor_labels": true, "static_configs": targets}],
        });
        let (dir, port) = (scratch_dir("prometheus"), Port::reserve());
        fs::write(dir.join("prometheus.yaml"), config.to_string()).unwrap();
        let flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address"];
        let process = Cmd::tool("prometheus").args(flags).arg(port.addr().to_string()).current_dir(dir).spawn();
        process.until("Prometheus is ready", async || http_get(port.addr(), "/-/ready").await).await;
        Self { process, port }
    }

    async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str::<Value>(&http_get(self.port.addr(), path).await?)?["data"].take())
    }

    /// The labels of each series in the result.
    pub(super) async fn query(&self, expr: &str) -> Result<Vec<BTreeMap<String, String>>> {
        let data = self.get(&format!("/api/v1/query?query={}", utf8_percent_encode(expr, NON_ALPHANUMERIC))).await?;
        items(&data["result"]).map(|series| Ok(serde_json::from_value(series["metric"].clone())?)).collect()
    }

    /// Waits until the query runs, each of its selectors finds a series, and those have the labels that it uses.
    pub(super) async fn check(&self, query: &Query) {
        let (selectors, labels) = (query.selectors(), query.labels());
        assert!(!selectors.is_empty(), "{} selects nothing of splitkey's", query.expr);
        let check = async || {
            self.query(&query.expr).await?;
            let mut known = BTreeSet::new();
            for selector in &selectors {
                let series = self.query(selector).await?;
                ensure!(!series.is_empty(), "no series matches {selector}");
                known.extend(series.into_iter().flat_map(BTreeMap::into_keys));
            }
            ensure!(labels.iter().all(|label| known.contains(label)), "it uses {labels:?}, but they have {known:?}");
            Ok(())
        };
        self.process.until(&format!("{} finds its series", query.expr), check).await;
    }

    /// The names of splitkey's own metrics.
    pub(super) async fn metric_names(&self) -> BTreeSet<String> {
        let metadata = self.get("/api/v1/metadata").await.unwrap();
        metadata.as_object().unwrap().keys().filter(|name| name.starts_with("splitkey_")).cloned().collect()
    }
}
