//! How Cloud Control identifies, lists and reads a type: from its schema, or else from `types.tsv`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::value::elements;

static BUILT_IN: LazyLock<BTreeMap<&str, Handlers>> =
    LazyLock::new(|| include_str!("types.tsv").lines().filter(|line| !line.starts_with('#')).filter_map(row).collect());

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Handlers {
    pub(crate) identifier: Vec<Part>,
    /// The properties that a listing needs.
    pub(crate) parents: Vec<String>,
    /// Those of reading and listing. `None` if it cannot be read.
    pub(crate) permissions: Option<Vec<String>>,
}

/// One part of an identifier.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub(crate) name: String,
    /// AWS assigns it, so no template states it.
    pub(crate) is_read_only: bool,
}

impl Handlers {
    /// As of this release. Private types and newer ones are missing.
    pub(crate) fn built_in(type_name: &str) -> Option<&'static Self> {
        BUILT_IN.get(type_name.strip_prefix("AWS::")?)
    }

    #[cfg(test)]
    pub(crate) fn all() -> impl Iterator<Item = (String, &'static Self)> {
        BUILT_IN.iter().map(|(name, handlers)| (format!("AWS::{name}"), handlers))
    }

    /// Reads the document that `DescribeType` returns. `None` if it states no identifier.
    pub(crate) fn from_registry(schema: &Value) -> Option<Self> {
        let texts =
            |list: &Value| elements(list).iter().filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>();
        let (handlers, read_only) = (&schema["handlers"], texts(&schema["readOnlyProperties"]));
        let part = |pointer: &String| Part {
            name: pointer.trim_start_matches("/properties/").replace('/', "."),
            is_read_only: read_only.contains(pointer),
        };
        let is_readable = handlers.is_null() || handlers.get("read").is_some();
        let found = Self {
            identifier: texts(&schema["primaryIdentifier"]).iter().map(part).collect(),
            parents: texts(&handlers["list"]["handlerSchema"]["required"]),
            permissions: is_readable.then(|| ["read", "list"].map(|it| texts(&handlers[it]["permissions"])).concat()),
        };
        (!found.identifier.is_empty()).then_some(found)
    }
}

fn row(line: &str) -> Option<(&str, Handlers)> {
    let [name, parts, parents, permissions] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
    let list = |cell: &str| cell.split(',').filter(|it| *it != "-").map(str::to_owned).collect::<Vec<_>>();
    let part = |name: &String| Part { name: name.trim_end_matches('*').to_owned(), is_read_only: name.ends_with('*') };
    let (identifier, is_readable) = (list(parts).iter().map(part).collect(), permissions != "unreadable");
    Some((name, Handlers { identifier, parents: list(parents), permissions: is_readable.then(|| list(permissions)) }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_and_its_row_say_the_same() {
        let schema = json!({
            "primaryIdentifier": ["/properties/RouteTableId", "/properties/CidrBlock"],
            "readOnlyProperties": ["/properties/CidrBlock"],
            "handlers": {
                "read": {"permissions": ["ec2:DescribeRouteTables"]},
                "list": {"handlerSchema": {"required": ["RouteTableId"]}},
            },
        });
        assert_eq!(Handlers::from_registry(&schema).as_ref(), Handlers::built_in("AWS::EC2::Route"));
    }

    #[test]
    fn the_manual_counts_the_types() {
        let readable = Handlers::all().filter(|(_, handlers)| handlers.permissions.is_some()).count();
        let sentence = format!("Cloud Control reads {readable} of the {} types", BUILT_IN.len());
        assert!(include_str!("../../docs/drift-rules.md").contains(&sentence), "{sentence}");
    }
}
