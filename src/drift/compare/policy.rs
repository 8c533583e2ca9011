//! IAM policy documents, which have many spellings for one meaning.

use serde_json::{Value, json};

use crate::drift::value::{Object, elements, embedded_json, is_unresolved, leaves, sorted, text};

pub(super) fn is_policy(value: &Value) -> bool {
    value.get("Statement").is_some_and(|statements| elements(statements).iter().any(|s| s.get("Effect").is_some()))
}

/// Either may be JSON in a string.
pub(crate) fn is_same_policy(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(|it| sorted(&canonical(embedded_json(it).as_ref().unwrap_or(it))));
    one == other
}

/// One spelling of the policy. Statements keep their order, by which findings refer to those without a `Sid`.
pub(super) fn canonical(policy: &Value) -> Value {
    let mut canonical = policy.as_object().cloned().unwrap_or_default();
    // A policy without a version is given this one.
    canonical.retain(|field, value| field != "Version" || value != "2008-10-17");
    canonical.insert("Statement".to_owned(), elements(&policy["Statement"]).iter().map(statement).collect());
    canonical.into()
}

fn statement(statement: &Value) -> Value {
    let Some(fields) = statement.as_object().filter(|_| !is_unresolved(statement)) else { return statement.clone() };
    let field = |(name, value): (&String, &Value)| {
        let value = match name.as_str() {
            // Some services number the statements that have no name.
            "Sid" if text(value).is_some_and(|sid| sid.bytes().all(|byte| byte.is_ascii_digit())) => return None,
            "Condition" if leaves(value).is_empty() => return None,
            "Condition" => map_values(value, |tests| map_values(tests, set)),
            "Action" | "NotAction" | "Resource" | "NotResource" => set(value),
            "Principal" | "NotPrincipal" if value == "*" => json!({"AWS": ["*"]}),
            "Principal" | "NotPrincipal" => map_values(value, |names| set(&elements(names).iter().map(who).collect())),
            _ => value.clone(),
        };
        Some((name.clone(), value))
    };
    fields.iter().filter_map(field).collect()
}

fn map_values(value: &Value, change: impl Fn(&Value) -> Value) -> Value {
    match value.as_object().filter(|_| !is_unresolved(value)) {
        Some(fields) => fields.iter().map(|(key, value)| (key.clone(), change(value))).collect::<Object>().into(),
        None => value.clone(),
    }
}

fn set(value: &Value) -> Value {
    // It may stand for a list of any length.
    if is_unresolved(value) {
        return value.clone();
    }
    let mut members = sorted(&elements(value).iter().map(|one| text(one).map_or(one.clone(), Into::into)).collect());
    if let Some(members) = members.as_array_mut() {
        members.dedup_by(|left, right| left == right && !is_unresolved(left));
    }
    members
}

/// An account's root ARN means the same as its id.
fn who(principal: &Value) -> Value {
    match principal.as_str().unwrap_or_default().split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", "", account, "root"] => account.into(),
        _ => principal.clone(),
    }
}

/// Whether this is a statement that AWS appends when log delivery is switched on. The name alone proves nothing.
pub(super) fn is_log_delivery(statement: &Value) -> bool {
    const ACTIONS: [&str; 5] =
        ["logs:CreateLogStream", "logs:PutLogEvents", "s3:GetBucketAcl", "s3:ListBucket", "s3:PutObject"];
    let actions = elements(&statement["Action"]);
    statement["Sid"].as_str().is_some_and(|sid| sid.starts_with("AWSLogDelivery"))
        && statement["Effect"] == "Allow"
        && statement["Principal"] == json!({"Service": ["delivery.logs.amazonaws.com"]})
        && !actions.is_empty()
        && actions.iter().all(|action| ACTIONS.iter().any(|known| action == known))
}
