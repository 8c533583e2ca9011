//! The declared side: a stack with those nested in it, or a list of resources.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::error::{MAX_RESOURCES, SurveyError};
use crate::api::v1alpha1::{DeclaredResource, NotObservedReason};
use crate::drift::aws::{Failure, Session, Stack, StackResource};
use crate::drift::entity::{Entity, LiveState, STACK, Survey, Unobserved};
use crate::drift::template::{Attributes, Deployment, Resolver, Resource, Template};

const EXPORT: &str = "AWS::CloudFormation::Export";

pub(super) struct Declared {
    /// Empty, or the logical ids of the stacks that hold this one: `Network/`.
    pub(super) prefix: String,
    /// Less the resources that a condition leaves out, and less the nested stacks.
    pub(super) template: Template,
    pub(super) deployment: Deployment,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) updated_at: i64,
    /// What `Fn::GetAtt` finds on each nested stack.
    pub(super) nested: BTreeMap<String, Value>,
}

pub(super) async fn listed(session: &Session, resources: &[DeclaredResource]) -> Result<Declared, SurveyError> {
    let resource = |listed: &DeclaredResource| {
        let (type_name, properties) = (listed.type_name.clone(), listed.properties.clone().into());
        (listed.name.clone(), Resource { type_name, condition: None, properties })
    };
    Ok(Declared {
        prefix: String::new(),
        template: Template::of(resources.iter().map(resource).collect()),
        deployment: Deployment {
            region: session.region.clone(),
            account: Some(session.caller().await.map_err(Failure::unobserved)?.0),
            physical_ids: resources.iter().map(|listed| (listed.name.clone(), listed.identifier.clone())).collect(),
            ..Deployment::default()
        },
        tags: BTreeMap::new(),
        updated_at: 0,
        nested: BTreeMap::new(),
    })
}

/// The stack and all below it. One that is absent, or nested and unreadable, goes into the survey as that.
pub(super) async fn deployed(
    session: &Session,
    name: &str,
    template: Option<Template>,
    survey: &mut Survey,
) -> Result<Vec<Declared>, SurveyError> {
    match session.stack(name).await {
        Ok(root) => open_all(session, root, template, survey).await,
        Err(Failure::Unknown(unobserved)) => Err(unobserved.into()),
        Err(Failure::Absent) => {
            survey.entities.push(Entity::bare(name, STACK, name, LiveState::Absent));
            Ok(Vec::new())
        }
    }
}

pub(super) async fn open_all(
    session: &Session,
    root: Stack,
    template: Option<Template>,
    survey: &mut Survey,
) -> Result<Vec<Declared>, SurveyError> {
    let (mut stacks, mut resources) = (Vec::new(), 0);
    let mut queue = VecDeque::from([open(session, root, String::new(), template, survey).await?]);
    while let Some(mut parent) = queue.pop_front() {
        resources += parent.template.resources.len();
        if resources > MAX_RESOURCES {
            return Err(SurveyError::TooManyResources);
        }
        let nested: Vec<_> = parent.template.resources.extract_if(.., |_, it| it.type_name == STACK).collect();
        for (logical_id, _) in nested {
            match open_nested(session, &mut parent, &logical_id, survey).await {
                Ok(child) => queue.push_back(child),
                Err(failure) => {
                    let name = format!("{}{logical_id}", parent.prefix);
                    survey.entities.push(Entity::bare(&name, STACK, "", failure.into()));
                }
            }
        }
        stacks.push(parent);
    }
    if stacks.iter().any(|stack| stack.template.imports()) {
        match session.exports().await.map_err(Failure::unobserved) {
            Ok(exports) => stacks.iter_mut().for_each(|stack| stack.deployment.exports.clone_from(&exports)),
            Err(unobserved) => {
                survey.entities.push(Entity::bare("Fn::ImportValue", EXPORT, "", LiveState::NotObserved(unobserved)));
            }
        }
    }
    Ok(stacks)
}

async fn open_nested(
    session: &Session,
    parent: &mut Declared,
    logical_id: &str,
    survey: &mut Survey,
) -> Result<Declared, Failure> {
    let stack = session.stack(physical_id(&parent.deployment, logical_id)?).await?;
    parent.nested.insert(logical_id.to_owned(), json!({"Outputs": stack.outputs}));
    let opened = open(session, stack, format!("{}{logical_id}/", parent.prefix), None, survey).await;
    opened.map_err(|error| match error {
        SurveyError::Aws(unobserved) => Failure::Unknown(unobserved),
        other => Failure::unreadable(other.to_string()),
    })
}

/// A declared resource that its stack does not list is absent.
pub(super) fn physical_id<'a>(deployment: &'a Deployment, logical_id: &str) -> Result<&'a str, Failure> {
    match deployment.physical_ids.get(logical_id).ok_or(Failure::Absent)?.as_str() {
        "" => Err(Failure::Unknown(Unobserved::new(
            NotObservedReason::ReadFailed,
            "the stack lists it with no physical id",
        ))),
        id => Ok(id),
    }
}

async fn open(
    session: &Session,
    stack: Stack,
    prefix: String,
    template: Option<Template>,
    survey: &mut Survey,
) -> Result<Declared, SurveyError> {
    let account = stack.account().map(str::to_owned);
    let Stack { id, name, status, updated_at, parameters, tags, notification_arns, .. } = stack;
    if matches!(status.as_str(), "REVIEW_IN_PROGRESS" | "DELETE_IN_PROGRESS" | "ROLLBACK_COMPLETE") {
        return Err(SurveyError::NotDeployed(status));
    }
    if !status.ends_with("_COMPLETE") {
        survey.warnings.push(format!("the stack {name} is in the state {status}, and may not match its template"));
        survey.is_deploying |= status.ends_with("_IN_PROGRESS");
    }
    let template = async {
        match template {
            Some(given) => Ok(given),
            None => Ok::<_, SurveyError>(Template::parse(&session.template(&id).await.map_err(Failure::unobserved)?)?),
        }
    };
    let (template, listed) = tokio::join!(template, session.stack_resources(&id));
    let (mut template, listed) = (template?, listed.map_err(Failure::unobserved)?);

    let is_declared = |name: &String, it: &StackResource| {
        template.resources.get(name).is_some_and(|declared| declared.type_name == it.type_name)
    };
    let (known, unknown): (BTreeMap<_, _>, BTreeMap<_, _>) =
        listed.into_iter().partition(|(name, it)| is_declared(name, it));
    if let Some(first) = unknown.keys().next() {
        let count = unknown.len();
        survey
            .warnings
            .push(format!("the template lacks {count} of the resources of the stack {name}, such as {first}"));
    }
    let deployment = Deployment {
        region: session.region.clone(),
        account,
        stack_name: Some(name),
        stack_id: Some(id),
        notification_arns,
        parameters,
        exports: BTreeMap::new(),
        physical_ids: known.into_iter().map(|(name, resource)| (name, resource.physical_id)).collect(),
    };
    drop_conditional(&mut template, &deployment);
    Ok(Declared { prefix, template, deployment, tags, updated_at, nested: BTreeMap::new() })
}

/// Takes out the resources that the stack lacks and that a condition may have left out.
fn drop_conditional(template: &mut Template, deployment: &Deployment) {
    let attributes = Attributes::new();
    let mut resolver = Resolver::new(template, deployment, &attributes);
    let unlisted = template.resources.iter().filter(|(name, _)| !deployment.physical_ids.contains_key(*name));
    let left_out: Vec<_> = unlisted
        .filter(|(_, it)| it.condition.as_ref().is_some_and(|condition| resolver.condition(condition) != Some(true)))
        .map(|(name, _)| name.clone())
        .collect();
    template.resources.retain(|name, _| !left_out.contains(name));
}
