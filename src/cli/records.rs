//! The Records of a cluster, generic and typed alike.

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ApiResource, GroupVersionKind, ListParams};

use super::cluster::{Cluster, ClusterArgs, Unread, optional, request, resource_of};
use super::output::warn;
use crate::api::v1alpha1::{Record, RecordStatus, SpaceRef};
use crate::api::{Decoded, Fields, ONLINE, ObjectName, READY, TYPED_GROUP, VERSION, printable};
use crate::lifecycle::RecordId;
use crate::record::{RecordObject, Secrets, Summary};

/// Requests to the API server at one time.
pub(super) const CONCURRENCY: usize = 8;

/// The reason given for an edit that no status describes yet.
pub(super) const NOT_SEEN: (&str, &str) =
    ("NotSeenYet", "the operator has not reported on this edit: if that lasts, check that it runs");

#[derive(clap::Args)]
#[command(next_help_heading = "Which Records")]
pub(super) struct Selection {
    /// Only those with these labels, as for kubectl: ring=1,shop!=berlin
    #[arg(short = 'l', long, env = "SPLITKEY_SELECTOR")]
    pub(super) selector: Option<String>,
    /// Only those of this Space, as NAME or NAMESPACE/NAME
    #[arg(long, env = "SPLITKEY_SPACE")]
    space: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, env = "SPLITKEY_ALL_NAMESPACES")]
    pub(super) all_namespaces: bool,
    #[command(flatten)]
    pub(super) cluster: ClusterArgs,
}

impl Selection {
    /// `None` for all.
    pub(super) fn namespace<'a>(&self, cluster: &'a Cluster) -> Option<&'a str> {
        (!self.all_namespaces).then_some(&cluster.namespace)
    }

    pub(super) fn params(&self) -> ListParams {
        ListParams { label_selector: self.selector.clone(), ..ListParams::default() }
    }

    pub(super) fn is_narrowed(&self) -> bool {
        self.selector.is_some() || self.space.is_some()
    }

    pub(super) fn takes_space(&self, space: &ObjectName) -> bool {
        self.space.as_ref().is_none_or(|wanted| *wanted == space.name || ObjectName::parse(wanted) == *space)
    }

    /// Reads `spaceRef` alone, so it also answers for a Record whose other fields cannot be read.
    pub(super) fn may_take(&self, record: &Decoded) -> bool {
        let read = || Fields::of(record.spec().ok()?.take_text("spaceRef")?).and_then(Fields::parse::<SpaceRef>).ok();
        let namespace = record.metadata.namespace.as_deref().unwrap_or_default();
        self.space.is_none() || read().is_none_or(|space| self.takes_space(&space.resolve(namespace)))
    }

    pub(super) async fn list(&self, cluster: &Cluster) -> Result<Vec<ListedRecord>> {
        let mut members = list(cluster, self.namespace(cluster), &self.params()).await?;
        members.retain(|member| self.takes_space(member.object.space()));
        Ok(members)
    }

    /// An object's name, with its namespace where that is not plain.
    pub(super) fn name(&self, cluster: &Cluster, name: &ObjectName) -> String {
        if self.namespace(cluster) == Some(&name.namespace) { name.name.clone() } else { name.to_string() }
    }

    /// `lobby` or `thermostat/lobby`, after `shop:` when several namespaces are shown.
    pub(super) fn record_name(&self, id: &RecordId) -> String {
        if self.all_namespaces { format!("{}:{}", id.namespace(), id.short_name()) } else { id.short_name() }
    }
}

/// Whether `NAME` or `KIND/NAME` means this Record. A bare name fits any kind.
pub(super) fn is_named(id: &RecordId, text: &str) -> bool {
    let (kind, name) = text.split_once('/').unwrap_or((id.resource(), text));
    name == id.name() && kind.eq_ignore_ascii_case(id.resource())
}

pub(super) struct ListedRecord {
    pub(super) object: RecordObject,
    pub(super) status: RecordStatus,
    pub(super) resource_version: String,
}

impl ListedRecord {
    /// The `spec.kind` of a typed resource is left empty: only its RecordKind, which not everyone may read, says it.
    pub(super) fn decode(object: Decoded, resource: &str) -> Result<Self> {
        let name = ObjectName::of(&object.metadata);
        let resource_version = object.metadata.resource_version.clone().unwrap_or_default();
        let (object, status) =
            RecordObject::decode(object, resource, (resource != RecordObject::GENERIC).then_some("")).with_context(
                || format!("cannot read the {resource} {name}: use the splitkey that matches the CRDs"),
            )?;
        Ok(Self { object, status, resource_version })
    }

    /// Whether the status describes the spec as it is now.
    pub(super) fn is_seen(&self) -> bool {
        self.status.observation.observed_generation == self.object.generation
    }

    pub(super) fn summary(&self) -> Summary {
        if self.is_seen() {
            Summary::of(&self.status.observation, self.status.stale_projection)
        } else {
            Summary::Pending
        }
    }

    /// Its secrets as the operator last sealed them.
    pub(super) fn secrets(&self) -> Secrets {
        Secrets::Unread(self.status.secrets.clone())
    }

    /// The reason and message of `Online`, if that is false.
    pub(super) fn offline(&self) -> Option<(&str, &str)> {
        let online = self.status.observation.condition(ONLINE).filter(|online| online.status == "False")?;
        Some((&online.reason, &online.message))
    }

    /// The reason and message of `Ready`.
    pub(super) fn why(&self) -> (&str, &str) {
        let ready = self.status.observation.condition(READY).filter(|_| self.is_seen());
        ready.map_or(NOT_SEEN, |ready| (&ready.reason, &ready.message))
    }
}

/// `Record` and each typed resource. Discovery is open to every user, as CRDs and RecordKinds are not.
pub(super) async fn resources(cluster: &Cluster) -> Result<Vec<ApiResource>, Unread> {
    let group = format!("{TYPED_GROUP}/{VERSION}");
    let served = request(&group, cluster.client.list_api_group_resources(&group)).await.map(|list| list.resources);
    let typed = optional(served)?.into_iter().flatten().filter(|served| !served.name.contains('/')).map(|served| {
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(TYPED_GROUP, VERSION, &served.kind), &served.name)
    });
    Ok([resource_of::<Record>()].into_iter().chain(typed).collect())
}

/// Each resource that can be listed, with its objects. A typed one that is forbidden is left out with a warning.
pub(super) async fn list_each(
    cluster: &Cluster,
    namespace: Option<&str>,
    params: &ListParams,
) -> Result<Vec<(ApiResource, Vec<Decoded>)>> {
    let lists = stream::iter(resources(cluster).await?).map(async |resource| {
        let listed = cluster.list(&resource, namespace, params).await;
        let listed = if resource.kind == RecordObject::GENERIC { Some(listed?) } else { optional(listed)? };
        Ok::<_, Unread>(listed.map(|objects| (resource, objects)))
    });
    Ok(lists.buffered(CONCURRENCY).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

/// Each Record, or why it cannot be read.
async fn try_list(
    cluster: &Cluster,
    namespace: Option<&str>,
    params: &ListParams,
) -> Result<impl Iterator<Item = (RecordId, Result<ListedRecord>)> + use<>> {
    Ok(list_each(cluster, namespace, params).await?.into_iter().flat_map(|(resource, objects)| {
        objects
            .into_iter()
            .map(move |object| (id_of(&object, &resource.kind), ListedRecord::decode(object, &resource.kind)))
    }))
}

pub(super) fn id_of(object: &Decoded, resource: &str) -> RecordId {
    let ObjectName { namespace, name } = ObjectName::of(&object.metadata);
    RecordId::new(resource, &namespace, &name)
}

/// A Record that cannot be read is left out, with a warning that names it.
pub(super) async fn list(cluster: &Cluster, namespace: Option<&str>, params: &ListParams) -> Result<Vec<ListedRecord>> {
    let members = try_list(cluster, namespace, params).await?;
    Ok(members.filter_map(|(_, member)| member.inspect_err(warn_left_out).ok()).collect())
}

/// Like [`list`], for a caller that cannot do without any of them.
pub(super) async fn list_all(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<ListedRecord>> {
    let mut all = Vec::new();
    for resource in resources(cluster).await? {
        for object in cluster.list(&resource, namespace, &ListParams::default()).await? {
            all.push(ListedRecord::decode(object, &resource.kind)?);
        }
    }
    Ok(all)
}

fn warn_left_out(error: &anyhow::Error) {
    warn(printable(&format!("left out: {error:#}")));
}

/// The one Record of the current namespace that `NAME` or `KIND/NAME` means.
pub(super) async fn find(cluster: &Cluster, text: &str) -> Result<ListedRecord> {
    let name = text.rsplit('/').next().unwrap_or(text);
    let params = ListParams::default().fields(&format!("metadata.name={name}"));
    let found = try_list(cluster, Some(&cluster.namespace), &params).await?.filter(|(id, _)| is_named(id, text));
    let mut found = found.map(|(_, member)| member).collect::<Result<Vec<_>>>()?;
    if let [one, other, ..] = found.as_slice() {
        let [one, other] = [one, other].map(|member| member.object.id.resource().to_lowercase());
        bail!("several Records are named {name}: say {one}/{name} or {other}/{name}");
    }
    found.pop().with_context(|| format!("there is no Record {text} in {}: check the name and -n", cluster.namespace))
}
