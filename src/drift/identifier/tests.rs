use serde_json::json;

use super::NotFound::{Absent, List, Unsupported};
use super::*;
use crate::drift::compare::StackContext;
use crate::drift::entity::LiveState;
use crate::drift::registry::Handlers;
use crate::drift::schema::Schema;
use crate::drift::value::unresolved;

const ACCOUNT: Account<'_> = Account { region: "eu-west-1", id: "1" };
const GENERATED: &str = "shop-Thing-1A2B3C";

fn entity(type_name: &str, physical_id: &str, declared: Value) -> Entity {
    let stack_context = StackContext { stack_name: "shop".into(), ..StackContext::default() }.into();
    Entity { declared, stack_context, ..Entity::bare("Thing", type_name, physical_id, LiveState::Absent) }
}

#[test]
fn parts_come_from_the_declaration_and_the_physical_id() {
    let job = "arn:aws:batch:eu-west-1:1:job-definition/nightly:4";
    for (type_name, id, declared, expected, if_not_found) in [
        ("S3::Bucket", GENERATED, json!({}), GENERATED, Absent),
        ("S3::BucketPolicy", GENERATED, json!({"Bucket": "logs"}), "logs", Absent),
        ("S3::BucketPolicy", GENERATED, json!({"Bucket": unresolved()}), GENERATED, List),
        ("EC2::VPCGatewayAttachment", GENERATED, json!({"VpcId": "v", "InternetGatewayId": "i"}), "IGW|v", Absent),
        ("EC2::VPCGatewayAttachment", GENERATED, json!({"VpcId": "v", "VpnGatewayId": "i"}), "VGW|v", Absent),
        ("EC2::Route", GENERATED, json!({"RouteTableId": "t", "DestinationIpv6CidrBlock": "::/0"}), "t|::/0", Absent),
        ("EC2::SecurityGroupIngress", GENERATED, json!({}), GENERATED, List),
        (
            "EC2::TransitGatewayAttachment",
            "tgw-thing-0574d2639343e443f",
            json!({}),
            "tgw-thing-0574d2639343e443f",
            Absent,
        ),
        ("Lambda::Permission", GENERATED, json!({"FunctionName": "f"}), "f|shop-Thing-1A2B3C", Absent),
        ("ECR::RepositoryCreationTemplate", "team/", json!({"Prefix": "team/"}), "team", Absent),
        ("Batch::JobDefinition", job, json!({"JobDefinitionName": "nightly"}), "nightly", Absent),
        ("Batch::JobDefinition", job, json!({}), "nightly", List),
        ("Glue::Table", "db", json!({"DatabaseName": "db", "TableInput": {"Name": "db"}}), "1|db|db", Absent),
        ("Scheduler::Schedule", "daily", json!({"GroupName": "default"}), "daily", Absent),
        (
            "Scheduler::Schedule",
            "d",
            json!({"GroupName": "g"}),
            "arn:aws:scheduler:eu-west-1:1:schedule/g/d",
            Unsupported,
        ),
        ("Cognito::UserPoolClient", "abc", json!({"UserPoolId": "pool"}), "pool|abc", Absent),
        ("Cognito::UserPoolClient", "pool_abc", json!({"UserPoolId": "pool"}), "pool|pool_abc", List),
        ("ECS::Service", "arn:svc", json!({}), "arn:svc|default", Absent),
        ("ApiGateway::Stage", "prod", json!({"RestApiId": "api", "StageName": "prod"}), "api|prod", Absent),
        ("ApplicationAutoScaling::ScalingPolicy", "arn:p", json!({"ScalingTargetId": "t|d|n"}), "arn:p|d", Absent),
        ("IAM::RolePolicy", "read|worker", json!({}), "read|worker", Absent),
        ("Events::Rule", "bus|daily", json!({}), "arn:aws:events:eu-west-1:1:rule/bus/daily", Absent),
        ("Route53::RecordSetGroup", GENERATED, json!({}), GENERATED, Unsupported),
        ("Unheard::Of", "name", json!({}), "name", List),
    ] {
        let found = candidates(&entity(&format!("AWS::{type_name}"), id, declared), ACCOUNT).unwrap();
        let is_right = found.identifiers.contains(&expected.to_owned()) && found.if_not_found == if_not_found;
        assert!(is_right, "{type_name}: {found:?}");
    }
    let waiting = entity("AWS::Cognito::UserPoolClient", "abc", json!({"UserPoolId": unresolved()}));
    assert_eq!(candidates(&waiting, ACCOUNT), None);
}

/// Each type gets a resource whose identifier is known, under each form of physical id that CloudFormation gives.
#[test]
fn no_type_is_called_absent_unless_its_real_identifier_was_tried() {
    let (mut readable, mut certain) = (0, 0);
    for (type_name, handlers) in Handlers::all().filter(|(_, handlers)| handlers.permissions.is_some()) {
        let rules = Rules::of(&type_name);
        let parts = &handlers.identifier;
        // The test above has these.
        if rules.arn().is_some() || parts.iter().any(|part| rules.identifier_sources(&part.name).next().is_some()) {
            continue;
        }
        let value = |part: &Part| match part.name.to_lowercase() {
            name if name.ends_with("arn") => format!("arn:aws:a:eu-west-1:1:kind/{name}"),
            name => format!("the{name}"),
        };
        let declared: Value =
            parts.iter().filter(|it| !it.is_read_only).map(|it| (it.name.clone(), value(it))).collect();
        let real = parts.iter().map(value).collect::<Vec<_>>().join("|");
        let own = parts.iter().find(|part| part.is_read_only).unwrap_or(&parts[parts.len() - 1]);
        let own_name = last_name(&value(own)).to_owned();
        let mut ids = vec![real.clone(), value(own), own_name.clone()];
        // An `Id` may itself be an ARN, and a name may itself be generated.
        ids.extend(
            (own.name != "Id")
                .then(|| format!("arn:aws:a:eu-west-1:1:kind/{own_name}:3"))
                .filter(|_| own_name == value(own)),
        );
        let may_be_generated =
            own.name.ends_with("Name") || own.name.ends_with("Identifier") || rules.takes_generated_id();
        ids.extend((!own.is_read_only || !may_be_generated).then(|| GENERATED.to_owned()));
        let found: Vec<_> =
            ids.iter().map(|id| candidates(&entity(&type_name, id, declared.clone()), ACCOUNT)).collect();
        for found in found.iter().flatten().filter(|found| found.if_not_found == Absent) {
            assert!(found.identifiers.contains(&real), "{type_name}: {real} is not in {found:?}");
        }
        readable += 1;
        certain += usize::from(found[1].as_ref().is_some_and(|found| found.if_not_found == Absent));
    }
    assert!(readable > 1800 && certain > readable * 98 / 100, "{certain} of {readable}");
}

#[test]
fn the_schema_outranks_the_table() {
    let stated = json!({"primaryIdentifier": ["/properties/ClientId", "/properties/UserPoolId"]});
    let schema = Schema { handlers: Handlers::from_registry(&stated), ..Schema::default() }.into();
    let client = Entity { schema, ..entity("AWS::Cognito::UserPoolClient", "abc", json!({"UserPoolId": "pool"})) };
    assert_eq!(candidates(&client, ACCOUNT).unwrap().identifiers, ["abc|pool"]);
}

#[test]
fn a_listing_is_asked_under_the_parent_and_settles_it_only_if_one_entry_fits() {
    let route = entity("AWS::EC2::Route", "a", json!({"RouteTableId": "t", "GatewayId": "g"}));
    assert_eq!(parent(&route), Some(json!({"RouteTableId": "t"})));
    let listed = ["192.0.2.1|eipalloc-1", "192.0.2.11|eipalloc-2", "arn:a/twin", "arn:b/twin"].map(String::from);
    assert_eq!(find_listed("192.0.2.1", &listed).as_deref(), Some("192.0.2.1|eipalloc-1"));
    assert_eq!(find_listed("twin", &listed), None);
}
