// One thermostat's worker on the official JavaScript client, with no splitkey code and a single device's grants.
//
// npm install @nats-io/transport-node@3.5.0
// NATS_URL=nats://127.0.0.1:4222 SPACE=demo SITE=berlin DEVICE=lobby node thermostat.mjs

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, createInbox, headers } from "@nats-io/transport-node";

const { NATS_URL = "nats://127.0.0.1:4222", NATS_USER, NATS_PASSWORD } = process.env;
const { SPACE = "demo", SITE = "berlin", DEVICE = "lobby" } = process.env;
const BUCKET = `cotal_records_${SPACE}`;
const KEY = `com_example_thermostat.${SITE}.${DEVICE}`;
const [SPEC, STATUS] = [`$KV.${BUCKET}.${KEY}.spec`, `$KV.${BUCKET}.${KEY}.status`];
const HEARTBEAT_MS = 5000;
const PRESENCE_SECONDS = 30;

function actOn(spec) {
  try {
    const { target } = JSON.parse(spec);
    if (typeof target === "number" && target >= 5 && target <= 30) return { state: "ready", target };
  } catch {}
  return { state: "failed", error: "target must be a number from 5 to 30" };
}

const client = await connect({
  servers: NATS_URL,
  user: NATS_USER,
  pass: NATS_PASSWORD,
  // By default the client closes for good after 10 attempts, which is an outage of about 20 seconds.
  maxReconnectAttempts: -1,
  // It would also give up if the server is down at the start, or refuses the login twice.
  waitOnFirstConnect: true,
  ignoreAuthErrorAbort: true,
  reconnectJitter: 1000,
  reconnectJitterTLS: 1000,
});

async function request(subject, body, options = {}) {
  const reply = (await client.request(subject, body, { timeout: 10_000, ...options })).json();
  if (reply.error) throw new Error(reply.error.description);
  return reply;
}

// Has the server deliver one key's last entry and its changes to `inbox`. Returns whether the key has an entry.
async function createConsumer(subject, inbox) {
  const config = {
    name: randomUUID(),
    filter_subject: subject,
    deliver_subject: inbox.getSubject(),
    deliver_policy: "last_per_subject",
    ack_policy: "none",
    idle_heartbeat: HEARTBEAT_MS * 1e6,
    inactive_threshold: 3 * HEARTBEAT_MS * 1e6,
    num_replicas: 1,
    mem_storage: true,
  };
  const body = JSON.stringify({ stream_name: `KV_${BUCKET}`, config });
  const info = await request(`$JS.API.CONSUMER.CREATE.KV_${BUCKET}.${config.name}.${subject}`, body);
  return info.num_pending + info.delivered.consumer_seq > 0;
}

// A revision can need more than 32 bits. A Number holds it exactly, but `|`, `>>>` and an Int32Array do not.
function entryOf(message) {
  const tokens = message.reply.split(".");
  const [revision, count] = tokens.slice(tokens.length === 9 ? 5 : 7).map(Number);
  return { revision, count, value: message.headers?.has("KV-Operation") ? null : message.string() };
}

async function readStatus() {
  const inbox = client.subscribe(createInbox());
  const timer = setTimeout(() => inbox.unsubscribe(), 3 * HEARTBEAT_MS);
  try {
    if (!(await createConsumer(STATUS, inbox))) return { revision: 0, value: null };
    for await (const message of inbox) if (message.reply) return entryOf(message);
    throw new Error("the status did not arrive");
  } finally {
    clearTimeout(timer);
    inbox.unsubscribe();
  }
}

let knownStatus; // As last read or written. It outlasts a watch, and can pin a write, but not skip one.

// Writes the status by compare-and-set, or deletes it if `answer` is null.
async function store(answer) {
  let status = knownStatus;
  knownStatus = undefined;
  if (!status || answer === null || answer === status.value) status = await readStatus();
  if (answer !== status.value) {
    const pinned = headers();
    pinned.set("Nats-Expected-Last-Subject-Sequence", String(status.revision));
    if (answer === null) pinned.set("KV-Operation", "DEL");
    status = { revision: (await request(STATUS, answer ?? "", { headers: pinned })).seq, value: answer };
  }
  knownStatus = status;
}

// Answers specs and reports presence, until a message or three heartbeats are missing or `inbox` is unsubscribed.
async function watch(inbox) {
  await createConsumer(SPEC, inbox);
  const ping = () => client.publish(`splitkey.alive.${BUCKET}.${KEY}`, JSON.stringify({ every: PRESENCE_SECONDS }));
  ping();
  const pinging = setInterval(ping, PRESENCE_SECONDS * 1000);
  const silence = setTimeout(() => inbox.unsubscribe(), 3 * HEARTBEAT_MS);
  try {
    let received = 0;
    for await (const message of inbox) {
      silence.refresh();
      if (!message.reply) {
        // A heartbeat, which says how many messages have been sent.
        if (message.headers?.get("Nats-Last-Consumer") !== String(received)) return;
        continue;
      }
      const { revision, count, value } = entryOf(message);
      if (count !== ++received) return;
      const answer = value === null ? null : JSON.stringify({ ...actOn(value), observedSpecRevision: revision });
      console.log(`revision ${revision}: ${answer ?? "deleted"}`);
      await store(answer);
    }
  } finally {
    clearInterval(pinging);
    clearTimeout(silence);
  }
}

let specInbox;
(async () => {
  for await (const { type } of client.status()) {
    if (type !== "ping") console.log(`link: ${type}`);
    if (type === "disconnect") specInbox?.unsubscribe();
  }
})();

// A lost link, a lost compare-and-set, a missing bucket and a silent watch all have one remedy: a new watch.
while (!client.isClosed()) {
  specInbox = client.subscribe(createInbox());
  await watch(specInbox).catch((error) => console.log(`waiting: ${error.message}`));
  specInbox.unsubscribe();
  await sleep(500 + Math.random() * 1500);
}
process.exitCode = 1;
