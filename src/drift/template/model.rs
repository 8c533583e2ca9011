//! A template as it is written, and what a deployment adds to it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::drift::document::{self, DocumentError};
use crate::drift::value::{Object, children, elements};
use crate::text::printable;

/// What evaluating one template may produce, intermediate results included.
pub(super) const MAX_RESOLVED_BYTES: usize = 64 << 20;
/// CloudFormation's own limit for a logical id.
const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TemplateError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("it has no Resources section")]
    NoResources,
    #[error("its resource {0:?} has no Type; if a transform expands it, give the processed template")]
    Untyped(String),
    #[error("it needs the transform {0}, which is not run here: give the processed template, or none")]
    Unprocessed(String),
    #[error("the name or type of one of its resources is longer than {MAX_NAME_BYTES} bytes")]
    NameTooLong,
    #[error("its functions expand to more than {} MiB", MAX_RESOLVED_BYTES >> 20)]
    ExpandsTooFar,
}

#[derive(Debug, Default)]
pub(crate) struct Template {
    pub(super) parameters: Object,
    pub(super) mappings: Object,
    pub(super) conditions: Object,
    pub(crate) resources: BTreeMap<String, Resource>,
}

#[derive(Debug)]
pub(crate) struct Resource {
    pub(crate) type_name: String,
    pub(crate) condition: Option<String>,
    pub(crate) properties: Value,
}

impl Template {
    pub(crate) fn parse(text: &str) -> Result<Self, TemplateError> {
        Self::from_document(document::parse(text)?)
    }

    /// For a user's template. A macro may add, drop or rename resources, and then healthy ones would look absent.
    pub(crate) fn parse_unprocessed(text: &str) -> Result<Self, TemplateError> {
        let document = document::parse(text)?;
        let mut names =
            elements(&document["Transform"]).iter().map(|it| it.get("Name").unwrap_or(it).as_str().unwrap_or_default());
        let is_harmless = |name: &&str| *name == "AWS::LanguageExtensions" || name.starts_with("AWS::SecretsManager-");
        match names.find(|name| !is_harmless(name)) {
            Some(name) => Err(TemplateError::Unprocessed(printable(name))),
            None => Self::from_document(document),
        }
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &str> {
        self.resources.values().map(|resource| resource.type_name.as_str())
    }

    fn from_document(mut document: Value) -> Result<Self, TemplateError> {
        let mut section = |name| match document.get_mut(name).map(Value::take) {
            Some(Value::Object(entries)) => Some(entries),
            _ => None,
        };
        let resources = section("Resources").ok_or(TemplateError::NoResources)?;
        Ok(Self {
            parameters: section("Parameters").unwrap_or_default(),
            mappings: section("Mappings").unwrap_or_default(),
            conditions: section("Conditions").unwrap_or_default(),
            resources: resources.into_iter().map(Resource::parse).collect::<Result<_, _>>()?,
        })
    }

    /// A template of these resources and nothing else.
    pub(crate) fn of(resources: BTreeMap<String, Resource>) -> Self {
        Self { resources, ..Self::default() }
    }

    /// Whether resolving it needs the region's exports.
    pub(crate) fn imports(&self) -> bool {
        fn imports(value: &Value) -> bool {
            value.get("Fn::ImportValue").is_some() || children(value).any(imports)
        }
        self.resources.values().any(|resource| imports(&resource.properties))
    }
}

impl Resource {
    fn parse((name, mut body): (String, Value)) -> Result<(String, Self), TemplateError> {
        let field = |key| body.get(key).and_then(Value::as_str).map(str::to_owned);
        if name.len().max(field("Type").unwrap_or_default().len()) > MAX_NAME_BYTES {
            return Err(TemplateError::NameTooLong);
        }
        let (Some(type_name), condition) = (field("Type"), field("Condition")) else {
            return Err(TemplateError::Untyped(name));
        };
        if type_name.starts_with("AWS::Serverless::") || type_name.ends_with("::MODULE") {
            return Err(TemplateError::Unprocessed(format!("behind {}", printable(&type_name))));
        }
        let properties = body.get_mut("Properties").map(Value::take).unwrap_or_default();
        Ok((name, Self { type_name, condition, properties }))
    }
}

/// What a deployment adds to its template. Whatever is missing here leaves the values that need it unresolved.
#[derive(Clone, Debug, Default)]
pub(crate) struct Deployment {
    pub(crate) region: String,
    pub(crate) account: Option<String>,
    pub(crate) stack_name: Option<String>,
    pub(crate) stack_id: Option<String>,
    pub(crate) notification_arns: Vec<String>,
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) exports: BTreeMap<String, String>,
    /// By logical id.
    pub(crate) physical_ids: BTreeMap<String, String>,
}

/// Live models by logical id, from which `Fn::GetAtt` reads.
pub(crate) type Attributes<'a> = BTreeMap<&'a str, &'a Value>;
