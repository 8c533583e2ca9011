"""Runs a release, and saves what it offers and what it stores in tests/data/release-VERSION for the upgrade tests.

Run it in a checkout of the release, whose chart and CRDs it reads. Every key in the result is made for this run.
"""

import argparse
import base64
import http.client
import json
import re
import shutil
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import tools
from common import BIN, REPO, capture, run_main, say, step
from nats_api import NatsApi
from release_scenario import MEMBERS, SAMPLE_URL, Json, Namespace, make_records, replicate, resource
from run_drift import KEYS, start_emulator
from stack import Cluster, Stack, http_get, running_stack

# The status of a Record and the ledger of a member each trail by up to a second.
SETTLE_SECONDS = 5
RESOURCES = {
    "namespaces": ["namespaces", "shop", *MEMBERS],
    "customresourcedefinitions": ["crd", "signs.records.splitkey.dev"],
    **{
        plural: [plural, "--all-namespaces"]
        for plural in ("recordkinds", "spaces", "records", "signs", "replicationgroups", "driftwatches", "secrets")
    },
    "configmaps": ["configmaps", "--all-namespaces", "--field-selector=metadata.namespace!=kube-system"],
}


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def help_pages(splitkey: Path, *command: str) -> Iterator[str]:
    page = capture("env", "-i", splitkey, *command, "--help")
    yield f"$ {' '.join(['splitkey', *command])} --help\n{page}"
    for name in re.findall(r"(?m)^  ([a-z-]+)", page.partition("\nCommands:\n")[2].partition("\n\n")[0]):
        if name != "help":
            yield from help_pages(splitkey, *command, name)


def metric_families(url: str) -> Json:
    page = http_get(url).decode()
    families = {}
    for name, kind in re.findall(r"(?m)^# TYPE (\S+) (\S+)", page):
        series = re.findall(rf"(?m)^{name}(?:_total|_count)?\{{(.*)\}}", page)
        families[name] = {"type": kind, "labels": sorted(set(re.findall(r'(\w+)="', ",".join(series))))}
    return dict(sorted(families.items()))


def bucket(nats: NatsApi, stream: str) -> Json:
    info = nats.request(f"$JS.API.STREAM.INFO.{stream}", {})
    entries = []
    for revision in range(info["state"]["first_seq"], info["state"]["last_seq"] + 1):
        if message := nats.request(f"$JS.API.STREAM.MSG.GET.{stream}", {"seq": revision}).get("message"):
            lines = base64.b64decode(message.get("hdrs", "")).decode().splitlines()[1:]
            entry = {"revision": revision, "key": message["subject"].split(".", 2)[2]}
            entry["headers"] = dict(line.split(": ", 1) for line in lines if line)
            try:
                entry["text"] = base64.b64decode(message.get("data", "")).decode()
            except UnicodeDecodeError:
                entry["base64"] = message["data"]
            entries.append(entry)
    return {"created": info["created"], "config": info["config"], "entries": entries}


def record_aws(emulator: str, answers: dict[tuple[str, str], Json]) -> str:
    """Starts a proxy to the emulator that keeps the last answer to each request, and returns its URL."""

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            upstream = http.client.HTTPConnection(emulator.removeprefix("http://"))
            upstream.request("POST", self.path, body, dict(self.headers))
            response = upstream.getresponse()
            answer, target = response.read(), self.headers.get("X-Amz-Target", "")
            request = {"target": target, "request": body.decode()}
            answers[target, body.decode()] = request | {"status": response.status, "answer": answer.decode()}
            self.send_response(response.status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Proxy)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def watch_drift(shop: Namespace, emulator: str) -> None:
    """Leaves two DriftWatches that have found port 22 opened. One of them has accepted it."""
    console: list[str | Path] = [BIN / "python-aws", REPO / "hack/aws_console.py", emulator]
    capture("env", "AWS_EC2_METADATA_DISABLED=true", *console, "deploy")
    shop.kubectl("create", "secret", "generic", "aws", *(f"--from-literal={key}={KEYS[key]}" for key in KEYS))
    aws = {"region": "us-east-1", "stack": "shop", "secretRef": {"name": "aws"}}
    spec = {"aws": aws, "spaceRef": {"name": "demo"}}
    shop.apply(resource("DriftWatch", "drifted", spec), resource("DriftWatch", "accepted", spec))
    shop.wait("condition=Drifted=False", "driftwatches", "--all")
    capture("env", "AWS_EC2_METADATA_DISABLED=true", *console, "open-ssh")
    shop.kubectl("annotate", "driftwatches", "--all", "splitkey.dev/reconcile-at=1")
    shop.wait("condition=Drifted=True", "driftwatches", "--all")
    result = shop.kubectl("get", "driftwatch/accepted", "--output=jsonpath={.status.resultId}")
    shop.kubectl("annotate", "driftwatch/accepted", f"splitkey.dev/accept={result}")
    shop.wait("condition=Drifted=False", "driftwatch/accepted")


def stop(stack: Stack, *names: str) -> None:
    for child in stack.children:
        if child.name in names:
            child.process.terminate()
            child.process.wait()


def stored_state(cluster: Cluster, nats_url: str) -> Iterator[tuple[str, str]]:
    for name, selection in RESOURCES.items():
        objects = cluster.kubectl("get", *selection, "--output=yaml", "--show-managed-fields")
        yield f"resources/{name}.yaml", objects.replace(nats_url, SAMPLE_URL)
    for watch in ("drifted", "accepted"):
        secret = ["secret", f"{watch}-drift-baseline", "--namespace=shop"]
        baseline = cluster.kubectl("get", *secret, r"--output=jsonpath={.data.baseline\.json}")
        yield f"drift/baseline-{watch}.json", base64.b64decode(baseline).decode()
    nats = NatsApi(nats_url)
    for stream in nats.request("$JS.API.STREAM.NAMES", {})["streams"]:
        yield f"buckets/{stream.removeprefix('KV_')}.json", as_json(bucket(nats, stream))


def run_release(stack: Stack, splitkey: Path, thermostat: Path) -> Iterator[tuple[str, str]]:
    """Yields the path and the text of each file that takes a running release to make."""
    nats_url, cluster, emulator = stack.start_nats(), stack.start_cluster(), start_emulator(stack)
    answers: dict[tuple[str, str], Json] = {}
    env = {"KUBECONFIG": str(cluster.kubeconfig), "AWS_ENDPOINT_URL": record_aws(emulator, answers), **KEYS}
    roles = {
        "operator": ["--namespaces=shop", "--cluster-name=demo"],
        "replicator": [f"--namespaces={','.join(MEMBERS)}"],
        "observer": ["--namespaces=shop"],
    }
    shop, eu, us = (Namespace(stack, cluster, name) for name in ("shop", *MEMBERS))
    for namespace in (shop, eu, us):
        namespace.create(nats_url)
    metrics = {role: stack.start_role(role, [splitkey, role, *flags], env) for role, flags in roles.items()}
    shop.wait("condition=Ready", "space/demo")
    remembered = stack.folder / "remembered"
    stack.spawn("worker", [thermostat], {"NATS_URL": nats_url, "SPACE": "demo", "STATE_DIR": str(remembered)})
    with step("Making Records"):
        make_records(shop, NatsApi(nats_url))
    with step("Replicating"):
        replicate(eu, us)
    with step("Watching for drift"):
        watch_drift(shop, emulator)
    time.sleep(SETTLE_SECONDS)
    yield "metrics.json", as_json({role: metric_families(url) for role, url in metrics.items()})
    stop(stack, "worker", *roles)
    yield from stored_state(cluster, nats_url)
    yield "drift/aws.json", as_json([answers[request] for request in sorted(answers)])
    for spec in remembered.glob("*.spec"):
        if json.loads(spec.read_text())["key"].endswith(".odd-value"):
            yield f"worker/{spec.name}", spec.read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splitkey", type=Path, help="the release's binary, with all features")
    parser.add_argument("thermostat", type=Path, help="examples/thermostat.rs, built with the release's library")
    args = parser.parse_args()
    splitkey = args.splitkey.resolve()
    tools.install([*tools.for_running(), tools.for_aws()])
    with running_stack() as stack:
        files = dict(run_release(stack, splitkey, args.thermostat.resolve()))
    files["help.txt"] = "\n".join(help_pages(splitkey))
    files |= {f"chart/{path.name}": path.read_text() for path in (REPO / "charts/splitkey").glob("values.*")}

    folder = REPO / f"tests/data/release-{capture(splitkey, '--version').split()[-1]}"
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    capture(splitkey, "crds", "--out-dir", folder / "crds")
    say(f"The fixtures are in {folder}")


if __name__ == "__main__":
    run_main(main)
