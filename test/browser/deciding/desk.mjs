// The agent of the decision tests. Its input is its plan, so any process can carry on, and its effects go in a ledger.
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { note } from "../../stores/support/clerk.mjs";

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });

/** A call with `slow` runs until a file named after its `to` is beside the ledger. `more` adds to the tools' input. */
export function desk({ ledger, name = "desk", store, more = {} }) {
  const effect = (tool, finish = ({ amount }) => ({ sent: amount })) => ({
    description: tool,
    input: object({ to: { type: "string" }, amount: { type: "number" }, ...more }),
    output: object({ sent: { type: "number" } }),
    async run(args, { signal }) {
      note(ledger, { kind: "effect", tool, to: `${args.to} ${args.amount}` });
      while (args.slow && !existsSync(`${ledger}.${args.to}`)) await setTimeout(10, undefined, { signal });
      return finish(args);
    },
  });
  return agent({
    name,
    store,
    model: scripted(({ messages }) => {
      if (messages.length > 1) return "Done.";
      return { calls: JSON.parse(messages[0].text).map(([tool, args]) => ({ tool, args })) };
    }),
    tools: {
      balance: { description: "balance", readOnly: true, run: () => 500 },
      pay: effect("pay"),
      bid: effect("bid"),
      send: effect("send"),
      bounce: effect("bounce", () => Promise.reject(new Error("The bank is closed."))),
    },
    rules: [
      { id: "covered", on: "pay", require: 'args.amount <= fresh("balance")', message: "The account cannot cover it." },
      { id: "sign-off", on: ["pay", "bounce", "send"], when: 'args.to != "cancelled"', approve: true },
      { id: "second-look", on: "pay", when: "args.amount > 300", approve: true },
      { id: "soon", on: "bid", approve: true, expiresMs: 1 },
    ],
  });
}
