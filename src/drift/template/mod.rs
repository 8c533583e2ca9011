//! A CloudFormation template, and the properties that it declares once its functions are evaluated.

mod intrinsics;
mod model;
#[cfg(test)]
mod tests;

pub(crate) use self::intrinsics::{Resolver, partition};
pub(crate) use self::model::{Attributes, Deployment, Resource, Template, TemplateError};
