//! CloudFormation: stacks, their templates and resources, exports, and the schemas of types.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_sdk_cloudformation::types::{self, RegistryType, ResourceStatus, TemplateStage};

use super::failure::Failure;
use super::session::{Session, all_pages};
use crate::contract::parse_json;
use crate::drift::registry::Handlers;
use crate::drift::schema::{Schema, SchemaFacts};

const SCHEMA_LIFETIME: Duration = Duration::from_hours(24);

pub(crate) struct Stack {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) status: String,
    pub(crate) is_nested: bool,
    /// Unix seconds; 0 if it was never updated.
    pub(crate) updated_at: i64,
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) outputs: BTreeMap<String, String>,
    pub(crate) tags: BTreeMap<String, String>,
    pub(crate) notification_arns: Vec<String>,
}

impl Stack {
    pub(crate) fn account(&self) -> Option<&str> {
        self.id.split(':').nth(4)
    }
}

pub(crate) struct StackResource {
    pub(crate) type_name: String,
    /// Empty until its creation has got that far.
    pub(crate) physical_id: String,
}

impl Session {
    pub(crate) async fn stack(&self, name: &str) -> Result<Stack, Failure> {
        let answer = self.call("DescribeStacks", self.formation.describe_stacks().stack_name(name).send()).await?;
        let stack = answer.stacks.into_iter().flatten().next();
        let stack = stack.ok_or_else(|| Failure::unreadable("DescribeStacks: the answer holds no stack"))?;
        self.unless_deleted(stack).ok_or(Failure::Absent)
    }

    /// Every stack of the account and region.
    pub(crate) async fn stacks(&self) -> Result<Vec<Stack>, Failure> {
        let listed = all_pages(|token| async move {
            let page =
                self.call("DescribeStacks", self.formation.describe_stacks().set_next_token(token).send()).await?;
            Ok((page.stacks, page.next_token))
        });
        Ok(listed.await?.into_iter().filter_map(|stack| self.unless_deleted(stack)).collect())
    }

    fn unless_deleted(&self, stack: types::Stack) -> Option<Stack> {
        let stack = Stack {
            id: stack.stack_id.or_else(|| stack.stack_name.clone()).unwrap_or_default(),
            name: stack.stack_name.unwrap_or_default(),
            status: stack.stack_status.map(|status| status.as_str().to_owned()).unwrap_or_default(),
            is_nested: stack.parent_id.is_some(),
            updated_at: stack.last_updated_time.map_or(0, |time| time.secs()),
            parameters: pairs(stack.parameters, |it| (it.parameter_key, it.resolved_value.or(it.parameter_value))),
            outputs: pairs(stack.outputs, |output| (output.output_key, output.output_value)),
            tags: pairs(stack.tags, |tag| (tag.key, tag.value)),
            notification_arns: stack.notification_arns.unwrap_or_default(),
        };
        self.learn_account(stack.account().unwrap_or_default());
        (stack.status != "DELETE_COMPLETE").then_some(stack)
    }

    /// The template after its transforms.
    pub(crate) async fn template(&self, stack: &str) -> Result<String, Failure> {
        let request = self.formation.get_template().stack_name(stack).template_stage(TemplateStage::Processed);
        Ok(self.call("GetTemplate", request.send()).await?.template_body.unwrap_or_default())
    }

    /// By logical id. `DescribeStackResources` would stop at 100, and the rest would look absent.
    pub(crate) async fn stack_resources(&self, stack: &str) -> Result<BTreeMap<String, StackResource>, Failure> {
        let listed = all_pages(|token| async move {
            let request = self.formation.list_stack_resources().stack_name(stack).set_next_token(token);
            let page = self.call("ListStackResources", request.send()).await?;
            Ok((page.stack_resource_summaries, page.next_token))
        });
        Ok(pairs(Some(listed.await?), |summary| {
            let resource = StackResource {
                type_name: summary.resource_type.unwrap_or_default(),
                physical_id: summary.physical_resource_id.unwrap_or_default(),
            };
            let exists = summary.resource_status != Some(ResourceStatus::DeleteComplete);
            (summary.logical_resource_id, exists.then_some(resource))
        }))
    }

    pub(crate) async fn exports(&self) -> Result<BTreeMap<String, String>, Failure> {
        let listed = all_pages(|token| async move {
            let page = self.call("ListExports", self.formation.list_exports().set_next_token(token).send()).await?;
            Ok((page.exports, page.next_token))
        });
        Ok(pairs(Some(listed.await?), |export| (export.name, export.value)))
    }

    /// From the cache while it is fresh, and also when it is stale and cannot be renewed.
    pub(crate) async fn schema(&self, account: &str, type_name: &str) -> Result<Arc<Schema>, Failure> {
        let key = [account, &self.region, type_name].map(str::to_owned);
        let cached = self.schemas.lock().get(&key).cloned();
        if let Some((_, schema)) = cached.as_ref().filter(|(fetched, _)| fetched.elapsed() < SCHEMA_LIFETIME) {
            return Ok(schema.clone());
        }
        match self.describe_type(type_name).await {
            Ok(schema) => {
                let mut schemas = self.schemas.lock();
                schemas.retain(|_, (fetched, _)| fetched.elapsed() < SCHEMA_LIFETIME * 7);
                schemas.insert(key, (Instant::now(), schema.clone()));
                Ok(schema)
            }
            Err(failure) => cached.map(|(_, schema)| schema).ok_or(failure),
        }
    }

    async fn describe_type(&self, type_name: &str) -> Result<Arc<Schema>, Failure> {
        let request = self.formation.describe_type().r#type(RegistryType::Resource).type_name(type_name);
        let text = self.call("DescribeType", request.send()).await?.schema.unwrap_or_default();
        let schema =
            parse_json(text.as_bytes()).map_err(|_| Failure::unreadable("DescribeType: the schema is not JSON"))?;
        Ok(Arc::new(Schema {
            handlers: Handlers::from_registry(&schema),
            ..SchemaFacts::from_registry(&schema).into()
        }))
    }
}

fn pairs<T, V>(items: Option<Vec<T>>, pair: impl Fn(T) -> (Option<String>, Option<V>)) -> BTreeMap<String, V> {
    items.into_iter().flatten().map(pair).filter_map(|(key, value)| key.zip(value)).collect()
}
