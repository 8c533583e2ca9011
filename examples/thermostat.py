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
from collections.abc import AsyncIterator
from typing import NamedTuple

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

BUCKET = f"cotal_records_{os.getenv('SPACE', 'demo')}"
KEY = f"com_example_thermostat.{os.getenv('SITE', 'berlin')}.{os.getenv('DEVICE', 'lobby')}"
SPEC, STATUS = f"$KV.{BUCKET}.{KEY}.spec", f"$KV.{BUCKET}.{KEY}.status"
HEARTBEAT_SECONDS = 5
PRESENCE_SECONDS = 30


class Entry(NamedTuple):
    revision: int
    value: bytes | None  # None if the key was deleted or never written.


def entry_of(message: Msg) -> Entry:
    return Entry(message.metadata.sequence.stream, None if "KV-Operation" in (message.headers or {}) else message.data)


def act_on(spec: bytes) -> dict[str, object]:
    try:
        target = json.loads(spec)["target"]
        if 5 <= target <= 30:
            return {"state": "ready", "target": target}
    except (ValueError, KeyError, TypeError):
        pass
    return {"state": "failed", "error": "target must be a number from 5 to 30"}


class Worker:
    def __init__(self) -> None:
        self.client = Client()
        self.reconnected = asyncio.Event()
        self.status: Entry | None = None  # As last read or written. It outlasts a watch.

    @contextlib.asynccontextmanager
    async def consumer(self, subject: str) -> AsyncIterator[tuple[Subscription, bool]]:
        """Delivers one key's last entry and its changes. Also tells whether the key has an entry."""
        inbox = await self.client.subscribe(self.client.new_inbox())
        config = ConsumerConfig(
            name=uuid.uuid4().hex,
            filter_subject=subject,
            deliver_subject=inbox.subject,
            deliver_policy=DeliverPolicy.LAST_PER_SUBJECT,
            ack_policy=AckPolicy.NONE,
            idle_heartbeat=HEARTBEAT_SECONDS,
            inactive_threshold=3 * HEARTBEAT_SECONDS,
            num_replicas=1,
            mem_storage=True,
        )
        try:
            info = await self.client.jetstream().add_consumer(f"KV_{BUCKET}", config)
            yield inbox, bool(info.num_pending or (info.delivered and info.delivered.consumer_seq))
        finally:
            await inbox.unsubscribe()

    async def read_status(self) -> Entry:
        async with self.consumer(STATUS) as (inbox, has_entry):
            return entry_of(await inbox.next_msg(timeout=HEARTBEAT_SECONDS)) if has_entry else Entry(0, None)

    async def store(self, answer: bytes | None) -> None:
        """Writes the status by compare-and-set, or deletes it. What is remembered can pin a write, but not skip one."""
        status, self.status = self.status, None
        if status is None or answer is None or answer == status.value:
            status = await self.read_status()
        if answer != status.value:
            pinned = {"Nats-Expected-Last-Subject-Sequence": str(status.revision)}
            tombstone = {} if answer else {"KV-Operation": "DEL"}
            stored = await self.client.jetstream().publish(STATUS, answer or b"", headers=pinned | tombstone)
            status = Entry(stored.seq, answer)
        self.status = status

    async def follow(self, inbox: Subscription) -> None:
        """Answers specs until a message is found to be missing."""
        received = 0
        while True:
            message = await inbox.next_msg(timeout=3 * HEARTBEAT_SECONDS)
            if not message.reply:  # A heartbeat, which says how many messages have been sent.
                if (message.headers or {}).get("Nats-Last-Consumer") != str(received):
                    return
                continue
            received += 1
            if message.metadata.sequence.consumer != received:
                return
            revision, spec = entry_of(message)
            answer = None if spec is None else json.dumps({**act_on(spec), "observedSpecRevision": revision})
            print(f"revision {revision}: {answer or 'deleted'}", flush=True)
            await self.store(answer.encode() if answer else None)

    async def ping(self) -> None:
        while self.client.is_connected:
            await self.client.publish(
                f"splitkey.alive.{BUCKET}.{KEY}", json.dumps({"every": PRESENCE_SECONDS}).encode()
            )
            await asyncio.sleep(PRESENCE_SECONDS)

    async def watch(self) -> None:
        """Follows the spec and reports presence, until either stops or the client has reconnected."""
        self.reconnected.clear()
        async with self.consumer(SPEC) as (inbox, _):
            tasks = [asyncio.create_task(job) for job in (self.follow(inbox), self.ping(), self.reconnected.wait())]
            done, running = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in running:
                task.cancel()
            await asyncio.gather(*done)

    async def on_reconnect(self) -> None:
        self.reconnected.set()

    async def run(self) -> None:
        url = os.getenv("NATS_URL", "nats://127.0.0.1:4222")
        await self.client.connect(url, max_reconnect_attempts=-1, reconnected_cb=self.on_reconnect)
        while True:
            # A lost compare-and-set, a missing bucket and a silent watch all have one remedy: a new watch.
            try:
                await self.watch()
            except nats.errors.Error as error:
                print(f"waiting: {error}", flush=True)
            await asyncio.sleep(random.uniform(0.5, 2))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(Worker().run())
