// An agent with no name. As a worker's file, it has a cap of CAP payments, or no guard if that is not set.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";

export function unnamed({ cap, store }) {
  const model = scripted(({ messages }) => (messages.length === 1 ? { calls: [{ tool: "pay" }] } : "Done."));
  const rules = cap ? [{ id: "cap", on: "pay", require: `attempts("pay") < ${cap}` }] : [];
  return agent({ model, store, rules, tools: { pay: { description: "Pay", run: () => ({ cap }) } } });
}

export default unnamed({ cap: process.env.CAP });
