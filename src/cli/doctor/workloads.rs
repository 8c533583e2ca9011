//! Finds the roles that the chart, or the manifests made from it, have deployed.

use std::fmt;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Container;
use kube::Api;
use kube::api::ListParams;

use super::finding::{Check, Finding};
use crate::api::ObjectName;
use crate::cli::cluster::{Cluster, Unread, request};

const SELECTOR: &str = "app.kubernetes.io/name=splitkey";
pub(super) const OPERATOR: &str = "operator";
const ROLES: [&str; 3] = [OPERATOR, "replicator", "observer"];

/// One container that runs a role.
pub(super) struct Workload {
    pub(super) deployment: ObjectName,
    pub(super) role: String,
    pub(super) account: String,
    pub(super) shard: Option<String>,
    /// Empty means all.
    pub(super) namespaces: Vec<String>,
    pub(super) has_typed_resources: bool,
    pub(super) elects_leader: bool,
    /// Its image's tag.
    version: Option<String>,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.role, self.deployment)
    }
}

impl Workload {
    pub(super) fn lease(&self) -> String {
        ["splitkey", &self.role].into_iter().chain(self.shard.as_deref()).collect::<Vec<_>>().join("-")
    }

    pub(super) fn serves(&self, namespace: &str, shard: Option<&str>) -> bool {
        let watches = self.namespaces.is_empty() || self.namespaces.iter().any(|served| served == namespace);
        self.role == OPERATOR && self.shard.as_deref() == shard && watches
    }
}

pub(super) async fn find(cluster: &Cluster) -> Result<Vec<Workload>, Unread> {
    let (api, params) = (Api::<Deployment>::all(cluster.client.clone()), ListParams::default().labels(SELECTOR));
    Ok(request("deployments", api.list(&params)).await?.iter().flat_map(workloads_of).collect())
}

fn workloads_of(deployment: &Deployment) -> impl Iterator<Item = Workload> {
    let pod = deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    pod.into_iter().flat_map(|pod| &pod.containers).filter_map(move |container| {
        let role = container.args.as_ref()?.first().filter(|first| ROLES.contains(&first.as_str()))?;
        let namespaces = flag(container, "namespaces").into_iter().flat_map(|list| list.split(','));
        Some(Workload {
            deployment: ObjectName::of(&deployment.metadata),
            role: role.clone(),
            account: pod?.service_account_name.clone().unwrap_or_else(|| "default".to_owned()),
            shard: flag(container, "shard").map(str::to_owned),
            namespaces: namespaces.map(str::to_owned).collect(),
            has_typed_resources: flag(container, "typed-resources") != Some("false"),
            elects_leader: container.args.iter().flatten().any(|arg| arg == "--leader-elect")
                || flag(container, "leader-elect") == Some("true"),
            version: container.image.as_deref().and_then(tag_of).map(str::to_owned),
        })
    })
}

fn tag_of(image: &str) -> Option<&str> {
    Some(image.split('@').next()?.rsplit('/').next()?.split_once(':')?.1)
}

/// A flag's value, from `--name=value`, from `--name value`, or else from its variable.
fn flag<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    let (args, flag) = (container.args.as_deref().unwrap_or_default(), format!("--{name}"));
    let joined = args.iter().find_map(|arg| arg.strip_prefix(&flag)?.strip_prefix('='));
    let apart = || args.iter().skip_while(|arg| **arg != flag).nth(1).map(String::as_str);
    let variable = format!("SPLITKEY_{}", name.to_uppercase().replace('-', "_"));
    let from_env = || container.env.iter().flatten().find(|it| it.name == variable)?.value.as_deref();
    joined.or_else(apart).or_else(from_env).filter(|value| !value.is_empty())
}

pub(super) fn check(workloads: &Result<Vec<Workload>, Unread>) -> Vec<Finding> {
    let check = Check::new("deployment", OPERATOR);
    let workloads = match workloads {
        Ok(workloads) if workloads.is_empty() => {
            let remedy = "install the chart. Of an operator that runs another way, rights and Lease are not checked";
            return vec![check.warning(format_args!("none has the label {SELECTOR}"), remedy)];
        }
        Ok(workloads) => workloads,
        Err(why) => return vec![check.unread(why)],
    };
    let has_default = workloads.iter().any(|it| it.role == OPERATOR && it.shard.is_none());
    let lack = check.failed("none runs the default shard, which alone serves RecordKinds", "run one without --shard");
    workloads.iter().filter_map(version).chain((!has_default).then_some(lack)).collect()
}

fn version(workload: &Workload) -> Option<Finding> {
    let (check, version) = (Check::new("version", workload), workload.version.as_ref()?);
    let own = env!("CARGO_PKG_VERSION");
    Some(if version == own {
        check.ok(version)
    } else {
        check.warning(
            format_args!("its image is tagged {version}, and this binary is {own}"),
            "use the command line of that release",
        )
    })
}
