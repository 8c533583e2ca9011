//! How much a finding matters, and what to do about it. Both go by the finding alone, so they need no call to AWS.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::value::{is_unset, leaves, number, regex, text};
use crate::api::v1alpha1::{Finding, FindingClass, Severity};

static LABEL: LazyLock<Regex> = LazyLock::new(|| regex(r"^\w*Tags\b|(Description|Comment|DisplayName)$"));
/// Settings that keep someone out, or keep data safe, while they are on.
static PROTECTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        "(?i:protect|encrypt|kms|versioning|backup|retention|pointintime|logging|access_logs|mfa|tls|boundary|rotation|\
         multiaz|deny_|accessblock|blockpublic|objectlock|httptokens|acceptancerequired|scanonpush|signingenabled)\
         |S[Ss][EeLl]|Auth(Type|oriz|entica)|Require|IgnorePublic|RestrictPublic",
    )
});
/// Settings that let someone in while they are on.
static EXPOSURE: LazyLock<Regex> =
    LazyLock::new(|| regex("(?i)public|internet|anonymous|unauthenticated|externalprincipal|crossaccount"));
/// Lists and documents in which more means more access.
static ACCESS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"Statement|Policies|PolicyDocument|PolicyArns|Principal|Grant|SecurityGroup|Cidrs|Cors|Acl|^(Subscription|Roles|Users|Groups|Queues|Topics|RuleAction|CidrBlock|PortRange)\b",
    )
});
static NARROWING: LazyLock<Regex> =
    LazyLock::new(|| regex("Condition|Not(Action|Resource|Principal)|^(Queues|Topics)"));

/// `path` is as a finding gives it. A missing value is one that is not declared, or is gone.
pub(crate) fn severity(path: &str, declared: Option<&Value>, live: Option<&Value>) -> Severity {
    let denies = |value: Option<&Value>| {
        let is_denial = |leaf: &&Value| leaf.as_str().is_some_and(|word| word.eq_ignore_ascii_case("deny"));
        value.is_some_and(|value| leaves(value).iter().any(is_denial) && !value.to_string().contains(r#""Allow""#))
    };
    let is_high = match live {
        _ if LABEL.is_match(path) => return Severity::Low,
        None if path.is_empty() => true,
        Some(live) if path.is_empty() || live.get("Statement").is_some() => !denies(Some(live)),
        _ if PROTECTION.is_match(path) && !path.contains("Statement") => is_weaker(declared, live),
        Some(live) if EXPOSURE.is_match(path) && !ACCESS.is_match(path) => !is_off(live),
        None if ACCESS.is_match(path) => denies(declared) || NARROWING.is_match(path),
        Some(_) if ACCESS.is_match(path) => !denies(live),
        Some(live) => ["0.0.0.0/0", "::/0", "internet-facing", "allow-all"].iter().any(|open| live == open),
        None => false,
    };
    if is_high { Severity::High } else { Severity::Medium }
}

/// Whether a protection is less than it was, or may be.
fn is_weaker(declared: Option<&Value>, live: Option<&Value>) -> bool {
    let Some(live) = live.filter(|live| !is_off(live)) else { return !declared.is_some_and(is_off) };
    match number(live) {
        Some(held) => declared.and_then(number).is_none_or(|wanted| held < wanted),
        None => declared.is_some_and(|declared| !is_off(declared)),
    }
}

fn is_off(value: &Value) -> bool {
    const WORDS: [&str; 8] = ["0", "disable", "disabled", "inactive", "none", "off", "optional", "suspended"];
    is_unset(value) || text(value).is_some_and(|word| WORDS.contains(&word.to_lowercase().as_str()))
}

/// Gives a finding its severity and its remedy.
pub(crate) fn explained(finding: Finding) -> Finding {
    let Finding { resource, path, type_name, declared, live, .. } = &finding;
    let logical_id = resource.rsplit('/').next().unwrap_or_default();
    let remedy = match (finding.class, live) {
        (FindingClass::Absent, _) => {
            format!("Take {logical_id} out of its template and deploy. To get it back, then put it in and deploy again")
        }
        (FindingClass::DeclaredDrift, Some(_)) => {
            format!("Set it back in AWS, or declare the live value in {logical_id}. If AWS only respells it, accept it")
        }
        (FindingClass::DeclaredDrift, None) => format!("Put it back in AWS, or take it out of {logical_id}"),
        (FindingClass::Undeclared, Some(_)) if path.is_empty() => {
            format!("Delete it in AWS, or declare it as an {type_name} in a watched stack")
        }
        (FindingClass::Undeclared, Some(_)) => format!("Undo it in AWS, or declare it in {logical_id}, or accept it"),
        (FindingClass::Undeclared, None) => "Put it back in AWS, or accept that it is gone".to_owned(),
    };
    Finding { severity: Some(severity(path, declared.as_ref(), live.as_ref())), remedy: Some(remedy), ..finding }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Severity::{High, Low, Medium};
    use super::*;

    #[test]
    fn wider_access_and_lost_protection_are_high_and_their_opposites_are_not() {
        let (allow, deny) = (json!({"Effect": "Allow"}), json!({"Effect": "Deny"}));
        for (path, declared, live, expected) in [
            ("", json!(null), json!(null), High),
            ("", json!(null), json!({"PolicyDocument": {"Statement": [deny, allow]}}), High),
            ("", json!(null), json!({"RuleAction": "deny"}), Medium),
            ("SecurityGroupIngress[tcp:22:22:0.0.0.0/0]", json!(null), json!({"FromPort": 22}), High),
            ("SecurityGroupIngress[tcp:22:22:0.0.0.0/0]", json!({"FromPort": 22}), json!(null), Medium),
            ("SecurityGroupIngress[tcp:22:22:0.0.0.0/0].Description", json!("a"), json!("b"), Low),
            ("PolicyDocument.Statement[DenyNoTls]", deny.clone(), json!(null), High),
            ("PolicyDocument.Statement[Read]", allow.clone(), json!(null), Medium),
            ("PolicyDocument.Statement[Read].Condition", json!({"Bool": {}}), json!(null), High),
            ("ManagedPolicyArns[admin]", json!(null), json!("admin"), High),
            ("PubliclyAccessible", json!(null), json!(true), High),
            ("PubliclyAccessible", json!(true), json!(false), Medium),
            ("PublicAccessBlockConfiguration.BlockPublicAcls", json!(null), json!(false), High),
            ("DeletionProtection", json!(true), json!(false), High),
            ("DeletionProtection", json!(false), json!(true), Medium),
            ("LoadBalancerAttributes[deletion_protection.enabled].Value", json!("true"), json!("false"), High),
            ("VersioningConfiguration.Status", json!("Enabled"), json!("Suspended"), High),
            ("BackupRetentionPeriod", json!(7), json!(1), High),
            ("BackupRetentionPeriod", json!(7), json!(14), Medium),
            ("KmsMasterKeyId", json!("alias/a"), json!(null), High),
            ("AuthType", json!("AWS_IAM"), json!("NONE"), High),
            ("Scheme", json!("internal"), json!("internet-facing"), High),
            ("VisibilityTimeout", json!(30), json!(60), Medium),
            ("Tags[public].Value", json!(null), json!("true"), Low),
        ] {
            let [declared, live] = [&declared, &live].map(|value| Some(value).filter(|value| !value.is_null()));
            assert_eq!(severity(path, declared, live), expected, "{path}: {declared:?} to {live:?}");
        }
    }
}
