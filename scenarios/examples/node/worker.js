// A worker for the service "totals", on the NATS client alone. It adds up each group's amounts.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, RequestError, TimeoutError } from "@nats-io/transport-node";

const servers = process.env.NATS_URL ?? "127.0.0.1:4222";
const nats = await connect({ servers, maxReconnectAttempts: -1, reconnectTimeWait: 250 });

// Sends a request until it has an outcome. A commit's id makes that safe.
async function ask(verb, request) {
  for (; ; await sleep(250)) {
    try {
      const reply = (await nats.request(`parley.main.api.${verb}.totals`, JSON.stringify(request), { timeout: 2000 })).json();
      if (!["busy", "timeout", "internal"].includes(reply.error?.code)) return reply;
    } catch (error) {
      const brokerIsAway = error instanceof TimeoutError || error instanceof RequestError;
      if (!brokerIsAway || nats.isClosed()) throw error;
    }
  }
}

// Returns the operations for one message. One that may outlast its lock of 30s has to ask "renew".
function handle(state, { type, handle, body }) {
  if (type === "parley/end" || type === "parley/error") return [{ op: "end", handle }];
  if (typeof body?.amount !== "number") throw new Error("the message has no amount");
  const total = (state ?? 0) + body.amount;
  return [
    { op: "set_state", value: total },
    { op: "send", handle, body: { total } },
  ];
}

async function take({ tx, state, messages }) {
  try {
    const { error } = await ask("commit", { id: randomUUID(), tx, ops: handle(state, messages[0]) });
    if (error) throw new Error(error.message);
  } catch (error) {
    console.error(error.message);
    await ask("rollback", { tx, reason: error.message });
  }
}

let stopping = false;
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => (stopping = true));
while (!stopping) {
  const { deliveries, error } = await ask("receive", { wait: "1s", groups: 16 });
  if (error) throw new Error(error.message);
  await Promise.all(deliveries.map(take));
}
await nats.close();
