// A shop for the tests of rules that fetch facts, count and ask. `SECRET` is in every value that only a rule may see.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { z } from "zod";
import { call, read, spy } from "../run/support.ts";

export const SECRET = "zq7secret";
export const PAID = 'fresh("get_order", {"id": args.order}).status == "paid"';
export const CONFIRM = { id: "agrees", on: "refund", confirm: "Refund {{ args.amount }} on order {{ args.order }}?" };

export const refund = (order = "A", amount = 10) => call("refund", { order, amount });

/** `orders` has the status of each order that is not simply paid. A refund changes it. */
export function shopTools(orders = {}) {
  const get_order = read(
    ({ id }) => {
      if (orders[id] === "down") throw new Error(`The database is down: ${SECRET}`);
      return { id, status: orders[id] ?? "paid", total: orders.total ?? 80, email: SECRET };
    },
    { input: z.object({ id: z.string() }) },
  );
  const pay = ({ order, amount }) => {
    orders[order] = "refunded";
    return { refunded: amount };
  };
  return { get_order, refund: spy(pay, { input: z.object({ order: z.string(), amount: z.number() }) }) };
}

export function shop(rules, script, { tools: more, ...options } = {}) {
  const [orders, events] = [{}, []];
  const tools = { ...shopTools(orders), ...more };
  const model = scripted(script);
  const bot = agent({ name: "shop", model, tools, rules, onEvent: (event) => events.push(event), ...options });
  const shown = () => JSON.stringify(model.requests.map(({ messages, tools }) => [messages, tools]));
  return { bot, model, tools, orders, events, shown };
}

/** A model that makes the calls in each of the user's messages, which are JSON, and then answers. */
export function obedient({ messages }) {
  const last = messages.at(-1);
  return last.role === "user" && last.text.startsWith("[{") ? { calls: JSON.parse(last.text) } : "Done.";
}

export const ask = (...calls) => JSON.stringify(calls);

export const subAgent = (script, tools, rules = [], options = {}) =>
  agent({ model: scripted(script), tools, rules }).asTool({ description: "A clerk", ...options });

export const delegate = (...calls) => call("clerk", { input: ask(...calls) });
