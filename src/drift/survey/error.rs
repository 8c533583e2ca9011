//! Why a whole run fails.

use crate::drift::entity::Unobserved;
use crate::drift::template::TemplateError;

/// In one watch, with its nested stacks. CloudFormation allows 500 in a stack.
pub(super) const MAX_RESOURCES: usize = 2500;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SurveyError {
    #[error(transparent)]
    Aws(#[from] Unobserved),
    #[error("the template cannot be used: {0}")]
    Template(#[from] TemplateError),
    #[error("the stack is in the state {0}, in which it has no resources to compare")]
    NotDeployed(String),
    #[error("the stack and its nested stacks hold more than {MAX_RESOURCES} resources: watch the nested stacks singly")]
    TooManyResources,
}
