// Keeps a cart for each customer, which is a conversation group, and empties one that is left for a day.

import type { components } from "./parley.js";

export type Turn = components["schemas"]["HandlerTurn"];
export type Answer = components["schemas"]["HandlerAnswer"];

type Cart = { skus: string[]; cents: number };

export function handle(turn: Turn): Answer {
  const { message } = turn;
  if (message.type === "parley/timer") {
    return { ops: [{ op: "set_state", value: null }] };
  }
  const { sku } = message.body as { sku: string };

  // The turn is posted again, with the result of this command.
  const price = turn.shared?.[0];
  if (price === undefined) {
    return { shared: { command: "TryGetValue", key: `price/${sku}` } };
  }
  if (!price.success) {
    return { ops: [{ op: "end", handle: message.handle, error: { code: 1, description: `${sku} is not for sale` } }] };
  }

  const before = (turn.state as Cart | null) ?? { skus: [], cents: 0 };
  const cart: Cart = { skus: [...before.skus, sku], cents: before.cents + Number(price.value) };
  return {
    ops: [
      { op: "set_state", value: cart },
      { op: "timer", name: "abandoned", after: "1d" },
      { op: "send", handle: message.handle, body: cart },
    ],
  };
}
