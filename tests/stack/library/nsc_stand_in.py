#!/usr/bin/env python3
"""Stands in for the few `nsc` commands that `splitkey grants -o nsc` uses. It keeps one account in ./nsc.json.

As in nsc, `--sk generate` always adds a key, `--allow-pub` and `--allow-sub` only add, `--rm` removes a subject from
every list, and neither a user nor an output file is ever replaced.
"""

import argparse
import json
import sys
from pathlib import Path

STATE = Path("nsc.json")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("command", nargs=2)
    parser.add_argument("--json", action="store_true")
    for flag in ["--sk", "--role", "--name", "--private-key", "--output-file"]:
        parser.add_argument(flag)
    for flag in ["--allow-pub", "--allow-sub", "--rm"]:
        parser.add_argument(flag, action="extend", type=lambda text: text.split(","), default=[])
    args = parser.parse_args()
    state = json.loads(STATE.read_text())
    scopes = [key for key in state["signing_keys"] if isinstance(key, dict)]

    match args.command:
        case ["describe", "account"]:
            print(json.dumps({"nats": {"signing_keys": state["signing_keys"]} if state["signing_keys"] else {}}))
        case ["describe", "user"] if args.name in state["users"]:
            print(json.dumps({"iss": state["users"][args.name]}))
        case ["edit", "signing-key"]:
            if args.sk == "generate":
                scope = {"key": f"A{len(state['signing_keys']):055}", "template": {"pub": {}, "sub": {}}}
                state["signing_keys"].append(scope)
            else:
                scope = next(scope for scope in scopes if scope["key"] == args.sk)
            template = json.loads(json.dumps(scope["template"]))
            for side, added in [("pub", args.allow_pub), ("sub", args.allow_sub)]:
                template[side]["allow"] = sorted({*template[side].get("allow", []), *added} - {*args.rm})
            scope.update(role=args.role, template=template)
        case ["add", "user"] if args.name not in state["users"]:
            state["users"][args.name] = next(scope["key"] for scope in scopes if scope["role"] == args.private_key)
        case ["generate", "creds"]:
            with Path(args.output_file).open("x") as creds:
                creds.write(state["users"][args.name])
        case _:
            sys.exit(f"nsc refuses {sys.argv[1:]}")
    STATE.write_text(json.dumps(state))


if __name__ == "__main__":
    main()
