//! What the user wants left out.

use serde_json::Value;

use crate::api::v1alpha1::IgnoreRule;
use crate::drift::entity::Entity;
use crate::drift::path::{Glob, Pattern, PatternError};
use crate::drift::value::elements;

#[derive(Default)]
pub(crate) struct Filter {
    ignore: Vec<Ignore>,
    /// Only resources that bear a tag with such a key are compared.
    ownership_tag: Option<Glob>,
}

pub(super) struct Ignore {
    resource: Glob,
    type_name: Glob,
    pub(super) path: Pattern,
    pub(super) written_path: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the ignore path {path:?} is malformed: {problem}")]
pub(crate) struct IgnoreError {
    path: String,
    problem: PatternError,
}

impl Filter {
    pub(crate) fn new(ignore: &[IgnoreRule], ownership_tag: Option<&str>) -> Result<Self, IgnoreError> {
        let compile = |rule: &IgnoreRule| {
            let path = rule.path.clone().unwrap_or_else(|| "**".to_owned());
            Ok(Ignore {
                resource: Glob::new(rule.resource.as_deref().unwrap_or("*")),
                type_name: Glob::new(rule.type_name.as_deref().unwrap_or("*")),
                path: path.parse().map_err(|problem| IgnoreError { path: path.clone(), problem })?,
                written_path: path,
            })
        };
        let ignore = ignore.iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { ignore, ownership_tag: ownership_tag.map(Glob::new) })
    }

    pub(super) fn rules_for(&self, entity: &Entity) -> Vec<&Ignore> {
        let applies = |rule: &&Ignore| rule.resource.matches(&entity.name) && rule.type_name.matches(&entity.type_name);
        self.ignore.iter().filter(applies).collect()
    }

    /// Whether the resource lacks the ownership tag. A declared tag counts even if it is gone, or removing it would
    /// hide all drift.
    pub(super) fn lacks_ownership_tag(&self, entity: &Entity, live: &Value) -> bool {
        let tags = [live, &entity.declared]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .filter(|(name, _)| name.ends_with("Tags"));
        let keys = tags.flat_map(|(_, tags)| match tags {
            Value::Object(map) => map.keys().map(String::as_str).collect::<Vec<_>>(),
            list => elements(list).iter().filter_map(|tag| tag["Key"].as_str()).collect(),
        });
        let mut keys = keys.chain(entity.stack_context.stack_tags.keys().map(String::as_str));
        self.ownership_tag.as_ref().is_some_and(|wanted| !keys.any(|key| wanted.matches(key)))
    }
}
