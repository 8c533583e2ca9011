//! Children that were added out of band and are resources of their own.
//!
//! A role's inline policies need no listing: they come with the role, and the comparer finds them there.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::json;

use crate::drift::aws::{Failure, Session};
use crate::drift::entity::{Entity, LiveState};
use crate::drift::siblings::{SUBSCRIPTION, undeclared_subscriptions};

pub(super) async fn undeclared_children(session: &Session, entities: &[Entity]) -> Vec<Entity> {
    let declared: HashSet<_> = entities.iter().map(|entity| entity.physical_id.as_str()).collect();
    let mut listings = Vec::new();
    for topic in entities.iter().filter(|it| it.type_name == "AWS::SNS::Topic" && it.live().is_some()) {
        listings.push(async {
            subscriptions(session, topic, &declared).await.unwrap_or_else(|failure| {
                let name = format!("{SUBSCRIPTION}:{}:*", topic.physical_id);
                vec![Entity::bare(&name, SUBSCRIPTION, "", LiveState::NotObserved(failure.unobserved()))]
            })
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
