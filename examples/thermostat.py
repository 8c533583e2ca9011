"""One thermostat's worker on the stock nats-py client, with no splitkey code and a single device's grants.

pip install nats-py
NATS_URL=nats://127.0.0.1:4222 SPACE=demo SITE=berlin DEVICE=lobby python examples/thermostat.py
"""

import asyncio
import contextlib
import json
import os
import random
import uuid

import nats.errors
from nats.aio.client import Client
from nats.aio.subscription import Subscription
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

BUCKET = f"cotal_records_{os.getenv('SPACE', 'demo')}"
RECORD = f"$KV.{BUCKET}.com_example_thermostat.{os.getenv('SITE', 'berlin')}.{os.getenv('DEVICE', 'lobby')}"
SPEC, STATUS = f"{RECORD}.spec", f"{RECORD}.status"
HEARTBEAT_SECONDS = 5


def act_on(spec: bytes) -> dict[str, object]:
    try:
        target = json.loads(spec)["target"]
        if 5 <= target <= 30:
            return {"state": "ready", "target": target}
    except (ValueError, KeyError, TypeError):
        pass
    return {"state": "failed", "error": "target must be a number from 5 to 30"}


async def follow(client: Client, inbox: Subscription) -> None:
    """Answers specs until the watch is in doubt. The watch is also the only source of the status's revision."""
    received = spec_revision = status_revision = handled_revision = 0
    spec: bytes | None = None
    status: bytes | None = None
    while True:
        message = await inbox.next_msg(timeout=3 * HEARTBEAT_SECONDS)
        headers = message.headers or {}
        if not message.reply:  # A heartbeat, which says how many messages have been sent.
            if headers.get("Nats-Last-Consumer") != str(received):
                return
            continue
        received += 1
        if message.metadata.sequence.consumer != received:
            return

        revision, value = message.metadata.sequence.stream, None if "KV-Operation" in headers else message.data
        if message.subject == SPEC:
            spec_revision, spec = revision, value
        elif message.subject == STATUS and revision > status_revision:
            status_revision, status = revision, value
        if message.metadata.num_pending or spec_revision == handled_revision:
            continue

        handled_revision = spec_revision
        answer = None if spec is None else json.dumps({**act_on(spec), "observedSpecRevision": spec_revision}).encode()
        print(f"revision {spec_revision}: {answer.decode() if answer else 'deleted'}", flush=True)
        if answer != status:
            pinned = {"Nats-Expected-Last-Subject-Sequence": str(status_revision)}
            tombstone = {} if answer else {"KV-Operation": "DEL"}
            stored = await client.jetstream().publish(STATUS, answer or b"", headers=pinned | tombstone)
            status_revision, status = stored.seq, answer


async def watch(client: Client) -> None:
    inbox = await client.subscribe(client.new_inbox())
    consumer = ConsumerConfig(
        name=uuid.uuid4().hex,
        filter_subject=f"{RECORD}.*",
        deliver_subject=inbox.subject,
        deliver_policy=DeliverPolicy.LAST_PER_SUBJECT,
        ack_policy=AckPolicy.NONE,
        idle_heartbeat=HEARTBEAT_SECONDS,
        num_replicas=1,
        mem_storage=True,
    )
    try:
        await client.jetstream().add_consumer(f"KV_{BUCKET}", consumer)
        await follow(client, inbox)
    finally:
        await inbox.unsubscribe()


async def main() -> None:
    client = await nats.connect(os.getenv("NATS_URL", "nats://127.0.0.1:4222"), max_reconnect_attempts=-1)
    while True:
        # A lost compare-and-set, a missing bucket and a silent watch all have one remedy: a new snapshot.
        try:
            await watch(client)
        except nats.errors.Error as error:
            print(f"waiting: {error}", flush=True)
        await asyncio.sleep(random.uniform(0.5, 2))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
