//! The IAM actions that observing takes.

use std::collections::BTreeSet;

use super::children::Child;
use super::registry::Handlers;
use super::rules::Rules;
use super::siblings::SUBSCRIPTION;

/// For the stacks themselves, for Cloud Control, and for KMS aliases, which any type may name.
const ALWAYS: [&str; 8] = [
    "cloudformation:DescribeStacks",
    "cloudformation:DescribeType",
    "cloudformation:GetResource",
    "cloudformation:GetTemplate",
    "cloudformation:ListExports",
    "cloudformation:ListResources",
    "cloudformation:ListStackResources",
    "kms:ListAliases",
];
const READS: [&str; 9] = ["BatchDescribe", "BatchGet", "Describe", "GET", "Get", "List", "Search", "Select", "View"];
/// Reads that return users' data, and no setting.
const DATA: [&str; 4] = [
    "s3:getobject",
    "secretsmanager:getsecretvalue",
    "secretsmanager:batchgetsecretvalue",
    "lakeformation:getdataaccess",
];

pub(crate) struct Permissions {
    pub(crate) allowed: BTreeSet<String>,
    /// What handlers ask for that would write, decrypt or read data.
    pub(crate) left_out: BTreeSet<String>,
    /// The types of which nothing is known.
    pub(crate) unknown: Vec<String>,
}

/// `types` has each type with the permissions that its live schema states, if any.
pub(crate) fn needed_for(types: impl IntoIterator<Item = (String, Vec<String>)>) -> Permissions {
    let built_in = |name: &str| Handlers::built_in(name).and_then(|it| it.permissions.clone()).unwrap_or_default();
    let (mut actions, mut unknown) = (BTreeSet::from(ALWAYS.map(String::from)), Vec::new());
    for (name, stated) in types {
        if stated.is_empty() && Handlers::built_in(&name).is_none() && !name.starts_with("Custom::") {
            unknown.push(name.clone());
        }
        let children = [Child::read_as(&name), Child::added_to(&name)].into_iter().flatten();
        actions.extend(children.flat_map(Child::permissions).map(|action| (*action).to_owned()));
        // It is read within its hosts, which another stack may own.
        let hosts = Rules::of(&name)
            .contributions()
            .filter(|rule| rule.declares)
            .flat_map(|rule| built_in(&rule.to))
            .collect::<Vec<_>>();
        let subscriptions = if name == "AWS::SNS::Topic" { built_in(SUBSCRIPTION) } else { Vec::new() };
        actions.extend([built_in(&name), stated, hosts, subscriptions].concat());
    }
    let is_a_read = |action: &String| {
        let verb = action.split_once(':').map_or("", |(_, verb)| verb);
        READS.iter().any(|read| verb.starts_with(read)) && !DATA.contains(&action.to_lowercase().as_str())
    };
    let (allowed, left_out) = actions.into_iter().partition(is_a_read);
    Permissions { allowed, left_out, unknown }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(names: &[&str]) -> Permissions {
        needed_for(names.iter().map(|name| (format!("AWS::{name}"), Vec::new())))
    }

    #[test]
    fn listings_children_and_hosts_are_covered() {
        let allowed =
            of(&["SNS::Topic", "Lambda::Function", "IAM::Policy", "EC2::EIP", "Route53::RecordSetGroup"]).allowed;
        for action in [
            "sns:ListSubscriptions",
            "lambda:GetPolicy",
            "iam:GetRolePolicy",
            "ec2:DescribeAddresses",
            "route53:ListHostedZones",
        ] {
            assert!(allowed.contains(action), "{action}");
        }
    }

    #[test]
    fn nothing_that_writes_or_reads_a_secret_is_allowed() {
        let Permissions { allowed, left_out, unknown } =
            of(&["SecretsManager::Secret", "Glue::Table", "Lambda::Function", "No::Such"]);
        for action in ["secretsmanager:GetSecretValue", "glue:CreateTable", "kms:Decrypt"] {
            assert!(left_out.contains(action) && !allowed.contains(action), "{action}");
        }
        assert_eq!(unknown, ["AWS::No::Such"]);
    }
}
