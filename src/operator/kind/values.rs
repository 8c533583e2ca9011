//! Checks an edit of a kind's schema against its Records' values. Those of other shards are read from the API server.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;

use futures::TryStreamExt;
use internment::ArcIntern;
use kube::Api;

use crate::api::{Decoded, ObjectName, Problem, Reason};
use crate::index::FleetHistory;
use crate::lifecycle::{HeldRevision, RecordId};
use crate::operator::fleet::read_history;
use crate::operator::pages::pages;
use crate::operator::shared::Operator;
use crate::operator::typed_crd::RecordResource;
use crate::record::{CompactStatus, KindEdit, RecordObject, ValueSources};
use crate::runtime::status;

pub(super) async fn check(operator: &Operator, edit: &KindEdit<'_>) -> Result<(), Problem> {
    let mut checker = Checker { operator, edit, sources: ValueSources::default(), fleets: HashMap::new() };
    let own: Vec<_> = operator.read(|index| {
        index
            .records_of_kind(edit.name)
            .map(|it| (it.object().clone(), it.status().fleet_revision_id.clone()))
            .collect()
    });
    checker.check(&own).await?;
    let places: BTreeSet<_> = operator.read(|index| {
        edit.records.iter().filter(|id| index.is_stub(id)).map(|id| (id.resource(), id.namespace())).collect()
    });
    for (resource, namespace) in places {
        let unwatched =
            || Problem::new(Reason::KubernetesError, format!("the {resource} objects cannot be listed yet"));
        let resource = operator.resources.get(resource).ok_or_else(unwatched)?;
        let mut pages = pin!(pages(api(operator, &resource, namespace)));
        while let Some(page) = pages.try_next().await? {
            let records = page.into_iter().filter_map(|object| decode(&resource, object));
            let of_kind = records.filter(|(record, _)| record.spec.kind == edit.name);
            let listed: Vec<_> = of_kind.map(|(it, status)| (Arc::new(it), status.fleet_revision_id.clone())).collect();
            checker.check(&listed).await?;
        }
    }
    Ok(())
}

/// A Record, and for a member the revision that it holds.
type Checked = (Arc<RecordObject>, Option<ArcIntern<HeldRevision>>);

/// Keeps what has been read for earlier Records.
struct Checker<'a> {
    operator: &'a Operator,
    edit: &'a KindEdit<'a>,
    sources: ValueSources,
    fleets: HashMap<ObjectName, FleetHistory>,
}

impl Checker<'_> {
    async fn check(&mut self, records: &[Checked]) -> Result<(), Problem> {
        for (record, _) in records {
            self.read_sources(record).await?;
        }
        let with_revisions = records.iter().map(|(record, held)| {
            let history = record.fleet().and_then(|name| self.fleets.get(name));
            (&**record, history.map(|history| history.open_to(held.as_deref())).unwrap_or_default())
        });
        self.edit.check_values(with_revisions, &mut self.sources)
    }

    async fn read_sources(&mut self, record: &RecordObject) -> Result<(), Problem> {
        let Self { operator, sources, fleets, .. } = self;
        if let Some(fleet) = record.fleet().filter(|fleet| !fleets.contains_key(fleet)) {
            fleets.insert(fleet.clone(), read_history(operator, fleet).await?);
        }
        let unread: Vec<_> = record.config_maps().filter(|name| !sources.config_maps.contains_key(name)).collect();
        operator.read_config_maps(unread, sources).await?;
        sources.statuses.extend(operator.read(|index| index.bound_statuses(record)).statuses);
        for id in record.bound_records().collect::<Vec<_>>() {
            if !sources.statuses.contains_key(&id) && operator.read(|index| index.is_stub(&id)) {
                let value = read_status(operator, &id).await?.and_then(|status| status.value);
                sources.statuses.extend(value.map(|value| (id, value)));
            }
        }
        Ok(())
    }
}

async fn read_status(operator: &Operator, id: &RecordId) -> Result<Option<CompactStatus>, Problem> {
    let Some(resource) = operator.resources.get(id.resource()) else { return Ok(None) };
    let object = status::read(&api(operator, &resource, id.namespace()), id.name()).await?;
    Ok(object.and_then(|object| Some(decode(&resource, object)?.1)))
}

fn api(operator: &Operator, resource: &RecordResource, namespace: &str) -> Api<Decoded> {
    Api::namespaced_with(operator.context.client.clone(), namespace, &resource.api_resource)
}

fn decode(resource: &RecordResource, object: Decoded) -> Option<(RecordObject, CompactStatus)> {
    let typed_kind = resource.typed.as_ref().map(|typed| typed.kind.as_str());
    let (record, status) = RecordObject::decode(object, &resource.api_resource.kind, typed_kind).ok()?;
    Some((record, status.into()))
}
