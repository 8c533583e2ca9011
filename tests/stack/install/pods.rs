//! Stands in for the kubelet, which the test cluster lacks.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, Pod, PodTemplateSpec};
use kube::ResourceExt;
use kube::api::{ListParams, PostParams};

use crate::harness::{Cmd, Namespace, Role, RoleBuilder, User};

/// A namespace that admits only Pods of the restricted profile.
pub(super) async fn restrict(ns: &Namespace) {
    ns.kubectl(&["label", "namespace", ns.name(), "pod-security.kubernetes.io/enforce=restricted"]).await;
}

/// One process for each container of a namespace's Deployments, by `DEPLOYMENT/CONTAINER`.
pub(super) struct Pods(pub(super) BTreeMap<String, Role>);

impl Pods {
    /// Starts each container with its own arguments and environment, under its ServiceAccount's token.
    pub(super) async fn spawn(ns: &Namespace) -> Self {
        let mut roles = BTreeMap::new();
        for deployment in ns.api::<Deployment>().list(&ListParams::default()).await.unwrap() {
            let name = deployment.name_any();
            let template = deployment.spec.unwrap().template;
            admit(ns, &name, template.clone()).await;
            let pod = template.spec.unwrap();
            let account = ns.cluster().service_account(ns.name(), &pod.service_account_name.unwrap()).await;
            for container in pod.containers {
                roles.insert(format!("{name}/{}", container.name), run(container, &account));
            }
        }
        Self(roles)
    }

    pub(super) async fn start(ns: &Namespace) -> Self {
        let pods = Self::spawn(ns).await;
        pods.wait_until_ready().await;
        pods
    }

    pub(super) async fn wait_until_ready(&self) {
        for role in self.0.values() {
            role.wait_until_ready().await;
        }
    }

    /// Stops them as a kubelet would, and fails if the API server forbade them anything.
    pub(super) async fn stop_with_nothing_forbidden(self) {
        for (name, role) in &self.0 {
            assert!(role.terminate().await.success(), "{name} did not end cleanly");
            let requests = role.user().requests();
            assert!(requests.clone().to("leases").writes().count() > 0, "{name} never led");
            assert_eq!(requests.forbidden().0, [], "{name}");
        }
    }
}

pub(super) async fn admit(ns: &Namespace, name: &str, template: PodTemplateSpec) {
    let mut pod = Pod { metadata: template.metadata.unwrap(), spec: template.spec, status: None };
    pod.metadata.name = Some(name.to_owned());
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    ns.api::<Pod>().create(&dry_run, &pod).await.expect("the Pod is admitted");
}

/// The harness's own `--metrics-addr` overrides the variable, which names every interface.
fn run(container: Container, account: &User) -> Role {
    let variables = container.env.into_iter().flatten();
    let cmd = variables.fold(Cmd::splitkey(), |cmd, variable| cmd.env(variable.name, variable.value.unwrap()));
    RoleBuilder::new(cmd.args(container.args.unwrap()), account).spawn()
}
