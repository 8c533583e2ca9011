//! Asks the API server whether each role's ServiceAccount may do what the role needs. A test compares this with the chart.

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::Api;
use kube::api::PostParams;

use super::finding::{Check, Finding};
use super::workloads::{OPERATOR, Workload};
use crate::api::{GROUP, TYPED_GROUP};
use crate::cli::cluster::{Cluster, Unread, request};

const AT_ONCE: usize = 16;
const CRDS: &str = "customresourcedefinitions";
const CLUSTER_SCOPED: [&str; 3] = ["recordkinds", "namespaces", CRDS];

/// An API group, some of its resources, and the verbs for each.
type Rule = (&'static str, &'static str, &'static str);

const FOR_ALL: Rule = ("events.k8s.io", "events", "create");
const FOR_OPERATOR: &[Rule] = &[
    (GROUP, "spaces records recordkinds", "get list watch patch"),
    (GROUP, "fleets", "get list watch"),
    (GROUP, "enrollments", "list watch create delete"),
    (GROUP, "spaces/status records/status recordkinds/status fleets/status enrollments/status", "update"),
    ("apps", "controllerrevisions", "get list create delete"),
    ("", "secrets configmaps namespaces", "get list watch"),
];
const FOR_TYPED_RESOURCES: &[Rule] = &[
    (TYPED_GROUP, "*", "get list watch patch"),
    (TYPED_GROUP, "*/status", "update"),
    ("apiextensions.k8s.io", CRDS, "get list watch create update delete"),
];
const FOR_REPLICATOR: &[Rule] = &[
    (GROUP, "replicationgroups spaces", "get list watch"),
    (GROUP, "replicationgroups/status", "update"),
    ("", "secrets configmaps", "get list watch create update patch delete"),
    ("", "namespaces", "list watch"),
];
const FOR_OBSERVER: &[Rule] = &[
    (GROUP, "driftwatches", "get list watch create update patch delete"),
    (GROUP, "driftwatchsets", "list watch"),
    (GROUP, "driftwatches/status driftwatchsets/status", "update"),
    (GROUP, "spaces", "get"),
    ("", "secrets", "get create update"),
    ("", "configmaps", "get"),
];

pub(super) async fn check(cluster: &Cluster, workloads: &[Workload]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for workload in workloads {
        let (check, needed) = (Check::new("rights", workload), needed_by(workload));
        let remedy = format!("grant that to the ServiceAccount {}, as the chart's roles do", workload.account);
        findings.push(match lacking(cluster, workload, &needed).await {
            Ok(lacking) if lacking.is_empty() => check.ok(format_args!("has all {} that it needs", needed.len())),
            Ok(lacking) => check.failed(format_args!("may not {}", lacking.join(", ")), remedy),
            Err(why) => check.unread(why),
        });
    }
    findings
}

fn needed_by(workload: &Workload) -> Vec<ResourceAttributes> {
    let rules = match workload.role.as_str() {
        OPERATOR if workload.has_typed_resources => [FOR_OPERATOR, FOR_TYPED_RESOURCES].concat(),
        OPERATOR => FOR_OPERATOR.to_vec(),
        "replicator" => FOR_REPLICATOR.to_vec(),
        _ => FOR_OBSERVER.to_vec(),
    };
    let mut needed = Vec::new();
    for (group, resources, verbs) in rules.into_iter().chain([FOR_ALL]) {
        for (resource, verb) in resources.split(' ').flat_map(|it| verbs.split(' ').map(move |verb| (it, verb))) {
            let right = right(group, resource, verb);
            if workload.namespaces.is_empty()
                || right.resource.as_deref().is_some_and(|it| CLUSTER_SCOPED.contains(&it))
            {
                needed.push(right);
            } else {
                let within =
                    |namespace: &String| ResourceAttributes { namespace: Some(namespace.clone()), ..right.clone() };
                needed.extend(workload.namespaces.iter().map(within));
            }
        }
    }
    let lease = |verb| ResourceAttributes {
        namespace: Some(workload.deployment.namespace.clone()),
        name: (verb != "create").then(|| workload.lease()),
        ..right("coordination.k8s.io", "leases", verb)
    };
    needed.extend(["create", "get", "update"].map(lease).into_iter().filter(|_| workload.elects_leader));
    needed
}

fn right(group: &str, resource: &str, verb: &str) -> ResourceAttributes {
    let (resource, subresource) = resource.split_once('/').map_or((resource, None), |(it, sub)| (it, Some(sub.into())));
    let [group, resource, verb] = [group, resource, verb].map(|text| Some(text.to_owned()));
    ResourceAttributes { group, resource, subresource, verb, ..ResourceAttributes::default() }
}

/// Describes each right that is denied.
async fn lacking(cluster: &Cluster, workload: &Workload, needed: &[ResourceAttributes]) -> Result<Vec<String>, Unread> {
    let (api, namespace) = (Api::<SubjectAccessReview>::all(cluster.client.clone()), &workload.deployment.namespace);
    let groups =
        [format!("system:serviceaccounts:{namespace}"), "system:serviceaccounts".into(), "system:authenticated".into()];
    let ask = async |right: &ResourceAttributes| {
        let spec = SubjectAccessReviewSpec {
            user: Some(format!("system:serviceaccount:{namespace}:{}", workload.account)),
            groups: Some(groups.to_vec()),
            resource_attributes: Some(right.clone()),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let answer = request("access reviews", api.create(&PostParams::default(), &review)).await?;
        Ok(answer.status.is_none_or(|status| !status.allowed).then(|| describe(right)))
    };
    let answers: Vec<_> = stream::iter(needed).map(ask).buffered(AT_ONCE).try_collect().await?;
    Ok(answers.into_iter().flatten().collect())
}

fn describe(right: &ResourceAttributes) -> String {
    let part = |before: &str, part: &Option<String>| {
        part.as_ref().filter(|part| !part.is_empty()).map(|part| format!("{before}{part}")).unwrap_or_default()
    };
    let ResourceAttributes { verb, resource, group, subresource, namespace, .. } = right;
    [part("", verb), part(" ", resource), part(".", group), part("/", subresource), part(" in ", namespace)].concat()
}
