"""Deploys mail.yaml to the emulator, or changes its children out of band: mail.py ENDPOINT deploy|tamper."""

import json
import sys
from pathlib import Path

import boto3  # type: ignore[import-not-found]

ENDPOINT, ACTION = sys.argv[1:]
OPEN = json.dumps({"Statement": [{"Sid": "Send", "Effect": "Allow", "Principal": "*", "Action": "*", "Resource": "*"}]})
assert ENDPOINT.startswith("http://127.0.0.1:")
session = boto3.Session("test", "test", region_name="us-east-1")
formation, control, sqs, sns, ec2, route53, functions = (
    session.client(name, endpoint_url=ENDPOINT)
    for name in ["cloudformation", "cloudcontrol", "sqs", "sns", "ec2", "route53", "lambda"]
)

if ACTION == "deploy":
    formation.create_stack(StackName="mail", TemplateBody=Path(__file__).with_suffix(".yaml").read_text())
    formation.get_waiter("stack_create_complete").wait(StackName="mail", WaiterConfig={"Delay": 1})
listed = formation.list_stack_resources(StackName="mail")["StackResourceSummaries"]
ids = {resource["LogicalResourceId"]: resource["PhysicalResourceId"] for resource in listed}

if ACTION == "deploy":
    # The emulator's Cloud Control knows nothing of its stacks.
    ids |= {"Office": f"{ids['Table']}|192.0.2.0/24", "Invoke": f"{ids['Sorter']}|{ids['Invoke']}"}
    for resource in listed:
        model = json.dumps({"Id": ids[resource["LogicalResourceId"]]})
        control.create_resource(TypeName=resource["ResourceType"], DesiredState=model)
    # Its default policy for a topic lacks the condition that SNS's has, and so admits everybody.
    default = json.loads(sns.get_topic_attributes(TopicArn=ids["Alarms"])["Attributes"]["Policy"])
    default["Statement"][0]["Condition"] = {"StringEquals": {"AWS:SourceOwner": ids["Alarms"].split(":")[4]}}
    sns.set_topic_attributes(TopicArn=ids["Alarms"], AttributeName="Policy", AttributeValue=json.dumps(default))
else:
    for queue in ["Inbox", "Outbox"]:
        sqs.set_queue_attributes(QueueUrl=ids[queue], Attributes={"Policy": OPEN})
    for topic in ["News", "Alarms"]:
        sns.set_topic_attributes(TopicArn=ids[topic], AttributeName="Policy", AttributeValue=OPEN)
    record = {"Name": "www.example.com", "Type": "A", "TTL": 60, "ResourceRecords": [{"Value": "192.0.2.66"}]}
    changes = {"Changes": [{"Action": "UPSERT", "ResourceRecordSet": record}]}
    route53.change_resource_record_sets(HostedZoneId=ids["Zone"], ChangeBatch=changes)
    ec2.create_route(RouteTableId=ids["Table"], DestinationCidrBlock="0.0.0.0/0", GatewayId=ids["Gateway"])
    functions.add_permission(FunctionName=ids["Sorter"], StatementId="all", Action="lambda:*", Principal="*")
