"""Does to the AWS emulator what a person would do in the console. Run it with `python-aws`, which has boto3."""

import argparse
from pathlib import Path
from urllib.parse import urlsplit

import boto3  # type: ignore[import-not-found]

STACK = "shop"
SSH = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint", help="the emulator's URL")
    parser.add_argument("action", choices=["deploy", "open-ssh", "close-ssh"])
    args = parser.parse_args()
    if urlsplit(args.endpoint).hostname != "127.0.0.1":
        parser.error("this opens SSH to the world, so the endpoint must be an emulator on 127.0.0.1")

    session = boto3.Session("test", "test", region_name="us-east-1")
    formation = session.client("cloudformation", endpoint_url=args.endpoint)
    if args.action == "deploy":
        formation.create_stack(StackName=STACK, TemplateBody=Path(__file__).with_name("shop-stack.yaml").read_text())
        formation.get_waiter("stack_create_complete").wait(StackName=STACK, WaiterConfig={"Delay": 1})
        return
    web = formation.describe_stack_resource(StackName=STACK, LogicalResourceId="Web")["StackResourceDetail"]
    ec2 = session.client("ec2", endpoint_url=args.endpoint)
    change = ec2.authorize_security_group_ingress if args.action == "open-ssh" else ec2.revoke_security_group_ingress
    change(GroupId=web["PhysicalResourceId"], IpPermissions=[SSH])


if __name__ == "__main__":
    main()
