import { policy } from "bylaw/policy";
import { onTestFinished } from "vitest";
import { z } from "zod";

export const order = z.object({ id: z.string() });
export const payment = z.object({ order: z.string(), amount: z.number() });

export const TOOLS = {
  get_order: { description: "Reads an order", input: order, readOnly: true },
  refund: { description: "Refunds an order", input: payment },
};

export const RULES = {
  small: { id: "small", on: "refund", require: "args.amount <= 1000", message: "That is too much." },
  lookFirst: { id: "look-first", on: "refund", require: 'called("get_order")', message: "Look first." },
  withinTotal: { id: "within-total", on: "refund", require: 'args.amount <= last("get_order").total' },
  large: { id: "large", on: "refund", when: "args.amount > 100", approve: true, message: "Over 100." },
  agrees: { id: "agrees", on: "refund", confirm: "Refund {{ args.amount }}?" },
};

/** The three ways to write that a call is made only once. */
export const ONCE = {
  attempts: { id: "once", on: "refund", require: 'attempts("refund") == 0', message: "Only once." },
  called: { id: "once", on: "refund", require: '!called("refund")', message: "Only once." },
  limit: { id: "once", on: "refund", limit: { per: "args.order", max: 1 }, message: "Only once." },
};

export function shop(rules, options = {}) {
  const made = policy({ tools: TOOLS, rules, ...options });
  onTestFinished(() => made.close());
  return made;
}

export const refund = (amount, id?) => ({ tool: "refund", args: { order: "A", amount }, ...(id && { id }) });
export const getOrder = (id?) => ({ tool: "get_order", args: { id: "A" }, ...(id && { id }) });

export const user = (content) => ({ role: "user", content });
export const reply = (...calls) => ({
  role: "assistant",
  content: null,
  tool_calls: calls.map(({ id, tool, args }) => ({
    id,
    type: "function",
    function: { name: tool, arguments: JSON.stringify(args) },
  })),
});
export const result = (id, value) => ({
  role: "tool",
  tool_call_id: id,
  content: typeof value === "string" ? value : JSON.stringify(value),
});
