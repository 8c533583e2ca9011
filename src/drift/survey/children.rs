//! Reads what belongs to another resource: children, declared or not, and policies on other stacks' roles.
//!
//! A role's inline policies need no listing: they come with the role, and the comparer finds them there.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::json;

use crate::drift::aws::{Failure, Session};
use crate::drift::children::{self, Child};
use crate::drift::entity::{Entity, LiveState};
use crate::drift::siblings::{OutsideHost, SUBSCRIPTION, outside_hosts, undeclared_subscriptions};

pub(super) async fn read(session: &Session, entities: &mut Vec<Entity>) {
    let list = |(child, parent): (Child, String)| async move {
        let listed = session.children(child, &parent).await.map_err(Failure::unobserved);
        ((child, parent), listed)
    };
    let read_host = |host: OutsideHost| async move {
        let model = session.resource(&host.entity.type_name, &host.entity.physical_id).await;
        host.observed_as(model.map_or_else(LiveState::from, LiveState::Observed))
    };
    let (listings, hosts, strays) = tokio::join!(
        join_all(children::wanted(entities).into_iter().map(list)),
        join_all(outside_hosts(entities).into_iter().map(read_host)),
        stray_subscriptions(session, entities),
    );
    children::complete(entities, &listings.into_iter().collect());
    entities.extend(hosts.into_iter().chain(strays));
}

async fn stray_subscriptions(session: &Session, entities: &[Entity]) -> Vec<Entity> {
    let declared: HashSet<_> = entities.iter().map(|entity| entity.physical_id.as_str()).collect();
    let mut listings = Vec::new();
    for topic in entities.iter().filter(|it| it.type_name == "AWS::SNS::Topic") {
        let unread = |why| {
            let name = format!("{SUBSCRIPTION}:{}:*", topic.physical_id);
            vec![Entity::bare(&name, SUBSCRIPTION, "", LiveState::NotObserved(why))]
        };
        let declared = &declared;
        listings.push(async move {
            match &topic.live_state {
                LiveState::Observed(_) => {
                    subscriptions(session, topic, declared).await.unwrap_or_else(|it| unread(it.unobserved()))
                }
                LiveState::NotObserved(why) if why.reason.is_failure() => unread(why.clone()),
                _ => Vec::new(),
            }
        });
    }
    join_all(listings).await.into_iter().flatten().collect()
}

async fn subscriptions(session: &Session, topic: &Entity, declared: &HashSet<&str>) -> Result<Vec<Entity>, Failure> {
    let arns = session.identifiers(SUBSCRIPTION, Some(&json!({"TopicArn": topic.physical_id}))).await?;
    // This also drops `PendingConfirmation` and `Deleted`, which SNS lists in place of an ARN.
    let prefix = format!("{}:", topic.physical_id);
    let unknown = arns.into_iter().filter(|arn| arn.starts_with(&prefix) && !declared.contains(arn.as_str()));
    let reads = unknown.map(|arn| async move { (session.resource(SUBSCRIPTION, &arn).await, arn) });
    let mut models = Vec::new();
    for (model, arn) in join_all(reads).await {
        match model {
            Ok(model) => models.push((arn, model)),
            Err(Failure::Absent) => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(undeclared_subscriptions(topic, models))
}
