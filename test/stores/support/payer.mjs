// The agent of the tests of limits and confirmations. Its input is its plan, and its tools keep a ledger.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { note } from "./clerk.mjs";

export const CUSTOMER_CAP = 2;

/** `reach` is awaited on each side of an effect. */
export function payer({ store, ledger, totalCap, reach = () => {} }) {
  const properties = { id: { type: "string" }, customer: { type: "string" }, amount: { type: "number" } };
  const effect = (tool) => ({
    description: tool,
    input: { type: "object", properties, required: ["id", "customer", "amount"] },
    async run(args, { key }) {
      await reach("before effect");
      note(ledger, { kind: "effect", tool, ...args, key, pid: process.pid });
      await reach("after effect");
      return "Paid.";
    },
  });
  const on = ["pay", "refund"];
  return agent({
    name: "payer",
    model: scripted(({ messages }) => {
      const turn = messages.slice(messages.findLastIndex(({ role, text }) => role === "user" && text.startsWith("[")));
      const step = turn.filter(({ role }) => role === "assistant").length;
      const calls = JSON.parse(turn[0].text)[step]?.map(([tool, args]) => ({ tool, args }));
      return calls ? { calls } : "Done.";
    }),
    tools: { pay: effect("pay"), refund: effect("refund") },
    rules: [
      { id: "customer", on, limit: { sum: "args.amount", per: "args.customer", within: "24h", max: CUSTOMER_CAP } },
      { id: "total", on, limit: { sum: "args.amount", max: totalCap } },
      { id: "agreed", on: "refund", confirm: "Refund {{ args.amount }} to {{ args.customer }}?" },
    ],
    store,
  });
}
