//! Reads the keywords of a schema: Kubernetes' own, and those of JSON Schema from draft 4 to 2020-12.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::cel::Rule;
use super::format::Format;
use super::misfit::{excerpt, pointer_token};
use super::node::{
    Bound, Choices, Dialect, Graph, INT_OR_STRING, Id, ListType, Node, PRESERVE_UNKNOWN, Types, VALIDATIONS,
};
use super::number::{as_int64, float, identity};
use super::pattern::Patterns;
use super::reference::{MAX_POINTER_BYTES, References};

/// Keywords that say nothing about which values fit, and that a CRD has no place for.
const ANNOTATIONS: &str = "$anchor $comment $defs $id $schema contentEncoding contentMediaType contentSchema \
    defaultSnippets definitions deprecated deprecationMessage enumDescriptions enumNames errorMessage examples id \
    markdownDescription markdownEnumDescriptions propertyOrder readOnly writeOnly";

/// What is wrong at one place of a schema.
pub(super) fn fault(at: &str, why: &str) -> String {
    format!("is not valid at {}: {why}", if at.is_empty() { "its root".to_owned() } else { excerpt(at) })
}

pub(super) struct Parsed {
    pub(super) graph: Graph,
    /// The JSON pointer of each node.
    pub(super) pointers: Vec<String>,
    /// The first keyword that cannot be enforced. The graph leaves all such keywords out.
    pub(super) fault: Option<String>,
}

pub(super) fn parse(root: &Value, dialect: Dialect) -> Parsed {
    let mut parser = Parser {
        dialect,
        references: References::new(root),
        patterns: Patterns::default(),
        ids: HashMap::from([(String::new(), Graph::ROOT)]),
        found: vec![(String::new(), root)],
        fault: None,
    };
    // A queue and not recursion, as a chain of references may be of any length.
    let mut nodes = Vec::new();
    while let Some((at, schema)) = parser.found.get(nodes.len()).cloned() {
        nodes.push(parser.node(&at, schema));
    }
    let pointers = parser.found.into_iter().map(|(at, _)| at).collect();
    Parsed { graph: Graph { dialect, nodes }, pointers, fault: parser.fault }
}

type Keywords = Map<String, Value>;

struct Parser<'a> {
    dialect: Dialect,
    references: References<'a>,
    patterns: Patterns,
    ids: HashMap<String, Id>,
    found: Vec<(String, &'a Value)>,
    fault: Option<String>,
}

impl<'a> Parser<'a> {
    fn node(&mut self, at: &str, schema: &'a Value) -> Node {
        let mut node = Node::default();
        if schema == false {
            node.types = Types::NONE;
        }
        let Some(keywords) = schema.as_object() else { return node };
        for (keyword, value) in keywords {
            let at = format!("{at}/{}", pointer_token(keyword));
            if let Err(why) = self.keyword(&mut node, keyword, value, keywords, &at) {
                self.fault.get_or_insert_with(|| fault(&at, &why));
            }
        }
        node
    }

    fn keyword(
        &mut self,
        node: &mut Node,
        keyword: &str,
        value: &'a Value,
        all: &Keywords,
        at: &str,
    ) -> Result<(), String> {
        match keyword {
            "type" => node.types = node.types & types(value)?,
            "nullable" => node.nullable = flag(value)?,
            "enum" => node.choices.push(choices("enum", list(value)?)),
            "const" => node.choices.push(choices("const", std::slice::from_ref(value))),
            "default" => node.default = Some(value.clone()).filter(|default| !default.is_null()),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                node.bounds.extend(bound(keyword, value, all)?);
            }
            "multipleOf" => {
                let factor = value.as_number().filter(|factor| float(factor) > 0.0);
                node.multiple_of = Some(factor.ok_or("it must be a number above 0")?.clone());
            }
            "minLength" => node.length.min = count(value)?,
            "maxLength" => node.length.max = count(value)?,
            "pattern" => node.pattern = Some(self.patterns.compile(text(value)?)?),
            "format" => node.format = Some(Format::new(text(value)?, self.dialect == Dialect::JsonSchema)),
            "minItems" => node.item_count.min = count(value)?,
            "maxItems" => node.item_count.max = count(value)?,
            "minContains" => node.contains_count.min = count(value)?,
            "maxContains" => node.contains_count.max = count(value)?,
            "uniqueItems" => node.unique_items = flag(value)?,
            "minProperties" => node.property_count.min = count(value)?,
            "maxProperties" => node.property_count.max = count(value)?,
            "required" => node.required = names(value)?,
            "description" | "title" => _ = node.verbatim.insert(keyword.to_owned(), text(value)?.into()),
            "example" | "externalDocs" => _ = node.verbatim.insert(keyword.to_owned(), value.clone()),
            _ if keyword.starts_with("x-kubernetes-") => self.extension(node, keyword, value, all)?,
            _ if keyword.starts_with("x-") || ANNOTATIONS.split(' ').any(|known| known == keyword) => {}
            _ => self.applicator(node, keyword, value, all, at)?,
        }
        Ok(())
    }

    /// The keywords that hold subschemas.
    fn applicator(
        &mut self,
        node: &mut Node,
        keyword: &str,
        value: &'a Value,
        all: &Keywords,
        at: &str,
    ) -> Result<(), String> {
        let has_item_list = all.get("items").is_some_and(Value::is_array);
        match keyword {
            "$ref" => {
                let (pointer, target) = self.references.resolve(text(value)?, at)?;
                node.all_of.push(self.schema(target, &pointer)?);
            }
            "allOf" => node.all_of.extend(self.schemas(value, at)?),
            "anyOf" => node.any_of = self.schemas(value, at)?,
            "oneOf" => node.one_of = self.schemas(value, at)?,
            "not" => node.not = Some(self.schema(value, at)?),
            "if" => node.condition = Some(self.schema(value, at)?),
            "then" | "else" if !all.contains_key("if") => return Err("it has no effect without an if".into()),
            "then" => node.then = Some(self.schema(value, at)?),
            "else" => node.otherwise = Some(self.schema(value, at)?),
            "prefixItems" if has_item_list => return Err("items is a list too: keep one of them".into()),
            "prefixItems" => node.prefix_items = self.schemas(value, at)?,
            "items" if has_item_list => node.prefix_items = self.schemas(value, at)?,
            // Where `items` is one schema, it leaves no items over.
            "additionalItems" if !has_item_list => {}
            "items" | "additionalItems" => node.items = Some(self.schema(value, at)?),
            "contains" => node.contains = Some(self.schema(value, at)?),
            "unevaluatedItems" => node.unevaluated_items = Some(self.schema(value, at)?),
            "additionalProperties" => node.additional_properties = Some(self.schema(value, at)?),
            "unevaluatedProperties" => node.unevaluated_properties = Some(self.schema(value, at)?),
            "propertyNames" => node.property_names = Some(self.schema(value, at)?),
            "properties" => node.properties = Some(self.named_schemas(value, at)?.into_iter().collect()),
            "patternProperties" => {
                for (pattern, id) in self.named_schemas(value, at)? {
                    node.pattern_properties.push((self.patterns.compile(&pattern)?, id));
                }
            }
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                for (name, needs) in value.as_object().ok_or("it must be an object")? {
                    if needs.is_array() {
                        node.dependent_required.push((name.clone(), names(needs)?));
                    } else {
                        let id = self.schema(needs, &format!("{at}/{}", pointer_token(name)))?;
                        node.dependent_schemas.push((name.clone(), id));
                    }
                }
            }
            _ => {
                let name = excerpt(keyword);
                return Err(format!(
                    "{name} is not a keyword that can be enforced: correct or remove it, or write x-{name} for a note"
                ));
            }
        }
        Ok(())
    }

    fn extension(&mut self, node: &mut Node, keyword: &str, value: &Value, all: &Keywords) -> Result<(), String> {
        match keyword {
            PRESERVE_UNKNOWN => node.preserves_unknown = flag(value)?,
            INT_OR_STRING if flag(value)? => node.types = node.types & (Types::INTEGER | Types::STRING),
            INT_OR_STRING => {}
            "x-kubernetes-embedded-resource" => node.embedded_resource = flag(value)?,
            VALIDATIONS => {
                for rule in value.as_array().ok_or("it must be a list")? {
                    node.rules.push(Rule::new(rule, &mut self.patterns)?);
                }
                return node.rules.iter().find_map(Rule::fault).map_or(Ok(()), Err);
            }
            "x-kubernetes-list-type" | "x-kubernetes-list-map-keys" | "x-kubernetes-map-type" => {
                let keys = all.get("x-kubernetes-list-map-keys").map(names).transpose()?.unwrap_or_default();
                match (keyword, value.as_str()) {
                    ("x-kubernetes-list-type", Some("set")) => node.list_type = ListType::Set,
                    ("x-kubernetes-list-type", Some("map")) if !keys.is_empty() => node.list_type = ListType::Map(keys),
                    (_, Some("atomic")) | ("x-kubernetes-map-type", Some("granular")) => {}
                    ("x-kubernetes-map-type", _) => return Err("it must be granular or atomic".into()),
                    (_, None)
                        if value.is_array() && all.get("x-kubernetes-list-type").is_some_and(|it| it == "map") => {}
                    _ => return Err("a list's type is atomic, set, or map with x-kubernetes-list-map-keys".into()),
                }
                node.verbatim.insert(keyword.to_owned(), value.clone());
            }
            _ => return Err("Kubernetes has no such extension".into()),
        }
        Ok(())
    }

    fn schema(&mut self, schema: &'a Value, at: &str) -> Result<Id, String> {
        if !schema.is_object() && !schema.is_boolean() {
            return Err(format!("{} must be a schema: an object, true or false", excerpt(at)));
        }
        if at.len() > MAX_POINTER_BYTES {
            return Err(format!("a path in it is longer than {MAX_POINTER_BYTES} bytes"));
        }
        Ok(*self.ids.entry(at.to_owned()).or_insert_with(|| {
            self.found.push((at.to_owned(), schema));
            self.found.len() - 1
        }))
    }

    fn schemas(&mut self, value: &'a Value, at: &str) -> Result<Vec<Id>, String> {
        list(value)?.iter().enumerate().map(|(index, schema)| self.schema(schema, &format!("{at}/{index}"))).collect()
    }

    fn named_schemas(&mut self, value: &'a Value, at: &str) -> Result<Vec<(String, Id)>, String> {
        let members = value.as_object().ok_or("it must be an object")?.iter();
        members
            .map(|(name, schema)| Ok((name.clone(), self.schema(schema, &format!("{at}/{}", pointer_token(name)))?)))
            .collect()
    }
}

fn flag(value: &Value) -> Result<bool, &'static str> {
    value.as_bool().ok_or("it must be true or false")
}

fn text(value: &Value) -> Result<&str, &'static str> {
    value.as_str().ok_or("it must be a string")
}

fn list(value: &Value) -> Result<&[Value], &'static str> {
    value.as_array().map(Vec::as_slice).filter(|items| !items.is_empty()).ok_or("it must be a list that is not empty")
}

fn names(value: &Value) -> Result<Vec<String>, &'static str> {
    serde_json::from_value(value.clone()).map_err(|_| "it must be a list of names")
}

fn count(value: &Value) -> Result<Option<usize>, &'static str> {
    let count = value.as_number().and_then(as_int64).and_then(|count| count.try_into().ok());
    count.map(Some).ok_or("it must be a whole number, 0 or more")
}

fn types(value: &Value) -> Result<Types, &'static str> {
    let names = if value.is_array() { list(value)? } else { std::slice::from_ref(value) };
    let union = names.iter().try_fold(Types::NONE, |types, name| Some(types | Types::named(name.as_str()?)?));
    union.ok_or("the types are boolean, integer, number, string, array, object and null")
}

fn choices(keyword: &'static str, values: &[Value]) -> Choices {
    Choices { keyword, values: values.to_vec(), identities: values.iter().map(identity).collect() }
}

/// `exclusiveMinimum` is a flag for `minimum` in Kubernetes and draft 4, and a bound of its own in later drafts.
fn bound(keyword: &str, value: &Value, all: &Keywords) -> Result<Option<Bound>, String> {
    let is_upper = keyword.ends_with("aximum");
    let (plain, exclusive) = if is_upper { ("maximum", "exclusiveMaximum") } else { ("minimum", "exclusiveMinimum") };
    match value {
        Value::Number(limit) => {
            let exclusive = keyword == exclusive || all.get(exclusive).is_some_and(|flag| flag == true);
            Ok(Some(Bound { limit: limit.clone(), is_upper, exclusive }))
        }
        Value::Bool(true) if keyword == exclusive && !all.contains_key(plain) => Err(format!("it needs a {plain}")),
        Value::Bool(_) if keyword == exclusive => Ok(None),
        _ => Err("it must be a number".into()),
    }
}
