//! One run's reading: what is declared, then what each declared resource holds, then the children nobody declared.
//!
//! A failure affects as little as it can: one resource, one batch of security groups, or one nested stack. Only a
//! top-level stack that cannot be read fails the run.

mod children;
mod declared;
mod error;
mod live;
mod neighbours;
mod resource;
mod selection;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::error::SurveyError;
pub(crate) use self::neighbours::Neighbours;
pub(crate) use self::selection::select;
use super::aws::{Failure, Session};
use super::entity::{Entity, Survey, Unobserved};
use super::template::Template;
use crate::api::v1alpha1::{DeclaredResource, NotObservedReason};

pub(crate) enum Source<'a> {
    /// With a template to use in place of the deployed one.
    Stack(&'a str, Option<Template>),
    Listed(&'a [DeclaredResource]),
}

impl Source<'_> {
    /// What a baseline taken from this source describes.
    pub(crate) fn scope(&self, region: &str) -> String {
        match self {
            Self::Stack(name_or_arn, _) => {
                format!("the stack {} in {region}", name_or_arn.split('/').nth(1).unwrap_or(name_or_arn))
            }
            Self::Listed(_) => format!("listed resources in {region}"),
        }
    }
}

/// `ownership_tag` is the glob of a tag's key.
pub(crate) async fn survey(session: &Session, source: Source<'_>, ownership_tag: &str) -> Result<Survey, SurveyError> {
    let mut survey = Survey::default();
    let stacks = match source {
        Source::Stack(name, template) => declared::deployed(session, name, template, &mut survey).await?,
        Source::Listed(resources) => vec![declared::listed(session, resources).await?],
    };
    live::read(session, &stacks, ownership_tag, &mut survey).await?;
    children::read(session, &mut survey.entities).await;
    Ok(survey)
}

/// The types in a stack and its nested stacks, with the permissions that the registry states for each.
pub(crate) async fn types(session: &Session, stack: &str) -> Result<BTreeMap<String, Vec<String>>, SurveyError> {
    let (mut unread, mut types) = (Survey::default(), BTreeMap::new());
    let root = session.stack(stack).await.map_err(|failure| match failure {
        Failure::Absent => Unobserved::new(NotObservedReason::ReadFailed, format!("there is no stack {stack}")),
        Failure::Unknown(unobserved) => unobserved,
    })?;
    let account = root.account().unwrap_or_default().to_owned();
    let stacks = declared::open_all(session, root, None, &mut unread).await?;
    unread.entities.iter().find_map(Entity::unobserved).map_or(Ok(()), |why| Err(why.clone()))?;
    for type_name in stacks.iter().flat_map(|stack| stack.template.types()).collect::<BTreeSet<_>>() {
        let stated = session.schema(&account, type_name).await.ok().and_then(|it| it.handlers.clone()?.permissions);
        types.insert(type_name.to_owned(), stated.unwrap_or_default());
    }
    Ok(types)
}
