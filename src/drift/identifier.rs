//! The identifier by which Cloud Control knows a resource, which is not always its physical id.
//!
//! A wrong identifier makes a resource look deleted, so where there is doubt there is none.

use super::entity::Entity;
use super::rules::Rules;
use super::template::partition;
use super::value::{lookup, text};

#[derive(Clone, Copy)]
pub(crate) struct Account<'a> {
    pub(crate) region: &'a str,
    pub(crate) id: &'a str,
}

/// None if some part is not known, or not yet.
pub(crate) fn identifier(entity: &Entity, account: Account<'_>) -> Option<String> {
    let (id, rules) = (entity.physical_id.as_str(), Rules::of(&entity.type_name));
    let is_arn = id.starts_with("arn:");
    if let Some(kind) = rules.arn().filter(|_| !is_arn) {
        let service = entity.type_name.split("::").nth(1)?.to_lowercase();
        let (Account { region, id: account }, name) = (account, id.replace('|', "/"));
        return Some(format!("arn:{}:{service}:{region}:{account}:{kind}{name}", partition(region).0));
    }
    let stated = Some(entity.schema.primary_identifier.as_slice()).filter(|parts| !parts.is_empty());
    match stated.or_else(|| rules.identifier()).unwrap_or_default() {
        [only] if only.to_lowercase().ends_with("arn") && !is_arn => None,
        names if names.len() < 2 || names.len() == id.split('|').count() => Some(id.to_owned()),
        names => composite(entity, names),
    }
}

/// The one part that the template leaves out is the one that AWS made up, and that is the physical id.
fn composite(entity: &Entity, names: &[String]) -> Option<String> {
    let (id, declared) = (entity.physical_id.as_str(), &entity.declared);
    let is_id =
        |name: &String| declared[name].as_str().map(|it| it.trim_end_matches('.')) == Some(id.trim_end_matches('.'));
    let mut spare = Some(id).filter(|_| !names.iter().any(is_id));
    let part = |name: &String| match (lookup(declared, name), name.as_str()) {
        (Some(value), _) => text(value).map(String::from),
        // A service that names no cluster runs in the default one.
        (None, "Cluster") => Some("default".to_owned()),
        (None, "ScalableDimension") => declared["ScalingTargetId"].as_str()?.split('|').nth(1).map(String::from),
        (None, _) => spare.take().map(String::from),
    };
    names.iter().map(part).collect::<Option<Vec<_>>>().map(|parts| parts.join("|"))
}

/// The last resort: the only listed identifier of which the physical id is a part, or the end of an ARN.
pub(crate) fn find_listed(physical_id: &str, listed: &[String]) -> Option<String> {
    let is_it =
        |part: &str| part.strip_suffix(physical_id).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '/']));
    let mut candidates = listed.iter().filter(|identifier| identifier.split('|').any(is_it));
    candidates.next().filter(|_| candidates.next().is_none()).cloned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::drift::entity::LiveState;
    use crate::drift::schema::Schema;
    use crate::drift::value::unresolved;

    fn identify(type_name: &str, parts: &[&str], physical_id: &str, declared: Value) -> Option<String> {
        let schema =
            Schema { primary_identifier: parts.iter().map(ToString::to_string).collect(), ..Schema::default() };
        let bare = Entity::bare("Thing", &format!("AWS::{type_name}"), physical_id, LiveState::Absent);
        identifier(&Entity { declared, schema: schema.into(), ..bare }, Account { region: "eu-west-1", id: "1" })
    }

    #[test]
    fn parts_come_from_the_declaration_and_the_physical_id() {
        for (type_name, physical_id, declared, expected) in [
            ("S3::Bucket", "logs", json!({}), Some("logs")),
            ("Cognito::UserPoolClient", "abc", json!({"UserPoolId": "pool"}), Some("pool|abc")),
            ("ECS::Service", "arn:svc", json!({"Cluster": "main"}), Some("arn:svc|main")),
            ("ECS::Service", "arn:svc", json!({}), Some("arn:svc|default")),
            ("ApiGateway::Stage", "prod", json!({"RestApiId": "api", "StageName": "prod"}), Some("api|prod")),
            ("ApplicationAutoScaling::ScalingPolicy", "arn:p", json!({"ScalingTargetId": "t|d|n"}), Some("arn:p|d")),
            ("IAM::RolePolicy", "read|worker", json!({}), Some("read|worker")),
            ("Events::Rule", "bus|daily", json!({}), Some("arn:aws:events:eu-west-1:1:rule/bus/daily")),
            ("Cognito::UserPoolClient", "abc", json!({"UserPoolId": unresolved()}), None),
            ("EC2::EIP", "192.0.2.1", json!({}), None),
            ("Route53::RecordSet", "a.example", json!({"Name": "a.example.", "HostedZoneId": "Z", "Type": "A"}), None),
        ] {
            assert_eq!(identify(type_name, &[], physical_id, declared).as_deref(), expected, "{type_name}");
        }
    }

    #[test]
    fn the_schema_outranks_the_table() {
        let found =
            identify("Cognito::UserPoolClient", &["ClientId", "UserPoolId"], "abc", json!({"UserPoolId": "pool"}));
        assert_eq!(found.as_deref(), Some("abc|pool"));
        assert_eq!(identify("Some::Thing", &["ThingArn"], "name", json!({})), None);
    }

    #[test]
    fn a_listing_settles_it_only_if_one_entry_fits() {
        let listed = ["192.0.2.1|eipalloc-1", "192.0.2.11|eipalloc-2", "arn:a/twin", "arn:b/twin"].map(String::from);
        assert_eq!(find_listed("192.0.2.1", &listed).as_deref(), Some("192.0.2.1|eipalloc-1"));
        assert_eq!(find_listed("twin", &listed), None);
    }
}
