"""What `capture_release.py` has a release do, so that it stores each kind of state that a later one must open."""

import json
from dataclasses import dataclass
from typing import Any

from nats_api import NatsApi
from run_replication import SAMPLES
from stack import NATS_PORT, Cluster, Stack

Json = dict[str, Any]
SAMPLE_URL = f"nats://127.0.0.1:{NATS_PORT}"
THERMOSTAT, SIGN, NOTICE = "com.example.thermostat", "com.example.sign", "com.example.notice"
MEMBERS = ("eu", "us")


def resource(kind: str, name: str, spec: Json, group: str = "splitkey.dev") -> Json:
    return {"apiVersion": f"{group}/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def config_map(name: str, data: Json, **metadata: Json) -> Json:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": data}


def record(name: str, kind: str = THERMOSTAT, **fields: object) -> Json:
    spec = {"spaceRef": {"name": "demo"}, "kind": kind, "qualifiers": {"site": "berlin", "device": name}}
    return resource("Record", name, spec | {"value": {"target": 21}} | fields)


@dataclass(frozen=True)
class Namespace:
    stack: Stack
    cluster: Cluster
    name: str

    def kubectl(self, *args: str, stdin: str = "") -> str:
        return self.cluster.kubectl(f"--namespace={self.name}", *args, stdin=stdin)

    def create(self, nats_url: str) -> None:
        self.kubectl("create", "namespace", self.name)
        self.apply_text((SAMPLES / "space.yaml").read_text().replace(SAMPLE_URL, nats_url))

    def apply_text(self, manifests: str) -> None:
        self.kubectl("apply", "--server-side", "--filename=-", stdin=manifests)

    def apply(self, *objects: Json) -> None:
        self.apply_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def patch(self, target: str, **changes: Json) -> None:
        self.kubectl("patch", target, "--type=merge", "--patch", json.dumps(changes))

    def wait(self, condition: str, *targets: str) -> None:
        self.stack.wait_for(condition, lambda: self.kubectl("wait", *targets, f"--for={condition}", "--timeout=5s"))

    def wait_for_reason(self, reason: str, *targets: str) -> None:
        self.wait(f'jsonpath={{.status.conditions[?(@.type=="Ready")].reason}}={reason}', *targets)


def define_kinds(shop: Namespace) -> None:
    shop.apply_text((SAMPLES / "record-kind.yaml").read_text())
    place = [{"name": "site"}, {"name": "device"}]
    text = {"type": "object", "properties": {"text": {"type": "string"}, "font": {"type": "string", "default": "sans"}}}
    split = {"qualifiers": place, "writers": {"spec": "operator", "status": "agent"}}
    sign = split | {"schema": {"spec": text}, "resource": {"kind": "Sign", "plural": "signs"}}
    image = split | {"qualifiers": [*place, {"name": "id", "fromInstanceId": True}], "replaceOn": ["/target"]}
    shop.apply(
        resource("RecordKind", SIGN, sign),
        resource("RecordKind", NOTICE, {"qualifiers": place, "split": False}),
        resource("RecordKind", "com.example.image", image),
        resource("RecordKind", "com.example.lamp", {"qualifiers": place, "writers": {"status": "operator"}}),
    )
    shop.wait("condition=Ready", "recordkinds", "--all")


def make_records(shop: Namespace, nats: NatsApi) -> None:
    """Leaves a Record in each state, named after it. Only thermostats have a worker."""

    def put(key: str, value: Json) -> None:
        nats.request(f"$KV.cotal_records_demo.{key}", value)

    define_kinds(shop)
    for device in ("observed", "adopted", "conflict"):
        put(f"com_example_thermostat.berlin.{device}.spec", {"target": 21})
    bindings = [
        {"path": "/follows", "recordRef": {"name": "confirmed", "path": "/target"}},
        {"path": "/region", "configMapKeyRef": {"name": "ring", "key": "region"}},
    ]
    odd = {"target": 20.5, "count": 9007199254740993, "small": 1e-7, "text": "Küche ☃", "list": [None, {}, True]}
    sign = {"spaceRef": {"name": "demo"}, "value": {"text": "Open"}}
    signs = [
        resource("Sign", name, sign | {"qualifiers": {"site": "berlin", "device": name}}, "records.splitkey.dev")
        for name in ("typed-confirmed", "typed-unconfirmed")
    ]
    plain = ["confirmed", "updated", "moved", "deleted", "suspended", "deleting"]
    shop.apply(
        config_map("ring", {"value.yaml": "target: 18\nmode: eco\n", "region": "north"}),
        *map(record, plain),
        *signs,
        record("odd-value", value=odd),
        record("failed", value={"target": 99}),
        record(
            "value-from", value={"mode": "away"}, valueFrom={"configMapKeyRef": {"name": "ring", "key": "value.yaml"}}
        ),
        record("bound", bindings=bindings),
        record("dependant", dependsOn=[{"name": "deleting"}]),
        record("waiting", dependsOn=[{"name": "unconfirmed"}]),
        record("retained", removalPolicy="Retain"),
        record("observed", observeOnly=True, value=None),
        record("adopted", adopt=True),
        record("conflict"),
        record("replacing"),
        record("local", NOTICE, providerMode="Local"),
        record("atomic", NOTICE),
        record("no-worker", "com.example.lamp"),
        record("unconfirmed", "com.example.image"),
        record("overdue", SIGN, confirmWithin="1s", value={"text": "Closed"}),
    )
    ready = [*plain, "odd-value", "value-from", "bound", "dependant", "retained", "observed", "adopted", "replacing"]
    shop.wait("condition=Ready", "records", *ready, "local", "atomic", "no-worker")
    shop.wait("condition=Synced", "signs", "--all")
    revision = int(shop.kubectl("get", "sign/typed-confirmed", "--output=jsonpath={.status.specRevision}"))
    put("com_example_sign.berlin.typed-confirmed.status", {"observedSpecRevision": revision, "state": "showing"})

    shop.patch("record/updated", spec={"value": {"target": 22}})
    shop.patch("record/moved", spec={"qualifiers": {"site": "paris"}})
    shop.patch("record/replacing", spec={"qualifiers": {"site": "paris"}, "value": {"target": 99}})
    shop.patch("record/suspended", spec={"suspend": True, "value": {"target": 22}})
    shop.kubectl("delete", "records", "deleted", "retained")
    shop.kubectl("delete", "record/deleting", "--wait=false")
    shop.wait("condition=Ready", "record/updated", "record/moved", "sign/typed-confirmed")
    shop.wait("jsonpath={.status.orphanedKeys}", "space/demo")
    shop.wait_for_reason("WorkerFailed", "record/failed", "record/replacing")
    shop.wait_for_reason("ConfirmationOverdue", "record/overdue")
    shop.wait_for_reason("DependantsRemain", "record/deleting")
    shop.wait_for_reason("Conflict", "record/conflict")


def replicate(eu: Namespace, us: Namespace) -> None:
    """Leaves objects written by each member, and a tombstone. A member is a namespace here, to spare a cluster."""
    group = "replicationgroup/fleet"
    members = []
    for member in (eu, us):
        # The tombstone must not expire while these files are in use.
        spec = {"spaceRef": {"name": "demo"}, "member": member.name, "tombstoneRetention": "876000h"}
        member.apply(resource("ReplicationGroup", "fleet", spec))
        member.wait("jsonpath={.status.publicKey}", group)
        key = member.kubectl("get", group, "--output=jsonpath={.status.publicKey}")
        members.append({"name": member.name, "publicKey": key})
    for member in (eu, us):
        member.patch(group, spec={"members": members})
    eu.wait("condition=Ready", group)
    eu.apply_text((SAMPLES / "replication/objects.yaml").read_text())
    eu.apply(config_map("deleted", {"a": "b"}, labels={"splitkey.dev/replicate": "fleet"}))
    for target in ("configmap/features", "secret/database", "configmap/deleted"):
        us.wait("create", target)
    us.patch("configmap/features", data={"checkout": "on"})
    us.kubectl("annotate", "configmap/deleted", "splitkey.dev/delete-everywhere=fleet")
    eu.wait("jsonpath={.data.checkout}=on", "configmap/features")
    for member in (eu, us):
        member.wait("delete", "configmap/deleted")
        member.wait("jsonpath={.status.tombstones}=1", group)
        member.wait("condition=Synced", group)
