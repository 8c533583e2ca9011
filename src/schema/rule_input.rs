//! The `self` of a rule: a JSON value with the CEL types that its schema gives it.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use kube::core::cel::cel::Value as Cel;
use kube::core::cel::cel::functions::timestamp;
use serde_json::Value;

use super::cel::{Input, Lists, duration_of};
use super::format::time;
use super::misfit::{Budget, OverBudget};
use super::node::{ListType, Types};
use super::number::{as_int64, float};
use super::view::View;

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

pub(super) fn rule_input(view: &View<'_>, value: &Value, budget: &Budget) -> Result<Input, OverBudget> {
    let mut lists = Lists::default();
    Ok(Input { value: convert(view, value, &mut lists, budget)?, lists })
}

fn convert(view: &View<'_>, value: &Value, lists: &mut Lists, budget: &Budget) -> Result<Cel, OverBudget> {
    budget.spend(view.cost() + value.as_str().map_or(0, str::len) / 64)?;
    Ok(match value {
        Value::Null => Cel::Null,
        Value::Bool(flag) => Cel::Bool(*flag),
        Value::Number(number) => {
            as_int64(number).filter(|_| view.types() != Types::NUMBER).map_or(Cel::Float(float(number)), Cel::Int)
        }
        Value::String(text) => formatted(view, text).unwrap_or_else(|| text.as_str().into()),
        Value::Array(items) => {
            let schema = view.item(view.prefix_length());
            let items = items.iter().map(|item| convert(&schema, item, lists, budget));
            let items = Arc::new(items.collect::<Result<Vec<_>, _>>()?);
            if view.certain().any(|node| !matches!(node.list_type, ListType::Atomic)) {
                lists.mark_unordered(&items);
            }
            Cel::List(items)
        }
        Value::Object(members) => {
            // A field that is null is absent to a rule, but an entry of a map is not.
            let is_map = !view.has_properties();
            let mut map = HashMap::new();
            for (name, member) in members.iter().filter(|(_, member)| is_map || !member.is_null()) {
                map.insert(name.clone(), convert(&view.member(name), member, lists, budget)?);
            }
            map.into()
        }
    })
}

fn formatted(view: &View<'_>, text: &str) -> Option<Cel> {
    match view.format().filter(|_| view.types() == Types::STRING)? {
        "byte" => BASE64.decode(text).ok().map(|bytes| Cel::Bytes(bytes.into())),
        "date" => timestamp(format!("{text}T00:00:00Z").into()).ok(),
        // The format takes a lower-case `t` or `z`, and the API server's rules do not.
        "date-time" if !text.contains(['t', 'z']) => timestamp(text.to_owned().into()).ok(),
        "duration" => duration_of(time::duration(text)?),
        _ => None,
    }
}
