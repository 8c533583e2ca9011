//! What the other watched stacks declare on a stack's resources, such as a rule in its security group.
//!
//! They are read only when a stack seems to have had something added. What they declare is kept until they are deployed
//! again, so nothing depends on the order in which stacks are observed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::{SurveyError, declared, live};
use crate::drift::aws::{Failure, Session, Stack};
use crate::drift::children;
use crate::drift::entity::{Entity, Survey};
use crate::drift::rules::Rules;

const LIFETIME: Duration = Duration::from_hours(24);

/// By stack id.
#[derive(Default)]
pub(crate) struct Neighbours(Mutex<HashMap<String, Known>>);

struct Known {
    /// The time and the state of its last deployment.
    version: (i64, String),
    read_at: Instant,
    entities: Arc<[Entity]>,
}

impl Neighbours {
    /// `watched` holds names or ARNs. A stack that cannot be read gives a warning, and excuses nothing.
    pub(crate) async fn attribute(&self, session: &Session, watched: &BTreeSet<String>, survey: &mut Survey) {
        if watched.is_empty() {
            return;
        }
        let warning = |why: &dyn std::fmt::Display| format!("another stack may declare what shows as added: {why}");
        let mut stacks = match session.stacks().await.map_err(Failure::unobserved) {
            Ok(stacks) => stacks,
            Err(unobserved) => return survey.warnings.push(warning(&unobserved)),
        };
        let is_own = |stack: &Stack| survey.entities.iter().any(|it| it.stack_context.stack_name == stack.name);
        stacks.retain(|stack| (watched.contains(&stack.name) || watched.contains(&stack.id)) && !is_own(stack));
        self.0.lock().retain(|_, known| known.read_at.elapsed() < LIFETIME);

        let read = stream::iter(stacks).map(|stack| self.declared_by(session, stack)).buffered(session.concurrency);
        let mut failure = None;
        for entities in read.collect::<Vec<_>>().await {
            match entities {
                Ok(entities) => survey.neighbours.extend_from_slice(&entities),
                Err(SurveyError::NotDeployed(_)) => {}
                Err(error) => drop(failure.get_or_insert(error)),
            }
        }
        survey.warnings.extend(failure.map(|error| warning(&error)));
        children::drop_declared(&mut survey.entities, &survey.neighbours);
    }

    async fn declared_by(&self, session: &Session, stack: Stack) -> Result<Arc<[Entity]>, SurveyError> {
        let (id, version) = (stack.id.clone(), (stack.updated_at, stack.status.clone()));
        if let Some(known) = self.0.lock().get(&id).filter(|known| known.version == version) {
            return Ok(known.entities.clone());
        }
        let mut unread = Survey::default();
        let mut entities = live::unread(&declared::open_all(session, stack, None, &mut unread).await?)?;
        let contributes = |type_name: &str| Rules::of(type_name).contributions().next().is_some();
        entities.retain(|it| {
            !it.physical_id.is_empty() && (children::is_child(&it.type_name) || contributes(&it.type_name))
        });
        let entities = Arc::<[Entity]>::from(entities);
        if let Some(unobserved) = unread.entities.iter().find_map(Entity::unobserved) {
            return Err(unobserved.clone().into());
        }
        if !unread.is_deploying {
            self.0.lock().insert(id, Known { version, read_at: Instant::now(), entities: entities.clone() });
        }
        Ok(entities)
    }
}
