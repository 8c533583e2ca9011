//! What one run saw, before anything is compared.

use std::sync::Arc;

use serde_json::Value;

use super::compare::StackContext;
use super::registry::Handlers;
use super::schema::Schema;
use crate::api::v1alpha1::NotObservedReason;

pub(crate) const STACK: &str = "AWS::CloudFormation::Stack";

#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub(crate) entities: Vec<Entity>,
    /// What other watched stacks declare that may show in these. It is not read or compared.
    pub(crate) neighbours: Vec<Entity>,
    /// What a reader of the result should know, such as that schemas were denied.
    pub(crate) warnings: Vec<String>,
    /// A deployment is under way, so what was seen is no basis for a baseline.
    pub(crate) is_deploying: bool,
    /// `DescribeType` was throttled. Pinning now would excuse whatever came or went since the last run.
    pub(crate) lacks_schemas_for_now: bool,
}

impl Survey {
    /// Whether the baseline that comes of this run may be stored.
    pub(crate) fn may_be_pinned(&self, is_first: bool) -> bool {
        !self.is_deploying && (is_first || !self.lacks_schemas_for_now)
    }
}

/// A declared resource, or a child that nothing declares.
#[derive(Clone, Debug)]
pub(crate) struct Entity {
    /// The logical id, after those of the nested stacks that hold it: `Network/Subnet`.
    pub(crate) name: String,
    pub(crate) type_name: String,
    pub(crate) physical_id: String,
    pub(crate) declared: Value,
    /// The declared properties without what `Fn::GetAtt` adds: these change only with a deployment.
    pub(crate) declaration: Value,
    pub(crate) live_state: LiveState,
    pub(crate) schema: Arc<Schema>,
    pub(crate) stack_context: Arc<StackContext>,
}

impl Entity {
    /// One that has no declaration and no schema.
    pub(crate) fn bare(name: &str, type_name: &str, physical_id: &str, live_state: LiveState) -> Self {
        Self {
            name: name.to_owned(),
            type_name: type_name.to_owned(),
            physical_id: physical_id.to_owned(),
            declared: Value::Null,
            declaration: Value::Null,
            live_state,
            schema: Arc::default(),
            stack_context: Arc::default(),
        }
    }

    /// `None` for a type that neither the registry nor this release knows.
    pub(crate) fn handlers(&self) -> Option<&Handlers> {
        self.schema.handlers.as_ref().or_else(|| Handlers::built_in(&self.type_name))
    }

    pub(crate) fn unobserved(&self) -> Option<&Unobserved> {
        if let LiveState::NotObserved(why) = &self.live_state { Some(why) } else { None }
    }

    pub(crate) fn live(&self) -> Option<&Value> {
        if let LiveState::Observed(live) = &self.live_state { Some(live) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LiveState {
    Observed(Value),
    /// It exists, and nothing declares it.
    Undeclared(Value),
    /// It cannot be read by itself, and is compared as part of the resources that it attaches to.
    InOthers,
    Absent,
    NotObserved(Unobserved),
}

/// Why a resource was not observed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Unobserved {
    pub(crate) reason: NotObservedReason,
    pub(crate) message: String,
}

impl Unobserved {
    pub(crate) fn new(reason: NotObservedReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}
