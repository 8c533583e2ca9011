//! The Enrollments of a namespace.

use anyhow::Result;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::api::v1alpha1::{Enrollment, EnrollmentSpec, REQUESTED_LABEL};
use crate::api::{Decoded, Fields};
use crate::cli::cluster::{Cluster, ClusterArgs, request, resource_of};
use crate::cli::output::warn;
use crate::trust::DeviceKey;

pub(in crate::cli) struct Listed {
    pub(in crate::cli) enrollment: Enrollment,
    /// From the spec, so that it is right even while no operator runs.
    pub(in crate::cli) device: DeviceKey,
}

/// By key, and oldest first for each. One that cannot be read is left out with a warning.
pub(in crate::cli) async fn list(cluster: &Cluster, namespace: &str, space: Option<&str>) -> Result<Vec<Listed>> {
    let params =
        ListParams { field_selector: space.map(|it| format!("spec.spaceRef.name={it}")), ..ListParams::default() };
    let objects = cluster.list(&resource_of::<Enrollment>(), Some(namespace), &params).await?;
    let readable = |object: Decoded| {
        let name = object.name_any();
        Listed::decode(object).inspect_err(|error| warn(format_args!("left out {name}: {error:#}"))).ok()
    };
    let mut all: Vec<_> = objects.into_iter().filter_map(readable).collect();
    all.sort_by_cached_key(|it| (it.enrollment.spec.key.clone(), it.enrollment.seniority()));
    Ok(all)
}

impl Listed {
    fn decode(object: Decoded) -> Result<Self> {
        let spec: EnrollmentSpec = object.spec().and_then(Fields::parse)?;
        let device = spec.public_key.parse()?;
        Ok(Self { enrollment: Enrollment { metadata: object.metadata, spec, status: None }, device })
    }

    pub(in crate::cli) fn spec(&self) -> &EnrollmentSpec {
        &self.enrollment.spec
    }

    /// The other approved Enrollments of its key.
    pub(super) fn rivals<'a>(&'a self, all: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        self.same_key(all).filter(|other| other.enrollment.is_approved() && !std::ptr::eq(*other, self))
    }

    /// Whether it is the oldest approved one for its key. `all` is as [`list`] returns it.
    pub(in crate::cli) fn holds_key(&self, all: &[Self]) -> bool {
        self.same_key(all).find(|it| it.enrollment.is_approved()).is_some_and(|holder| std::ptr::eq(holder, self))
    }

    fn same_key<'a>(&'a self, all: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        let from = all.partition_point(|other| other.spec().key < self.spec().key);
        let alike = all[from..].iter().take_while(|other| other.spec().key == self.spec().key);
        alike.filter(|other| other.spec().space_ref == self.spec().space_ref)
    }

    /// Writes the whole spec, so that the decision applies to the very key and device that were seen.
    pub(super) async fn set_approved(&self, cluster: &Cluster, approved: bool) -> Result<()> {
        let metadata = json!({"uid": self.enrollment.metadata.uid, "labels": {REQUESTED_LABEL: null}});
        let patch =
            Patch::Merge(json!({"metadata": metadata, "spec": EnrollmentSpec { approved, ..self.spec().clone() }}));
        let params = PatchParams { field_manager: Some("splitkey-enrollment".to_owned()), ..PatchParams::default() };
        let api = Api::<Enrollment>::namespaced(cluster.client.clone(), &cluster.namespace);
        request("enrollments", api.patch_metadata(&self.enrollment.name_any(), &params, &patch)).await?;
        Ok(())
    }
}

#[derive(clap::Args)]
pub(in crate::cli) struct Scope {
    /// Only those of this Space
    #[arg(long, env = "SPLITKEY_SPACE")]
    space: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Scope {
    pub(super) async fn read(&self) -> Result<(Cluster, Vec<Listed>)> {
        let mut cluster = self.cluster.connect().await?;
        let space = self.space.as_deref().map(|text| crate::cli::nats::space_name(text, &cluster.namespace));
        if let Some(space) = &space {
            cluster.namespace.clone_from(&space.namespace);
        }
        let all = list(&cluster, &cluster.namespace, space.as_ref().map(|space| &*space.name)).await?;
        Ok((cluster, all))
    }
}

pub(super) fn has_fingerprint(listed: &Listed, text: &str) -> bool {
    listed.device.fingerprint().eq_ignore_ascii_case(text.trim())
}
