//! How the resources of a stack show in one another's live models.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::compare::Siblings;
use super::entity::{Entity, LiveState};
use super::rules::{ContributionRule, Rules};
use super::value::{elements, is_unresolved, number};

pub(crate) const SUBSCRIPTION: &str = "AWS::SNS::Subscription";

/// How the other resources of the stack affect one entity.
#[derive(Default)]
pub(crate) struct Relations {
    pub(crate) siblings: Siblings,
    /// Elements that others declare on its behalf, by the name of the list.
    declared: Vec<(&'static str, Value)>,
    /// For an entity that is seen only in others: whether it names some, and every one was observed.
    pub(crate) hosts_observed: bool,
}

impl Relations {
    /// The entity's declared properties, with what others declare for it.
    pub(crate) fn complete(&self, declared: &Value) -> Value {
        let mut declared = declared.clone();
        for (list, element) in &self.declared {
            let pending =
                declared.as_object_mut().map(|fields| fields.entry(*list).or_insert(Value::Array(Vec::new())));
            if let Some(Value::Array(items)) = pending {
                items.push(element.clone());
            }
        }
        declared
    }
}

/// Whether resources of this type are compared as part of others, and never read.
pub(crate) fn is_seen_in_others(type_name: &str) -> bool {
    Rules::of(type_name).contributions().any(|rule| rule.declares)
}

/// One entry for each entity, in order. `neighbours` are of other stacks.
pub(crate) fn relate(entities: &[Entity], neighbours: &[Entity]) -> Vec<Relations> {
    let index = Index::of(entities);
    let mut relations: Vec<_> = entities.iter().map(|_| Relations::default()).collect();
    for (position, entity) in entities.iter().enumerate() {
        let mut hosts = Vec::new();
        for (rule, name) in attachments(entity) {
            let host = index.find(&rule.to, name);
            hosts.push(host.is_some_and(|host| entities[host].live().is_some()));
            if let Some(host) = host {
                contribute(rule, entity, &mut relations[host]);
            }
        }
        relations[position].hosts_observed = !hosts.is_empty() && hosts.iter().all(|observed| *observed);
        for parent in parents(entity, &index).into_iter().map(|parent| &entities[parent]) {
            relations[position].siblings.inherits.extend(parent.live().cloned());
            relations[position].siblings.inherited_declarations.push(parent.declaration.clone());
        }
        if let Some((target, path, range)) = scaling(entity, entities) {
            relations[target].siblings.scaled.push((path, range));
        }
    }
    // What a neighbour adds is excused here, and compared by its own watch.
    for neighbour in neighbours {
        for (rule, name) in attachments(neighbour) {
            let Some(host) = index.find(&rule.to, name) else { continue };
            match &rule.element {
                Some(element) => relations[host].siblings.elements.push((rule.at.clone(), fill(element, neighbour))),
                None => relations[host].siblings.properties_from_neighbours.push(rule.at.clone()),
            }
        }
    }
    relations
}

/// Each resource that this one names as a host, with the rule by which it shows there.
fn attachments(entity: &Entity) -> Vec<(&'static ContributionRule, &Value)> {
    let named =
        |rule: &'static ContributionRule| elements(&entity.declared[&rule.by]).iter().map(move |name| (rule, name));
    Rules::of(&entity.type_name).contributions().flat_map(named).collect()
}

/// A resource outside the stack on which the stack declares something, such as a role with one of its policies.
pub(crate) struct OutsideHost {
    pub(crate) entity: Entity,
    declared: Vec<(&'static str, Value)>,
}

pub(crate) fn outside_hosts(entities: &[Entity]) -> Vec<OutsideHost> {
    let (index, mut hosts) = (Index::of(entities), BTreeMap::new());
    for entity in entities.iter().filter(|entity| entity.live_state == LiveState::InOthers) {
        for (rule, name) in attachments(entity).into_iter().filter(|(rule, name)| index.find(&rule.to, name).is_none())
        {
            let Some((id, element)) = name.as_str().filter(|_| !is_unresolved(name)).zip(rule.element.as_ref()) else {
                continue;
            };
            let host = hosts.entry((&rule.to, id)).or_insert_with(|| {
                let bare = Entity::bare(&format!("{}:{id}", rule.to), &rule.to, id, LiveState::Absent);
                let (declared, stack_context) = (serde_json::json!({}), entity.stack_context.clone());
                OutsideHost { entity: Entity { declared, stack_context, ..bare }, declared: Vec::new() }
            });
            host.declared.push((&rule.at, fill(element, entity)));
        }
    }
    hosts.into_values().collect()
}

impl OutsideHost {
    /// An entity that holds only what this stack declares on it. The rest is its owner's business.
    pub(crate) fn observed_as(self, read: LiveState) -> Entity {
        let LiveState::Observed(live) = read else { return Entity { live_state: read, ..self.entity } };
        let name = |element: &Value| element.get("PolicyName").unwrap_or(element).clone();
        let kept = |list: &str| -> Value {
            let is_declared =
                |held: &&Value| self.declared.iter().any(|(at, it)| *at == list && name(it) == name(held));
            elements(&live[list]).iter().filter(is_declared).cloned().collect()
        };
        let model = self.declared.iter().map(|(list, _)| (*list, kept(list))).collect();
        Entity { live_state: LiveState::Observed(model), ..self.entity }
    }
}

/// Entities by type and by each name under which a template may refer to them.
struct Index<'a>(HashMap<(&'a str, &'a str), usize>);

impl<'a> Index<'a> {
    fn of(entities: &'a [Entity]) -> Self {
        const NAMES: [&str; 4] = ["Arn", "AllocationId", "GroupName", "DBClusterIdentifier"];
        let mut index = HashMap::new();
        for (position, entity) in entities.iter().enumerate() {
            let others = NAMES.iter().filter_map(|name| entity.live()?.get(name)?.as_str());
            index
                .extend(others.chain([entity.physical_id.as_str()]).map(|name| ((&*entity.type_name, name), position)));
        }
        Self(index)
    }

    fn find(&self, type_name: &str, name: &Value) -> Option<usize> {
        self.0.get(&(type_name, name.as_str()?)).copied()
    }
}

fn contribute(rule: &'static ContributionRule, entity: &Entity, host: &mut Relations) {
    match rule.element.as_ref().map(|element| fill(element, entity)) {
        Some(element) if rule.declares => host.declared.push((&rule.at, element)),
        Some(element) => host.siblings.elements.push((rule.at.clone(), element)),
        None => host.siblings.properties.push(rule.at.clone()),
    }
}

fn fill(element: &Value, entity: &Entity) -> Value {
    match (element["Ref"].as_str(), element.as_object()) {
        (Some("PhysicalId"), _) => entity.physical_id.as_str().into(),
        (Some(property), _) => entity.declared[property].clone(),
        (None, Some(fields)) => {
            let fields = fields.iter().map(|(key, value)| (key.clone(), fill(value, entity)));
            fields.filter(|(_, value)| !value.is_null()).collect()
        }
        (None, None) => element.clone(),
    }
}

/// A database instance shows the settings of its cluster, and a replica those of its source.
fn parents(entity: &Entity, index: &Index<'_>) -> Vec<usize> {
    let Some(service) = entity.type_name.strip_suffix("DBInstance") else { return Vec::new() };
    let parents = [("DBCluster", "DBClusterIdentifier"), ("DBInstance", "SourceDBInstanceIdentifier")];
    let parent = |(kind, property)| index.find(&format!("{service}{kind}"), &entity.declared[property]);
    parents.into_iter().filter_map(parent).collect()
}

/// For a scalable target: the entity that it scales, the path of the capacity, and its bounds.
fn scaling(target: &Entity, entities: &[Entity]) -> Option<(usize, String, std::ops::RangeInclusive<f64>)> {
    if target.type_name != "AWS::ApplicationAutoScaling::ScalableTarget" {
        return None;
    }
    let declared = &target.declared;
    let resource = declared["ResourceId"].as_str()?;
    let (_, capacity) = declared["ScalableDimension"].as_str()?.rsplit_once(':')?;
    let (type_name, name, path) = match resource.split('/').collect::<Vec<_>>()[..] {
        ["service", _, _] => ("AWS::ECS::Service", resource, capacity.to_owned()),
        ["table", table] => ("AWS::DynamoDB::Table", table, format!("ProvisionedThroughput.{capacity}")),
        ["table", table, "index", index] => {
            ("AWS::DynamoDB::Table", table, format!("GlobalSecondaryIndexes[{index}].ProvisionedThroughput.{capacity}"))
        }
        [alias] => ("AWS::Lambda::Alias", alias, "ProvisionedConcurrencyConfig.ProvisionedConcurrentExecutions".into()),
        _ => return None,
    };
    let is_it = |entity: &Entity| {
        let rest = entity.physical_id.strip_suffix(name);
        entity.type_name == type_name && rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(':'))
    };
    Some((
        entities.iter().position(is_it)?,
        path,
        number(&declared["MinCapacity"])?..=number(&declared["MaxCapacity"])?,
    ))
}

/// The subscriptions of a topic that its inline `Subscription` list does not declare, given as ARN and live model.
pub(crate) fn undeclared_subscriptions(topic: &Entity, mut subscriptions: Vec<(String, Value)>) -> Vec<Entity> {
    let mut inline: Vec<_> = elements(&topic.declared["Subscription"]).iter().collect();
    // One whose endpoint is unknown must not take the partner of one whose endpoint is known.
    inline.sort_by_key(|declared| is_unresolved(&declared["Endpoint"]));
    for declared in inline {
        let same = |live: &Value, field| is_unresolved(&declared[field]) || declared[field] == live[field];
        if let Some(it) = subscriptions.iter().position(|(_, live)| same(live, "Protocol") && same(live, "Endpoint")) {
            subscriptions.remove(it);
        }
    }
    let stray = |(arn, live): (String, Value)| {
        let (protocol, endpoint) = (&live["Protocol"], &live["Endpoint"]);
        let model = serde_json::json!({"TopicArn": topic.physical_id, "Protocol": protocol, "Endpoint": endpoint});
        // Use the live model as its declaration, so that the topic expects it and it is not reported there too.
        let name = format!("{SUBSCRIPTION}:{arn}");
        Entity { declared: model.clone(), ..Entity::bare(&name, SUBSCRIPTION, &arn, LiveState::Undeclared(model)) }
    };
    subscriptions.into_iter().map(stray).collect()
}
