//! Checks an edit of a kind's schema against its Records' values. Those of other shards are read from the API server.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;

use futures::TryStreamExt;
use kube::Api;

use crate::api::{Decoded, Problem, Reason};
use crate::lifecycle::RecordId;
use crate::operator::pages::pages;
use crate::operator::shared::Operator;
use crate::operator::typed_crd::RecordResource;
use crate::record::{CompactStatus, KindEdit, RecordObject, ValueSources};
use crate::runtime::status;

pub(super) async fn check(operator: &Operator, edit: &KindEdit<'_>) -> Result<(), Problem> {
    let sources = &mut ValueSources::default();
    check_records(operator, edit, &operator.read(|index| index.records_of_kind(edit.name)), sources).await?;
    let places: BTreeSet<_> = operator.read(|index| {
        edit.records.iter().filter(|id| index.is_stub(id)).map(|id| (id.resource(), id.namespace())).collect()
    });
    for (resource, namespace) in places {
        let unwatched =
            || Problem::new(Reason::KubernetesError, format!("the {resource} objects cannot be listed yet"));
        let resource = operator.resources.get(resource).ok_or_else(unwatched)?;
        let mut pages = pin!(pages(api(operator, &resource, namespace)));
        while let Some(page) = pages.try_next().await? {
            let records = page.into_iter().filter_map(|object| Some(Arc::new(decode(&resource, object)?.0)));
            let records: Vec<_> = records.filter(|record| record.spec.kind == edit.name).collect();
            check_records(operator, edit, &records, sources).await?;
        }
    }
    Ok(())
}

/// `sources` keeps what has been read for earlier Records.
async fn check_records(
    operator: &Operator,
    edit: &KindEdit<'_>,
    records: &[Arc<RecordObject>],
    sources: &mut ValueSources,
) -> Result<(), Problem> {
    for record in records {
        let own = operator.read(|index| index.sources_of(record)).unwrap_or_default();
        sources.statuses.extend(own.statuses);
        sources.fleets.extend(own.fleets);
        let unread: Vec<_> = record.config_maps().filter(|name| !sources.config_maps.contains_key(name)).collect();
        operator.read_config_maps(unread, sources).await?;
        for id in record.bound_records().collect::<Vec<_>>() {
            if !sources.statuses.contains_key(&id) && operator.read(|index| index.is_stub(&id)) {
                let value = read_status(operator, &id).await?.and_then(|status| status.value);
                sources.statuses.extend(value.map(|value| (id, value)));
            }
        }
    }
    edit.check_values(records, sources)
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
