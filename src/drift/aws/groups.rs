//! Security groups, read in bulk from EC2 and put in the shape of a template.

use std::collections::HashMap;

use aws_sdk_ec2::types::{Filter, IpPermission, SecurityGroup};
use serde_json::{Value, json};

use super::failure::Failure;
use super::session::{Session, all_pages};

/// The most values that EC2 takes in the filters of one call.
pub(crate) const GROUPS_PER_CALL: usize = 200;

impl Session {
    /// Live models by group id. A filter leaves out a group that is gone, where a list of ids would fail the call.
    pub(crate) async fn security_groups(&self, ids: &[String]) -> Result<HashMap<String, Value>, Failure> {
        let listed = all_pages(|token| async move {
            let filter = Filter::builder().name("group-id").set_values(Some(ids.to_vec())).build();
            let request = self.ec2.describe_security_groups().filters(filter).set_next_token(token);
            let page = self.call("DescribeSecurityGroups", request.send()).await?;
            Ok((page.security_groups, page.next_token))
        });
        Ok(listed.await?.iter().filter_map(|group| Some((group.group_id.clone()?, model(group)))).collect())
    }
}

fn model(group: &SecurityGroup) -> Value {
    let tags: Vec<_> = group.tags().iter().map(|tag| json!({"Key": tag.key, "Value": tag.value})).collect();
    present(json!({
        "GroupId": group.group_id,
        "GroupName": group.group_name,
        "GroupDescription": group.description,
        "VpcId": group.vpc_id,
        "SecurityGroupIngress": rules(group.ip_permissions(), "Source"),
        "SecurityGroupEgress": rules(group.ip_permissions_egress(), "Destination"),
        "Tags": tags,
    }))
}

/// EC2 groups peers by protocol and ports; a template has one rule for each. `side` is where the peer is.
fn rules(permissions: &[IpPermission], side: &str) -> Vec<Value> {
    let (group_field, list_field) = (format!("{side}SecurityGroupId"), format!("{side}PrefixListId"));
    let mut rules = Vec::new();
    for permission in permissions {
        let rule = |field: &str, peer: Option<&str>, description: Option<&str>| {
            json!({
                "IpProtocol": permission.ip_protocol().unwrap_or("-1"),
                "FromPort": permission.from_port,
                "ToPort": permission.to_port,
                field: peer,
                "Description": description,
            })
        };
        rules.extend(permission.ip_ranges().iter().map(|it| rule("CidrIp", it.cidr_ip(), it.description())));
        rules.extend(permission.ipv6_ranges().iter().map(|it| rule("CidrIpv6", it.cidr_ipv6(), it.description())));
        let (groups, lists) = (permission.user_id_group_pairs(), permission.prefix_list_ids());
        rules.extend(groups.iter().map(|it| rule(&group_field, it.group_id(), it.description())));
        rules.extend(lists.iter().map(|it| rule(&list_field, it.prefix_list_id(), it.description())));
    }
    rules.into_iter().map(present).collect()
}

/// Without the fields that the answer lacked.
pub(super) fn present(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    }
    object
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::types::{IpRange, Ipv6Range, PrefixListId, UserIdGroupPair};

    use super::*;

    #[test]
    fn each_peer_becomes_a_rule_with_the_field_names_of_its_direction() {
        let https = IpPermission::builder().ip_protocol("tcp").from_port(443).to_port(443);
        let ranges = https
            .ip_ranges(IpRange::builder().cidr_ip("10.0.0.0/8").description("office").build())
            .ipv6_ranges(Ipv6Range::builder().cidr_ipv6("::/0").build());
        let others = IpPermission::builder()
            .user_id_group_pairs(UserIdGroupPair::builder().group_id("sg-2").build())
            .prefix_list_ids(PrefixListId::builder().prefix_list_id("pl-1").build());
        let group = SecurityGroup::builder().group_id("sg-1").description("web").ip_permissions(ranges.build());
        let expected = json!({
            "GroupId": "sg-1",
            "GroupDescription": "web",
            "SecurityGroupIngress": [
                {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": "10.0.0.0/8", "Description": "office"},
                {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIpv6": "::/0"},
            ],
            "SecurityGroupEgress": [
                {"IpProtocol": "-1", "DestinationSecurityGroupId": "sg-2"},
                {"IpProtocol": "-1", "DestinationPrefixListId": "pl-1"},
            ],
        });
        assert_eq!(model(&group.ip_permissions_egress(others.build()).build()), expected);
    }
}
