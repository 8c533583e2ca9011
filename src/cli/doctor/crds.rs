//! Compares the cluster's CRDs with this binary's.

use std::collections::BTreeSet;

use futures::future::join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::finding::{Check, Finding, Verdict};
use crate::api;
use crate::cli::cluster::{Cluster, request};
use crate::cli::output::examples;

const INSTALL: &str = "upgrade the chart, or run `splitkey crds | kubectl apply --server-side -f -`";
const SAME_RELEASE: &str = "use the command line of the release that is installed, or install this one's CRDs";
/// Without these only a sidecar is of no use.
const OPTIONAL: [&str; 3] = ["ReplicationGroup", "DriftWatch", "DriftWatchSet"];

pub(super) async fn check(cluster: &Cluster) -> Vec<Finding> {
    let (api, wanted) = (Api::<Crd>::all(cluster.client.clone()), api::crds());
    let one = async |wanted: &Crd| {
        let name = wanted.name_any();
        match request("CRDs", api.get_opt(&name)).await {
            Ok(found) => judge(wanted, found.as_ref()),
            Err(why) => Check::new("crds", name).unread(why),
        }
    };
    let mut findings = join_all(wanted.iter().map(one)).await;
    findings.retain(|finding| finding.verdict != Verdict::Ok);
    if findings.is_empty() {
        findings.push(Check::new("crds", api::GROUP).ok(format_args!("all {} match this binary", wanted.len())));
    }
    findings
}

fn judge(wanted: &Crd, found: Option<&Crd>) -> Finding {
    let check = Check::new("crds", wanted.name_any());
    let Some(found) = found else {
        let is_optional = OPTIONAL.contains(&wanted.spec.names.kind.as_str());
        return if is_optional { check.warning("missing", INSTALL) } else { check.failed("missing", INSTALL) };
    };
    let [wanted, found] = [wanted, found].map(schema_of);
    let [lacking, unknown] = [(&wanted, &found), (&found, &wanted)].map(|(one, other)| fields_only_in(one, other));
    if !lacking.is_empty() {
        check.failed(format_args!("lacks {}, which the API server would drop", examples(&lacking)), INSTALL)
    } else if !unknown.is_empty() {
        check.warning(format_args!("has {}, which this binary does not know", examples(&unknown)), SAME_RELEASE)
    } else if wanted != found {
        check.warning("has the same fields, with other rules or defaults", SAME_RELEASE)
    } else {
        check.ok("matches")
    }
}

/// Without its descriptions, which change no behaviour.
fn schema_of(crd: &Crd) -> Value {
    fn strip(schema: &mut Value) {
        let Some(members) = schema.as_object_mut() else { return };
        members.retain(|name, member| name != "description" || !member.is_string());
        members.values_mut().for_each(strip);
    }
    let version = crd.spec.versions.iter().find(|version| version.name == api::VERSION && version.served);
    let mut schema = json!(version.and_then(|version| version.schema.as_ref()?.open_api_v3_schema.as_ref()));
    strip(&mut schema);
    schema
}

/// The outermost fields of `one` that `other` lacks, as paths.
fn fields_only_in(one: &Value, other: &Value) -> Vec<String> {
    let mut paths = BTreeSet::new();
    for (name, field) in one["properties"].as_object().into_iter().flatten() {
        match &other["properties"][name] {
            Value::Null => drop(paths.insert(name.clone())),
            counterpart => paths.extend(fields_only_in(field, counterpart).iter().map(|path| format!("{name}.{path}"))),
        }
    }
    if one["items"].is_object() {
        paths.extend(fields_only_in(&one["items"], &other["items"]));
    }
    paths.into_iter().collect()
}
