//! The functions that a rule may call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use kube::core::cel::KubeCelExt;
use kube::core::cel::cel::common::ast::{CallExpr, Expr};
use kube::core::cel::cel::{Context, IdedExpr, Value};

use super::url::Url;
use super::values::{Failure, Outcome, as_optional, duration_of, optional, type_of, weigh};
use crate::schema::format::is_uri;
use crate::schema::format::time::go_duration;
use crate::schema::misfit::Budget;

/// Those that are called as `f(x)`.
const GLOBAL: &str = "bool bytes cidr double duration dyn int ip ip.isCanonical isCIDR isIP isQuantity isSemver isURL \
    lists.range matches optional.none optional.of optional.ofNonZeroValue quantity semver sets.contains sets.equivalent \
    sets.intersects size string strings.quote timestamp type uint url format.named format.dns1123Label \
    format.dns1123Subdomain format.dns1035Label format.dns1123LabelPrefix format.dns1123SubdomainPrefix \
    format.dns1035LabelPrefix format.qualifiedName format.labelValue format.uri format.uuid format.byte format.date \
    format.datetime";
/// Those that are called as `x.f()`. The ones for timestamps take no time zone.
const METHODS: [&str; 3] = [
    "asApproximateFloat asInteger distinct family first flatten getDate getDayOfMonth getDayOfWeek getDayOfYear \
     getEscapedPath getFullYear getHost getHostname getHours getMilliseconds getMinutes getMonth getPort getQuery \
     getScheme getSeconds hasValue ip isGlobalUnicast isInteger isLinkLocalMulticast isLinkLocalUnicast isLoopback \
     isSorted isUnspecified join last lowerAscii major masked max min minor patch prefixLength reverse sign size sort sum \
     trim upperAscii value",
    "add charAt compareTo contains containsCIDR containsIP endsWith find findAll flatten format indexOf isGreaterThan \
     isLessThan join lastIndexOf matches or orValue split startsWith sub substring validate",
    "findAll indexOf lastIndexOf replace slice split substring",
];

static LIBRARY: LazyLock<Context<'static>> = LazyLock::new(|| Context::default().with_all());

pub(super) fn is_global(name: &str) -> bool {
    GLOBAL.split(' ').any(|known| known == name)
}

pub(super) fn is_method(name: &str, arguments: usize) -> bool {
    let listed = METHODS.get(arguments).is_some_and(|names| names.split(' ').any(|known| known == name));
    listed || (name, arguments) == ("replace", 3)
}

/// Calls a function. The first argument of a method is its target.
pub(super) fn call(name: &str, is_method: bool, arguments: &[Value], budget: &Budget) -> Outcome {
    let count = |count: usize| i64::try_from(count).ok().map(Value::Int);
    let result = match (name, arguments) {
        ("dyn", [value]) => Some(value.clone()),
        ("type", [value]) => Some(type_of(value)),
        ("size", [Value::List(items)]) => count(items.len()),
        ("size", [Value::Map(map)]) => count(map.map.len()),
        ("hasValue", [value]) => as_optional(value).map(|inner| inner.is_some().into()),
        ("value", [value]) => as_optional(value).flatten().cloned(),
        ("optional.of", [value]) => Some(optional(Some(value.clone()))),
        _ => {
            charge(name, arguments, budget)?;
            match (name, arguments) {
                ("size", [Value::String(text)]) => count(text.chars().count()),
                ("isURL", [Value::String(text)]) => Some(is_uri(text).into()),
                ("url", [Value::String(text)]) => Url::parse(text),
                (_, [Value::Opaque(opaque)]) if let Some(url) = opaque.downcast_ref::<Url>() => url.get(name),
                ("startsWith", [Value::String(text), Value::String(part)]) => Some(text.starts_with(&**part).into()),
                ("endsWith", [Value::String(text), Value::String(part)]) => Some(text.ends_with(&**part).into()),
                ("split", [Value::String(text), Value::String(separator), limit @ ..]) if separator.is_empty() => {
                    Some(characters(text, limit.first()))
                }
                ("format.named", [Value::String(_)]) => {
                    let found = library(name, is_method, arguments).filter(|found| *found != Value::Null);
                    Some(optional(found))
                }
                ("bool" | "bytes" | "duration" | "int" | "string" | "timestamp", [value]) => convert(name, value),
                _ => library(name, is_method, arguments),
            }
        }
    };
    result.ok_or_else(|| Failure::of(name))
}

/// Go's split at an empty separator: each character, and at the limit all that is left.
fn characters(text: &str, limit: Option<&Value>) -> Value {
    let limit = if let Some(Value::Int(limit)) = limit { usize::try_from(*limit).ok() } else { None };
    let starts: Vec<_> = text.char_indices().map(|(start, _)| start).take(limit.unwrap_or(usize::MAX)).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| &text[*start..end]).collect::<Vec<_>>().into()
}

/// Charges before the call for what it will read and build.
fn charge(name: &str, arguments: &[Value], budget: &Budget) -> Outcome<()> {
    let weights = arguments.iter().map(|argument| weigh(argument, budget)).collect::<Outcome<Vec<_>>>()?;
    let (first, last) = (weights.first().copied().unwrap_or(1), weights.last().copied().unwrap_or(1));
    let extra = match (name, arguments) {
        ("lists.range", [Value::Int(length)]) => usize::try_from(*length).unwrap_or_default().saturating_mul(4),
        ("replace", [Value::String(text), Value::String(old), Value::String(new), ..]) => {
            text.matches(&**old).count().saturating_mul(new.len()) / 10
        }
        ("format", [Value::String(text), _]) => text.matches("%.").count().saturating_mul(1_000),
        ("split", _) => first.saturating_mul(10),
        ("join", [_, _]) | ("indexOf" | "lastIndexOf", [Value::String(_), ..]) => {
            first.saturating_mul(weights.get(1).map_or(1, |weight| *weight))
        }
        ("distinct" | "sets.contains" | "sets.equivalent" | "sets.intersects", _) => first.saturating_mul(last),
        _ => 0,
    };
    Ok(budget.spend(extra)?)
}

/// The conversions that the `cel` crate lacks, or does differently from Go.
fn convert(to: &str, value: &Value) -> Option<Value> {
    match (to, value) {
        ("bool", Value::Bool(_))
        | ("bytes", Value::Bytes(_))
        | ("duration", Value::Duration(_))
        | ("timestamp", Value::Timestamp(_)) => Some(value.clone()),
        ("bool", Value::String(text)) => match text.as_str() {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true.into()),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false.into()),
            _ => None,
        },
        ("duration", Value::String(text)) => duration_of(go_duration(text)?),
        ("int", Value::Timestamp(time)) => Some(time.timestamp().into()),
        ("int", Value::Duration(duration)) => duration.num_nanoseconds().map(Value::Int),
        ("string", Value::Bool(flag)) => Some(flag.to_string().into()),
        ("string", Value::Duration(duration)) => Some(format!("{}s", duration.as_seconds_f64()).into()),
        ("string", Value::Timestamp(time)) => Some(time.to_rfc3339().replace("+00:00", "Z").into()),
        ("timestamp", Value::Int(seconds)) => {
            let epoch = library("timestamp", false, &["1970-01-01T00:00:00Z".into()])?;
            (epoch + duration_of(seconds.checked_mul(1_000_000_000)?)?).ok()
        }
        _ => library(to, false, std::slice::from_ref(value)),
    }
}

/// Calls into `cel` and `kube-cel`, whose errors quote values and some of whose functions panic on odd arguments.
fn library(name: &str, is_method: bool, arguments: &[Value]) -> Option<Value> {
    // A timestamp's parts are those in UTC.
    let in_utc = |value: &Value| match value {
        Value::Timestamp(time) if is_method => Value::Timestamp(time.to_utc().fixed_offset()),
        other => other.clone(),
    };
    let evaluate = || {
        let mut scope = LIBRARY.new_inner_scope();
        let mut args = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            scope.add_variable_from_value(position.to_string(), in_utc(argument));
            args.push(IdedExpr { id: 0, expr: Expr::Ident(position.to_string()) });
        }
        let target = is_method.then(|| Box::new(args.remove(0)));
        scope.resolve(&IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target, args }) }).ok()
    };
    catch_unwind(AssertUnwindSafe(evaluate)).ok().flatten()
}
