//! Resources that are read through their parent, with its service's own call: policies, ACL entries and DNS records,
//! which Cloud Control cannot read, and routes and Lambda permissions, to find those that nothing declares.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::compare::is_same_policy;
use super::entity::{Entity, LiveState, Unobserved};
use super::value::{elements, holds_unresolved, regex, text};
use crate::api::v1alpha1::NotObservedReason;

const DESTINATIONS: [&str; 3] = ["DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId"];

/// A kind of child. The service gives all of one parent's at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Child {
    QueuePolicy,
    TopicPolicy,
    AclEntry,
    Route,
    Permission,
    Record,
}

/// The children of each parent, in the shape of a template.
pub(crate) type Listings = BTreeMap<(Child, String), Result<Vec<Value>, Unobserved>>;

impl Child {
    /// What a resource of this type declares, and the properties that may name its parents.
    fn declared_by(type_name: &str) -> Option<(Self, &'static [&'static str])> {
        Some(match type_name.strip_prefix("AWS::")? {
            "SQS::QueuePolicy" | "SQS::QueueInlinePolicy" => (Self::QueuePolicy, &["Queues", "Queue"]),
            "SNS::TopicPolicy" | "SNS::TopicInlinePolicy" => (Self::TopicPolicy, &["Topics", "TopicArn"]),
            "EC2::NetworkAclEntry" => (Self::AclEntry, &["NetworkAclId"]),
            "EC2::Route" => (Self::Route, &["RouteTableId"]),
            "Lambda::Permission" | "Lambda::ResourcePolicy" => (Self::Permission, &["FunctionName", "ResourceArn"]),
            "Route53::RecordSet" | "Route53::RecordSetGroup" => (Self::Record, &["HostedZoneId", "HostedZoneName"]),
            _ => return None,
        })
    }

    /// What may be added to a resource of this type. Records are left out, as other programs rightly add them to a zone.
    pub(crate) fn added_to(type_name: &str) -> Option<Self> {
        Some(match type_name.strip_prefix("AWS::")? {
            "SQS::Queue" => Self::QueuePolicy,
            "SNS::Topic" => Self::TopicPolicy,
            "EC2::NetworkAcl" => Self::AclEntry,
            "EC2::RouteTable" => Self::Route,
            "Lambda::Function" | "Lambda::Alias" => Self::Permission,
            _ => return None,
        })
    }

    /// `None` for a type that Cloud Control reads, or that is no child.
    pub(crate) fn read_as(type_name: &str) -> Option<Self> {
        let (child, _) = Self::declared_by(type_name)?;
        (![Self::Route, Self::Permission].contains(&child)).then_some(child)
    }

    fn type_name(self) -> &'static str {
        match self {
            Self::QueuePolicy => "AWS::SQS::QueuePolicy",
            Self::TopicPolicy => "AWS::SNS::TopicPolicy",
            Self::AclEntry => "AWS::EC2::NetworkAclEntry",
            Self::Route => "AWS::EC2::Route",
            Self::Permission => "AWS::Lambda::Permission",
            Self::Record => "AWS::Route53::RecordSet",
        }
    }

    pub(crate) fn permissions(self) -> &'static [&'static str] {
        match self {
            Self::QueuePolicy => &["sqs:GetQueueAttributes"],
            Self::TopicPolicy => &["sns:GetTopicAttributes"],
            Self::AclEntry => &["ec2:DescribeNetworkAcls"],
            Self::Route => &["ec2:DescribeRouteTables"],
            Self::Permission => &["lambda:GetPolicy"],
            Self::Record => &["route53:ListHostedZones", "route53:ListResourceRecordSets"],
        }
    }

    /// What tells a child from the others of its parent, whether `model` is declared or live.
    fn key(self, model: &Value) -> String {
        let field = |name: &str| text(&model[name]).unwrap_or_default().to_lowercase();
        match self {
            Self::QueuePolicy | Self::TopicPolicy => "policy".to_owned(),
            Self::AclEntry => {
                format!("{}:{}", if field("Egress") == "true" { "egress" } else { "ingress" }, field("RuleNumber"))
            }
            Self::Route => {
                let destination = DESTINATIONS.map(field).concat();
                destination.parse::<IpNet>().map_or(destination, |network| network.trunc().to_string())
            }
            Self::Permission => model["Sid"].as_str().unwrap_or_default().to_owned(),
            Self::Record => format!(
                "{} {} {}",
                host(&model["Name"]),
                field("Type"),
                text(&model["SetIdentifier"]).unwrap_or_default()
            ),
        }
    }
}

/// The parents that a declared child names. `None` if it is no child, or if they are not all known.
pub(crate) fn parents(entity: &Entity) -> Option<Vec<(Child, String)>> {
    let (child, properties) = Child::declared_by(&entity.type_name)?;
    let (property, named) =
        properties.iter().find_map(|name| Some((*name, entity.declared.get(name).filter(|it| !it.is_null())?)))?;
    let parent = |name: &Value| {
        let name = name.as_str().filter(|_| !holds_unresolved(name))?;
        // A zone's name is told from its id by its last dot.
        Some((
            child,
            if property == "HostedZoneName" { format!("{}.", name.trim_end_matches('.')) } else { name.to_owned() },
        ))
    };
    elements(named).iter().map(parent).collect()
}

/// Every listing that is needed to read these entities, and to find what was added to them.
pub(crate) fn wanted(entities: &[Entity]) -> BTreeSet<(Child, String)> {
    let declared = entities.iter().filter(|it| is_unread(it)).filter_map(parents).flatten();
    declared.chain(entities.iter().filter_map(as_parent)).collect()
}

fn is_unread(entity: &Entity) -> bool {
    Child::read_as(&entity.type_name).is_some() && !entity.physical_id.is_empty()
}

fn as_parent(entity: &Entity) -> Option<(Child, String)> {
    let may_exist = entity.live_state != LiveState::Absent && !entity.physical_id.is_empty();
    Some((Child::added_to(&entity.type_name).filter(|_| may_exist)?, entity.physical_id.clone()))
}

/// Gives each declared child its live state, and adds the children that nothing declares.
pub(crate) fn complete(entities: &mut Vec<Entity>, listings: &Listings) {
    for entity in entities.iter_mut().filter(|it| is_unread(it)) {
        entity.live_state = read(entity, listings).unwrap_or_else(LiveState::NotObserved);
    }
    // A declared child whose parent is unknown may be any parent's, but for a permission, which has a unique id.
    let unplaced = entities.iter().filter(|it| parents(it).is_none() && it.type_name != Child::Permission.type_name());
    let unplaced: BTreeSet<_> = unplaced.filter_map(|it| Some(Child::declared_by(&it.type_name)?.0)).collect();
    let mut found = Vec::new();
    for parent in entities.iter().filter_map(as_parent) {
        let (child, id) = (parent.0, &parent.1);
        let entity = |key: &str, state| {
            Entity::bare(&format!("{}:{id}:{key}", child.type_name()), child.type_name(), &format!("{id}|{key}"), state)
        };
        match listings.get(&parent) {
            Some(Ok(models)) if unplaced.contains(&child) && !models.is_empty() => {
                let why = "a resource of the stack may declare these, and what it attaches to is not known";
                found.push(entity(
                    "*",
                    LiveState::NotObserved(Unobserved::new(NotObservedReason::UnsupportedKind, why)),
                ));
            }
            Some(Ok(models)) => {
                let added = models.iter().filter(|model| !is_default_topic_policy(id, model));
                found.extend(added.map(|model| entity(&child.key(model), LiveState::Undeclared(model.clone()))));
            }
            Some(Err(unobserved)) => found.push(entity("*", LiveState::NotObserved(unobserved.clone()))),
            None => {}
        }
    }
    drop_declared(&mut found, entities);
    entities.extend(found);
}

/// Takes out each undeclared child that one of `declared` declares.
pub(crate) fn drop_declared(entities: &mut Vec<Entity>, declared: &[Entity]) {
    let is_declared = |found: &Entity| declared.iter().any(|entity| declares(entity, found));
    entities.retain(|found| !matches!(found.live_state, LiveState::Undeclared(_)) || !is_declared(found));
}

/// Whether a resource of this type can declare a child of another stack's resource.
pub(crate) fn is_child(type_name: &str) -> bool {
    Child::declared_by(type_name).is_some()
}

fn declares(entity: &Entity, found: &Entity) -> bool {
    if (&entity.type_name, &entity.physical_id) == (&found.type_name, &found.physical_id) {
        return true;
    }
    let child =
        Child::declared_by(&entity.type_name).map(|(child, _)| child).filter(|it| it.type_name() == found.type_name);
    let Some((child, (parent, key))) = child.zip(found.physical_id.split_once('|')) else { return false };
    let is_it = match child {
        // A statement's id is generated, so it is no other function's.
        Child::Permission if entity.type_name == found.type_name => {
            return entity.physical_id.rsplit('|').next() == Some(key);
        }
        Child::Permission => true,
        _ => child.key(&entity.declared) == key,
    };
    let is_parent =
        |name: &str| name == parent || name.strip_suffix(parent).is_some_and(|it| it.ends_with(":function:"));
    is_it && parents(entity).is_some_and(|named| named.iter().any(|(_, name)| is_parent(name)))
}

/// The policy that SNS gives every topic, which admits only the topic's own account.
fn is_default_topic_policy(topic: &str, model: &Value) -> bool {
    let [only] = elements(&model["PolicyDocument"]["Statement"]) else { return false };
    let is_own = |key: &str| only["Condition"] == json!({"StringEquals": {key: topic.split(':').nth(4)}});
    only["Sid"] == "__default_statement_ID" && (is_own("AWS:SourceOwner") || is_own("AWS:SourceAccount"))
}

fn read(entity: &Entity, listings: &Listings) -> Result<LiveState, Unobserved> {
    let unknown = || Unobserved::new(NotObservedReason::UnsupportedKind, "what it attaches to is not known");
    let parents = parents(entity).ok_or_else(unknown)?;
    let listing = |parent| listings.get(parent).ok_or_else(unknown)?.as_deref().map_err(Clone::clone);
    let (listed, declared) = (parents.iter().map(listing).collect::<Result<Vec<_>, _>>()?, &entity.declared);
    let Some(((child, _), first)) = parents.first().zip(listed.first()) else { return Err(unknown()) };
    let find = |wanted: &Value| {
        let has_key =
            ["Name", "Type", "SetIdentifier", "RuleNumber", "Egress"].iter().all(|it| !holds_unresolved(&wanted[it]));
        let key = has_key.then(|| child.key(wanted)).ok_or_else(unknown)?;
        Ok(first.iter().find(|model| child.key(model) == key).map(|model| as_declared(model, wanted)))
    };
    let model = match child {
        Child::QueuePolicy | Child::TopicPolicy => policy(declared, &parents, &listed),
        _ if entity.type_name.ends_with("Group") => {
            let records = elements(&declared["RecordSets"]).iter().map(find).collect::<Result<Vec<_>, Unobserved>>()?;
            Some(as_declared(&json!({"RecordSets": records.into_iter().flatten().collect::<Value>()}), declared))
        }
        _ => find(declared)?,
    };
    Ok(model.map_or(LiveState::Absent, LiveState::Observed))
}

/// One document stands for all the parents', so it is one that differs if any does.
fn policy(declared: &Value, parents: &[(Child, String)], listed: &[&[Value]]) -> Option<Value> {
    let held =
        parents.iter().zip(listed).filter_map(|((_, name), models)| Some((name, &models.first()?["PolicyDocument"])));
    let is_declared = |document: &Value| is_same_policy(document, &declared["PolicyDocument"]);
    let (_, shown) = held.clone().find(|(_, document)| !is_declared(document)).or_else(|| held.clone().next())?;
    // A parent with yet another document does not hold this policy.
    let holders = held.filter(|(_, document)| is_declared(document) || is_same_policy(document, shown));
    let holders: Vec<_> = holders.map(|(name, _)| name).collect();
    let mut model = as_declared(&json!({"PolicyDocument": shown}), declared);
    for list in ["Queues", "Topics"].into_iter().filter(|list| declared.get(list).is_some()) {
        model[list] = json!(holders);
    }
    Some(model)
}

/// The live model, with the declared spelling of what found it and of what the service does not keep.
fn as_declared(live: &Value, declared: &Value) -> Value {
    const FINDERS: [&str; 8] =
        ["Name", "HostedZoneId", "HostedZoneName", "Comment", "Queue", "TopicArn", "Egress", "RuleNumber"];
    let (mut model, protocol) = (live.clone(), live["Protocol"].as_str());
    let ignored = [("PortRange", ["6", "17"]), ("Icmp", ["1", "58"])].into_iter();
    let ignored =
        ignored.filter(|(_, protocols)| protocol.is_some_and(|it| !protocols.contains(&it))).map(|(name, _)| name);
    for name in FINDERS.into_iter().chain(ignored).filter(|name| declared.get(name).is_some()) {
        model[name] = declared[name].clone();
    }
    let target = &declared["AliasTarget"]["DNSName"];
    if let Some(name) = model.pointer_mut("/AliasTarget/DNSName").filter(|name| host(name) == host(target)) {
        name.clone_from(target);
    }
    model
}

/// A DNS name in one spelling. Route 53 gives characters such as `*` and `/` back as octal escapes.
fn host(name: &Value) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\([0-3][0-7]{2})"));
    let character = |escape: &Captures<'_>| char::from(u8::from_str_radix(&escape[1], 8).unwrap_or(b'?')).to_string();
    ESCAPE.replace_all(name.as_str().unwrap_or_default(), character).trim_end_matches('.').to_lowercase()
}

/// The ids of the resources whose ownership tag stands for a child's, which can bear none.
pub(crate) fn owners(entity: &Entity) -> Vec<String> {
    match entity.live_state {
        LiveState::Undeclared(_) => {
            entity.physical_id.split_once('|').map(|(id, _)| id.to_owned()).into_iter().collect()
        }
        _ => parents(entity).filter(|_| is_unread(entity)).into_iter().flatten().map(|(_, id)| id).collect(),
    }
}

#[cfg(test)]
mod tests;
