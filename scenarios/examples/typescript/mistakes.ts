// The build fails unless the generated types catch each of these.

import type { Answer } from "./carts.js";

export const mistakes: Answer[] = [
  // @ts-expect-error: there is no such operation.
  { ops: [{ op: "sned" }] },
  // @ts-expect-error: a duration has a unit.
  { ops: [{ op: "timer", name: "t", after: 60 }] },
  // @ts-expect-error: a command needs its key.
  { shared: { command: "TryGetValue" } },
  // @ts-expect-error: the field is give_up.
  { rollback: { giveUp: true } },
];
