// The agent of the durability tests. It is plain JavaScript so that child processes start quickly.
// Its input is its plan, so any process can carry on from any point, and all that it does goes in a ledger file.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";

/** An input that makes the model send these replies, each a list of `[tool, args]`, and then answer. */
export function plan(...replies) {
  return JSON.stringify(replies);
}

export function note(ledger, entry) {
  appendFileSync(ledger, `\n${JSON.stringify(entry)};`);
}

/** Passes over an entry that a kill cut short. */
export function entries(ledger, kind) {
  const lines = existsSync(ledger) ? readFileSync(ledger, "utf8").split("\n") : [];
  const whole = lines.filter((line) => line.endsWith("};"));
  return whole.map((line) => JSON.parse(line.slice(0, -1))).filter((entry) => entry.kind === kind);
}

/** What has been done, such as `["send A", "pay B"]`. */
export function effects(ledger) {
  return entries(ledger, "effect").map(({ tool, to }) => `${tool} ${to}`);
}

/** Lets every call of `hold` return. */
export function letGo(ledger) {
  appendFileSync(`${ledger}.go`, "");
}

export function clerk({ store, ledger, pauseMs = 1, onEvent, payInput = {} }) {
  const input = { type: "object", properties: { to: { type: "string" } }, required: ["to"] };
  const effect = (tool, finish = () => setTimeout(pauseMs)) => ({
    description: tool,
    input,
    async run({ to }, { key, signal }) {
      await setTimeout(pauseMs);
      note(ledger, { kind: "effect", tool, to, key, pid: process.pid });
      await finish(signal);
      return { to };
    },
  });
  const untilLetGo = async (signal) => {
    while (!existsSync(`${ledger}.go`)) await setTimeout(10, undefined, { signal });
  };
  const tools = {
    look: { description: "look", readOnly: true, run: () => setTimeout(pauseMs, { open: true }) },
    send: effect("send"),
    hold: effect("hold", untilLetGo),
    save: { ...effect("save"), idempotent: true },
    pay: { ...effect("pay"), input: { ...input, ...payInput } },
    bid: effect("bid"),
    tip: effect("tip"),
    receipt: effect("receipt"),
  };
  const rules = [
    { id: "sign-off", on: "pay", approve: true },
    { id: "sign-off-soon", on: "bid", approve: true, expiresMs: 1500 },
    { id: "five-tips", on: "tip", limit: { max: 5 } },
    { id: "give-receipt", after: "pay", call: "receipt", with: { to: "trigger.args.to" } },
  ];
  const deputy = () => agent({ name: "clerk", model: planner(ledger), tools, rules }).asTool({ description: "deputy" });
  const all = { ...tools, first_deputy: deputy(), second_deputy: deputy() };
  return agent({ name: "clerk", model: planner(ledger), tools: all, rules, store, onEvent });
}

function planner(ledger) {
  return scripted(({ messages }) => {
    const start = messages.findLastIndex(({ role }) => role === "user");
    const input = messages[start].text;
    const step = messages.slice(start).filter(({ role }) => role === "assistant").length;
    note(ledger, { kind: "request", input, step, messages });
    const calls = JSON.parse(input)[step]?.map(([tool, args]) => ({ tool, args }));
    return calls ? { calls } : "Done.";
  });
}
