// An agent whose refunds meet every kind of rule, for the tests of what a card shows.
import { type Agent, type AgentOptions, type Rule, tool } from "bylaw";
import type { Script } from "bylaw/testing";
import { z } from "zod";
import { shop } from "./shop.ts";

export const REQUEST = "Could you refund 900 for order 1043? The lamp is broken.";
export const OFFER = "Order 1043 came to 950. Shall I refund 900?";
export const CONTEXT = { customer: "ada", tier: "gold" };
export const LOOK_UP = { tool: "get_order", args: { order: "1043" } };
export const REFUND = { tool: "refund", args: { order: "1043", amount: 900 } };
export const SCRIPT = [{ calls: [LOOK_UP] }, OFFER, { calls: [REFUND] }];

export const RULES: Rule[] = [
  { id: "within-total", on: "refund", require: 'args.amount <= last("get_order").total' },
  { id: "not-disputed", on: "refund", require: '!fresh("get_payment", {"order": args.order}).disputed' },
  {
    id: "photo-first",
    on: "refund",
    require: 'called("get_shipment")',
    message: "Nobody has checked the shipment for damage.",
    mode: "warn",
  },
  {
    id: "daily-refunds",
    on: "refund",
    limit: { sum: "args.amount", per: "context.customer", within: "24h", max: 1000 },
  },
  {
    id: "large-refund",
    on: "refund",
    when: "args.amount > 100",
    approve: true,
    message: "A refund of {{ args.amount }} needs a second look.",
    description: "Refunds over 100 are approved by support",
    source: "Refund policy, section 2",
  },
  {
    id: "most-of-order",
    on: "refund",
    when: 'args.amount > 0.9 * last("get_order").total',
    approve: true,
    message: "This is nearly the whole order.",
  },
  { id: "huge-refund", on: "refund", when: "args.amount > 10000", approve: true },
];

export function lampShop(script: Script, options: Partial<AgentOptions> = {}) {
  const input = z.object({ order: z.string() });
  const tools = {
    get_order: tool({ description: "An order", readOnly: true, input, run: () => ({ item: "Lamp", total: 950 }) }),
    get_payment: tool({
      description: "An order's payment",
      readOnly: true,
      hidden: true,
      input,
      run: () => ({ disputed: false, card: "4242 4242 4242 4242" }),
    }),
  };
  return shop(script, { tools, rules: RULES, redact: ["card"], ...options });
}

/** Asks for the refund and agrees to it, which leaves it waiting for approval. */
export async function askForRefund(agent: Agent<unknown>, thread = "ada") {
  await agent.run(REQUEST, { thread, context: CONTEXT });
  return agent.run("Yes please", { thread, context: CONTEXT });
}
