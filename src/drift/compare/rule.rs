//! Security-group rules, which are identified by what they allow.

use std::borrow::Cow;

use ipnet::IpNet;
use serde_json::Value;

use crate::drift::path::Path;
use crate::drift::value::text;

const PEERS: [&str; 6] = [
    "CidrIp",
    "CidrIpv6",
    "SourceSecurityGroupId",
    "DestinationSecurityGroupId",
    "SourcePrefixListId",
    "DestinationPrefixListId",
];

pub(super) fn holds_rules(path: &Path) -> bool {
    path.steps().len() == 1 && matches!(path.name(), "SecurityGroupIngress" | "SecurityGroupEgress")
}

/// An element of the list at `path`, spelt as EC2 gives it back if it is a rule.
pub(super) fn normalise<'a>(path: &Path, element: &'a Value) -> Cow<'a, Value> {
    let Some(mut rule) = element.as_object().filter(|_| holds_rules(path)).cloned() else {
        return Cow::Borrowed(element);
    };
    if let Some(protocol) = rule.get("IpProtocol").and_then(text).map(|protocol| protocol_name(&protocol)) {
        // EC2 keeps ports for these protocols alone: any other opens them all, whatever the template says.
        if !matches!(protocol.as_str(), "tcp" | "udp" | "icmp" | "icmpv6") {
            rule.retain(|field, _| !field.ends_with("Port"));
        } else if protocol == "icmpv6" {
            for field in ["FromPort", "ToPort"] {
                rule.entry(field).or_insert((-1).into());
            }
        }
        rule.insert("IpProtocol".to_owned(), protocol.into());
    }
    for (_, peer) in rule.iter_mut().filter(|(field, _)| field.starts_with("CidrIp")) {
        if let Some(network) = peer.as_str().and_then(|network| network.parse::<IpNet>().ok()) {
            *peer = network.trunc().to_string().into();
        }
    }
    Cow::Owned(rule.into())
}

pub(super) fn protocol_name(protocol: &str) -> String {
    match protocol {
        "1" => "icmp".to_owned(),
        "6" => "tcp".to_owned(),
        "17" => "udp".to_owned(),
        "58" => "icmpv6".to_owned(),
        "all" => "-1".to_owned(),
        other => other.to_ascii_lowercase(),
    }
}

/// False for rules with different kinds of peer: an unknown group never stands for a network.
pub(super) fn may_pair(path: &Path, declared: &Value, live: &Value) -> bool {
    let kind = |rule: &Value| {
        let has = |kind: &&str| rule.as_object().is_some_and(|fields| fields.keys().any(|field| field.contains(kind)));
        ["CidrIpv6", "CidrIp", "SecurityGroup", "PrefixList"].into_iter().find(has)
    };
    !holds_rules(path) || kind(declared).is_none_or(|wanted| kind(live) == Some(wanted))
}

/// `protocol:from:to:peer`, with `any` for a missing port. The description is no part of it.
pub(super) fn key(rule: &Value) -> Option<String> {
    let port = |field| rule.get(field).map_or(Some("any".into()), text);
    let peer = PEERS.into_iter().find_map(|field| rule.get(field))?;
    Some([text(rule.get("IpProtocol")?)?, port("FromPort")?, port("ToPort")?, text(peer)?].join(":"))
}
