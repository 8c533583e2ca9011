//! One run's reading: what is declared, then what each declared resource holds, then the children nobody declared.
//!
//! A failure affects as little as it can: one resource, one batch of security groups, or one nested stack. Only a
//! top-level stack that cannot be read fails the run.

mod children;
mod declared;
mod error;
mod live;

pub(crate) use self::error::SurveyError;
use super::aws::Session;
use super::entity::Survey;
use super::template::Template;
use crate::api::v1alpha1::DeclaredResource;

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
    let undeclared_children = children::undeclared_children(session, &survey.entities).await;
    survey.entities.extend(undeclared_children);
    Ok(survey)
}
