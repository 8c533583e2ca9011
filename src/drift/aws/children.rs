//! The services' own calls for a parent's children, put in the shape of a template. A parent that is gone has none.

use aws_sdk_ec2::types::{Filter, NetworkAclEntry, Route, RouteOrigin};
use aws_sdk_route53::types::ResourceRecordSet;
use aws_sdk_sqs::types::QueueAttributeName;
use serde_json::{Value, json};

use super::failure::Failure;
use super::groups::present;
use super::session::{MAX_PAGES, Session, all_pages};
use crate::contract::parse_json;
use crate::drift::children::Child;
use crate::drift::value::elements;

/// From this number on, an ACL's entries are its built-in ones.
const LAST_ACL_RULE: i32 = 32767;

impl Session {
    pub(crate) async fn children(&self, child: Child, parent: &str) -> Result<Vec<Value>, Failure> {
        let listed = match child {
            Child::QueuePolicy => self.queue_policy(parent).await,
            Child::TopicPolicy => self.topic_policy(parent).await,
            Child::AclEntry => self.acl_entries(parent).await,
            Child::Route => self.routes(parent).await,
            Child::Permission => self.permissions(parent).await,
            Child::Record => self.records(parent).await,
        };
        listed.or_else(|failure| if failure == Failure::Absent { Ok(Vec::new()) } else { Err(failure) })
    }

    /// The allocation id of an Elastic IP, given by its address.
    pub(crate) async fn allocation(&self, address: &str) -> Result<String, Failure> {
        let request = self.ec2.describe_addresses().filters(filter("public-ip", address));
        let mut listed = self.call("DescribeAddresses", request.send()).await?.addresses.into_iter().flatten();
        Ok(listed.find(|it| it.public_ip() == Some(address)).ok_or(Failure::Absent)?.allocation_id.unwrap_or_default())
    }

    async fn queue_policy(&self, url: &str) -> Result<Vec<Value>, Failure> {
        let request = self.sqs.get_queue_attributes().queue_url(url).attribute_names(QueueAttributeName::Policy);
        let attributes = self.call("GetQueueAttributes", request.send()).await?.attributes;
        let policy = document(attributes.and_then(|mut all| all.remove(&QueueAttributeName::Policy)))?;
        Ok(policy.into_iter().map(|policy| json!({"PolicyDocument": policy})).collect())
    }

    async fn topic_policy(&self, arn: &str) -> Result<Vec<Value>, Failure> {
        let answer = self.call("GetTopicAttributes", self.sns.get_topic_attributes().topic_arn(arn).send()).await?;
        let policy = document(answer.attributes.and_then(|mut all| all.remove("Policy")))?;
        Ok(policy.into_iter().map(|policy| json!({"PolicyDocument": policy})).collect())
    }

    /// Each is a statement of the function's policy.
    async fn permissions(&self, function: &str) -> Result<Vec<Value>, Failure> {
        let answer = self.call("GetPolicy", self.lambda.get_policy().function_name(function).send()).await?;
        Ok(elements(&document(answer.policy)?.unwrap_or_default()["Statement"]).to_vec())
    }

    async fn acl_entries(&self, acl: &str) -> Result<Vec<Value>, Failure> {
        let request = self.ec2.describe_network_acls().filters(filter("network-acl-id", acl));
        let answer = self.call("DescribeNetworkAcls", request.send()).await?;
        let own = answer.network_acls().iter().filter(|it| it.network_acl_id() == Some(acl));
        let entries =
            own.flat_map(aws_sdk_ec2::types::NetworkAcl::entries).filter(|it| it.rule_number < Some(LAST_ACL_RULE));
        Ok(entries.map(|entry| acl_entry(acl, entry)).collect())
    }

    /// Less the routes that AWS adds: the local one, propagated ones and those of gateway endpoints.
    async fn routes(&self, table: &str) -> Result<Vec<Value>, Failure> {
        let request = self.ec2.describe_route_tables().filters(filter("route-table-id", table));
        let answer = self.call("DescribeRouteTables", request.send()).await?;
        let is_added = |route: &&Route| {
            let gateway = route.gateway_id().unwrap_or_default();
            let is_an_endpoints = gateway.starts_with("vpce-") && route.destination_prefix_list_id.is_some();
            route.origin().is_none_or(|it| *it == RouteOrigin::CreateRoute) && gateway != "local" && !is_an_endpoints
        };
        let own = answer.route_tables().iter().filter(|it| it.route_table_id() == Some(table));
        Ok(own.flat_map(aws_sdk_ec2::types::RouteTable::routes).filter(is_added).map(route).collect())
    }

    /// `zone` is an id, or a name with its last dot.
    async fn records(&self, zone: &str) -> Result<Vec<Value>, Failure> {
        let id = if zone.ends_with('.') { self.zone_id(zone).await? } else { zone.to_owned() };
        let (mut records, first) = (Vec::new(), self.route53.list_resource_record_sets().hosted_zone_id(id));
        let mut request = first.clone();
        for _ in 0..MAX_PAGES {
            let page = self.call("ListResourceRecordSets", request.send()).await?;
            records.extend(page.resource_record_sets.iter().map(record));
            if !page.is_truncated {
                return Ok(records);
            }
            request =
                first.clone().set_start_record_name(page.next_record_name).set_start_record_type(page.next_record_type);
            request = request.set_start_record_identifier(page.next_record_identifier);
        }
        Err(Failure::unreadable(format!("the zone has more than {MAX_PAGES} pages of records")))
    }

    async fn zone_id(&self, name: &str) -> Result<String, Failure> {
        let zones = all_pages(|marker| async move {
            let page = self.call("ListHostedZones", self.route53.list_hosted_zones().set_marker(marker).send()).await?;
            Ok((Some(page.hosted_zones), page.next_marker))
        });
        match zones.await?.iter().filter(|zone| zone.name.eq_ignore_ascii_case(name)).collect::<Vec<_>>()[..] {
            [] => Err(Failure::Absent),
            [only] => Ok(only.id.clone()),
            _ => Err(Failure::unreadable(format!("several hosted zones are called {name}: declare HostedZoneId"))),
        }
    }
}

fn filter(name: &str, value: &str) -> Filter {
    Filter::builder().name(name).values(value).build()
}

fn document(text: Option<String>) -> Result<Option<Value>, Failure> {
    let parsed = text.filter(|text| !text.is_empty()).map(|text| parse_json(text.as_bytes()));
    parsed.transpose().map_err(|_| Failure::unreadable("its policy is not JSON"))
}

fn acl_entry(acl: &str, entry: &NetworkAclEntry) -> Value {
    present(json!({
        "NetworkAclId": acl,
        "RuleNumber": entry.rule_number,
        "Egress": entry.egress,
        "Protocol": entry.protocol,
        "RuleAction": entry.rule_action().map(ToString::to_string),
        "CidrBlock": entry.cidr_block,
        "Ipv6CidrBlock": entry.ipv6_cidr_block,
        "PortRange": entry.port_range().map(|it| json!({"From": it.from, "To": it.to})),
        "Icmp": entry.icmp_type_code().map(|it| json!({"Code": it.code, "Type": it.r#type})),
    }))
}

fn route(route: &Route) -> Value {
    present(json!({
        "DestinationCidrBlock": route.destination_cidr_block,
        "DestinationIpv6CidrBlock": route.destination_ipv6_cidr_block,
        "DestinationPrefixListId": route.destination_prefix_list_id,
        "CarrierGatewayId": route.carrier_gateway_id,
        "CoreNetworkArn": route.core_network_arn,
        "EgressOnlyInternetGatewayId": route.egress_only_internet_gateway_id,
        "GatewayId": route.gateway_id,
        "LocalGatewayId": route.local_gateway_id,
        "NatGatewayId": route.nat_gateway_id,
        "NetworkInterfaceId": route.network_interface_id,
        "TransitGatewayId": route.transit_gateway_id,
        "VpcPeeringConnectionId": route.vpc_peering_connection_id,
    }))
}

fn record(set: &ResourceRecordSet) -> Value {
    present(json!({
        "Name": set.name,
        "Type": set.r#type.as_str(),
        "SetIdentifier": set.set_identifier,
        "TTL": set.ttl,
        "ResourceRecords": set.resource_records().iter().map(|it| it.value.as_str()).collect::<Value>(),
        "Weight": set.weight,
        "Region": set.region().map(ToString::to_string),
        "Failover": set.failover().map(ToString::to_string),
        "MultiValueAnswer": set.multi_value_answer,
        "HealthCheckId": set.health_check_id,
        "AliasTarget": set.alias_target().map(|it| json!({
            "DNSName": it.dns_name, "HostedZoneId": it.hosted_zone_id, "EvaluateTargetHealth": it.evaluate_target_health,
        })),
        "CidrRoutingConfig": set.cidr_routing_config().map(|it| json!({
            "CollectionId": it.collection_id, "LocationName": it.location_name,
        })),
        "GeoLocation": set.geo_location().map(|it| json!({
            "ContinentCode": it.continent_code, "CountryCode": it.country_code, "SubdivisionCode": it.subdivision_code,
        })),
        "GeoProximityLocation": set.geo_proximity_location().map(|it| json!({
            "AWSRegion": it.aws_region, "Bias": it.bias, "LocalZoneGroup": it.local_zone_group,
            "Coordinates": it.coordinates().map(|it| json!({"Latitude": it.latitude, "Longitude": it.longitude})),
        })),
    }))
}
