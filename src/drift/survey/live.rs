//! The live side: reads each declared resource from its source.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::declared::{Declared, physical_id};
use super::resource;
use crate::api::v1alpha1::NotObservedReason;
use crate::drift::aws::{Failure, GROUPS_PER_CALL, Session};
use crate::drift::children::Child;
use crate::drift::compare::StackContext;
use crate::drift::entity::{Entity, LiveState, Survey, Unobserved};
use crate::drift::identifier::{Account, Candidates, candidates, parent};
use crate::drift::path::Glob;
use crate::drift::siblings::is_seen_in_others;
use crate::drift::template::{Attributes, Deployment, Resolver, TemplateError};
use crate::drift::value::leaves;

/// `DescribeType` is throttled much sooner than reads are.
const SCHEMAS_AT_ONCE: usize = 4;

/// Where a resource is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    CloudControl,
    SecurityGroups,
    Addresses,
}

/// Chooses where a resource is read. For one that is not read at all, the error is its state.
fn reader(type_name: &str, physical_id: &str) -> Result<Reader, LiveState> {
    let is_custom = type_name.starts_with("Custom::")
        || type_name == "AWS::CloudFormation::CustomResource"
        || type_name.starts_with("AWS::CloudFormation::WaitCondition")
        || type_name == "AWS::CDK::Metadata";
    match type_name {
        // A group in the default VPC may go by its name, which Cloud Control can look up.
        "AWS::EC2::SecurityGroup" if physical_id.starts_with("sg-") => Ok(Reader::SecurityGroups),
        _ if resource::is_address(type_name, physical_id) => Ok(Reader::Addresses),
        _ if Child::read_as(type_name).is_some() => Err(unsupported("it is read with its parent's children")),
        _ if is_seen_in_others(type_name) => Err(LiveState::InOthers),
        _ if is_custom => Err(unsupported("it has no state that AWS can return")),
        _ => Ok(Reader::CloudControl),
    }
}

fn unsupported(why: &str) -> LiveState {
    LiveState::NotObserved(Unobserved::new(NotObservedReason::UnsupportedKind, why))
}

/// An entity while it is being read.
struct PendingRead<'a> {
    stack: usize,
    logical_id: &'a str,
    entity: Entity,
    /// None once it has been read, or if it never will be.
    unread: Option<Reader>,
    /// What has been tried in vain.
    tried: Option<Candidates>,
}

pub(super) async fn read(
    session: &Session,
    stacks: &[Declared],
    ownership_tag: &str,
    survey: &mut Survey,
) -> Result<(), TemplateError> {
    let account = stacks.first().and_then(|stack| stack.deployment.account.as_deref()).unwrap_or_default();
    let mut pending_reads = pending_reads(stacks);
    declare(stacks, &mut pending_reads)?;
    resolve(stacks, &mut pending_reads)?;
    let gaps = fetch_schemas(session, account, &mut pending_reads).await;
    survey.lacks_schemas_for_now = gaps.iter().any(|unobserved| unobserved.reason == NotObservedReason::Throttled);
    survey.warnings.extend(gaps.first().map(|first| {
        format!("no schema for {} of the types, so read-only values may show as undeclared: {first}", gaps.len())
    }));
    // An identifier may need another resource's attribute, so each round of reads can make another possible.
    let account = Account { region: &session.region, id: account };
    while read_round(session, &mut pending_reads, account).await {
        resolve(stacks, &mut pending_reads)?;
    }
    if read_listed(session, &mut pending_reads).await {
        resolve(stacks, &mut pending_reads)?;
    }

    let kms_aliases = kms_aliases(session, &pending_reads).await;
    let stack_context = |stack: &Declared| StackContext {
        region: session.region.clone(),
        account: account.id.to_owned(),
        stack_name: stack.deployment.stack_name.clone().unwrap_or_default(),
        deployed_at: stack.updated_at,
        stack_tags: stack.tags.clone(),
        kms_aliases: kms_aliases.clone(),
        ownership_tag: Some(Glob::new(ownership_tag)),
    };
    let settings: Vec<_> = stacks.iter().map(|stack| Arc::new(stack_context(stack))).collect();
    survey.entities.extend(
        pending_reads
            .into_iter()
            .map(|pending| Entity { stack_context: settings[pending.stack].clone(), ..pending.entity }),
    );
    Ok(())
}

/// The declared resources, as far as they are known with no read.
pub(super) fn unread(stacks: &[Declared]) -> Result<Vec<Entity>, TemplateError> {
    let mut pending_reads = pending_reads(stacks);
    resolve(stacks, &mut pending_reads)?;
    Ok(pending_reads.into_iter().map(|pending| pending.entity).collect())
}

fn pending_reads(stacks: &[Declared]) -> Vec<PendingRead<'_>> {
    let mut pending_reads = Vec::new();
    for (position, stack) in stacks.iter().enumerate() {
        let stack_name = stack.deployment.stack_name.clone().unwrap_or_default();
        let stack_context = Arc::new(StackContext { stack_name, ..StackContext::default() });
        for (logical_id, resource) in &stack.template.resources {
            let id = physical_id(&stack.deployment, logical_id);
            let (unread, live_state) =
                match id.clone().map_err(LiveState::from).and_then(|id| reader(&resource.type_name, id)) {
                    Ok(reader) => (Some(reader), unsupported("part of its Cloud Control identifier is unknown")),
                    Err(live_state) => (None, live_state),
                };
            let name = format!("{}{logical_id}", stack.prefix);
            let bare = Entity::bare(&name, &resource.type_name, id.unwrap_or_default(), live_state);
            let entity = Entity { stack_context: stack_context.clone(), ..bare };
            pending_reads.push(PendingRead { stack: position, logical_id, entity, unread, tried: None });
        }
    }
    pending_reads
}

/// Evaluates what depends on no other read, so that a failed read never looks like a deployment.
fn declare(stacks: &[Declared], pending_reads: &mut [PendingRead<'_>]) -> Result<(), TemplateError> {
    let (mut pending_reads, attributes) = (pending_reads.iter_mut(), Attributes::new());
    for Declared { template, deployment, .. } in stacks {
        let deployment = Deployment { exports: BTreeMap::new(), ..deployment.clone() };
        let mut resolver = Resolver::new(template, &deployment, &attributes);
        for (resource, pending) in template.resources.values().zip(&mut pending_reads) {
            pending.entity.declaration = resolver.properties(&resource.properties)?;
        }
    }
    Ok(())
}

/// Evaluates every resource's properties with the live models read so far.
fn resolve(stacks: &[Declared], pending_reads: &mut [PendingRead<'_>]) -> Result<(), TemplateError> {
    for pending_reads in pending_reads.chunk_by_mut(|left, right| left.stack == right.stack) {
        let Declared { template, deployment, nested, .. } = &stacks[pending_reads[0].stack];
        let models = pending_reads.iter().filter_map(|pending| Some((pending.logical_id, pending.entity.live()?)));
        let attributes: Attributes<'_> = models.chain(nested.iter().map(|(name, it)| (name.as_str(), it))).collect();
        let mut resolver = Resolver::new(template, deployment, &attributes);
        let properties = template.resources.values().map(|resource| resolver.properties(&resource.properties));
        for (declared, pending) in properties.collect::<Result<Vec<_>, _>>()?.into_iter().zip(pending_reads) {
            pending.entity.declared = declared;
        }
    }
    Ok(())
}

/// Fetches the schemas of the types, and returns why any could not be fetched.
async fn fetch_schemas(session: &Session, account: &str, pending_reads: &mut [PendingRead<'_>]) -> Vec<Unobserved> {
    let fetches = stream::iter(unread_types(pending_reads))
        .map(|name| async move { (session.schema(account, &name).await, name) });
    let (mut schemas, mut gaps) = (HashMap::new(), Vec::new());
    for (schema, name) in fetches.buffered(SCHEMAS_AT_ONCE).collect::<Vec<_>>().await {
        match schema.map_err(Failure::unobserved) {
            Ok(schema) => drop(schemas.insert(name, schema)),
            Err(unobserved) => gaps.extend(unobserved.reason.is_failure().then_some(unobserved)),
        }
    }
    for pending in pending_reads {
        pending.entity.schema = schemas.get(&pending.entity.type_name).cloned().unwrap_or_default();
    }
    gaps
}

/// Reads what can be read now, and says whether there was anything.
async fn read_round(session: &Session, pending_reads: &mut [PendingRead<'_>], account: Account<'_>) -> bool {
    let (mut groups, mut singles) = (Vec::new(), Vec::new());
    for (position, PendingRead { entity, unread, tried, .. }) in pending_reads.iter_mut().enumerate() {
        match unread {
            Some(Reader::SecurityGroups) => groups.push((position, entity.physical_id.clone())),
            Some(Reader::Addresses) => singles.push(position),
            Some(Reader::CloudControl) => {
                let next = candidates(entity, account);
                if next.is_some() && next != *tried {
                    *tried = next;
                    singles.push(position);
                }
            }
            None => {}
        }
    }
    let all = &*pending_reads;
    let read_one = |position: usize| async move {
        let PendingRead { entity, tried, .. } = &all[position];
        match tried {
            Some(candidates) => (position, resource::by_identifier(session, &entity.type_name, candidates).await),
            None => (position, Some(resource::by_address(session, entity).await)),
        }
    };
    let groups = join_all(groups.chunks(GROUPS_PER_CALL).map(|batch| read_groups(session, batch)));
    let singles = stream::iter(singles).map(read_one).buffer_unordered(session.concurrency);
    let (groups, singles) = tokio::join!(groups, singles.collect::<Vec<_>>());
    let singles = singles.into_iter().filter_map(|(position, state)| Some((position, state?)));
    settle(pending_reads, singles.chain(groups.into_iter().flatten()).collect())
}

/// Looks for each resource that is still unread in a listing, and says whether there was any.
async fn read_listed(session: &Session, pending_reads: &mut [PendingRead<'_>]) -> bool {
    let mut by_listing = BTreeMap::<_, Vec<_>>::new();
    for (position, PendingRead { entity, .. }) in pending_reads.iter().enumerate().filter(|(_, it)| it.unread.is_some())
    {
        let listing = (entity.type_name.clone(), parent(entity).map(|model| model.to_string()));
        by_listing.entry(listing).or_default().push(position);
    }
    let all = &*pending_reads;
    let read = |positions: Vec<usize>| async move {
        let first = &all[positions[0]].entity;
        let listed = &session.identifiers(&first.type_name, parent(first).as_ref()).await;
        let read_one = |position: usize| async move {
            (position, resource::by_listing(session, &all[position].entity, listed).await)
        };
        join_all(positions.into_iter().map(read_one)).await
    };
    let states = join_all(by_listing.into_values().map(read)).await;
    settle(pending_reads, states.into_iter().flatten().collect())
}

fn settle(pending_reads: &mut [PendingRead<'_>], states: Vec<(usize, LiveState)>) -> bool {
    let any = !states.is_empty();
    for (position, state) in states {
        (pending_reads[position].entity.live_state, pending_reads[position].unread) = (state, None);
    }
    any
}

fn unread_types(pending_reads: &[PendingRead<'_>]) -> BTreeSet<String> {
    pending_reads
        .iter()
        .filter(|pending| pending.unread.is_some())
        .map(|pending| pending.entity.type_name.clone())
        .collect()
}

async fn read_groups(session: &Session, batch: &[(usize, String)]) -> Vec<(usize, LiveState)> {
    let ids: Vec<_> = batch.iter().map(|(_, id)| id.clone()).collect();
    let models = session.security_groups(&ids).await;
    let model = |id| models.as_ref().map_err(Clone::clone)?.get(id).cloned().ok_or(Failure::Absent);
    batch
        .iter()
        .map(|(position, id)| (*position, model(id).map_or_else(LiveState::from, LiveState::Observed)))
        .collect()
}

/// The keys behind the aliases that templates name. Where one cannot be read, that value stays unverified.
async fn kms_aliases(session: &Session, pending_reads: &[PendingRead<'_>]) -> BTreeMap<String, String> {
    let mut aliases = BTreeSet::new();
    for entity in
        pending_reads.iter().map(|pending| &pending.entity).filter(|entity| entity.type_name != "AWS::KMS::Alias")
    {
        let names = leaves(&entity.declared).into_iter().filter_map(|leaf| leaf.as_str()?.rsplit(':').next());
        aliases.extend(names.filter(|name| name.starts_with("alias/")).map(str::to_owned));
    }
    let targets = aliases.into_iter().map(|alias| async move {
        let model = session.resource("AWS::KMS::Alias", &alias).await.ok()?;
        Some((alias, model["TargetKeyId"].as_str()?.rsplit('/').next()?.to_owned()))
    });
    join_all(targets).await.into_iter().flatten().collect()
}
