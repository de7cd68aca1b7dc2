// The agent that the browser tests and the screenshot inspect. Its models follow scripts.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { type Agent, type AgentOptions, agent, type Json, tool, UnknownOutcome } from "bylaw";
import { type ServerOptions, server } from "bylaw/server";
import { sqlite } from "bylaw/sqlite";
import { type Script, scripted } from "bylaw/testing";
import { z } from "zod";

export const lookUp = { tool: "get_order", args: { order: "A-1042" } };
export const refund = (amount: number, more = {}) => ({ tool: "refund", args: { order: "A-1042", amount, ...more } });

export const PRINCIPLE = "Never promise a date that no tool has given.";
export const ACCEPT = JSON.stringify({ acceptable: true, principle: null, critique: null });
export const reject = (critique: string) => JSON.stringify({ acceptable: false, principle: PRINCIPLE, critique });

/** The order came to 240. Refunds over 100 need approval, and no email's outcome is known. Tools take about `ms`. */
export function shop(script: Script, { tools, ...options }: Partial<AgentOptions> = {}, ms = 0) {
  const refunded: Json[] = [];
  const emails: Json[] = [];
  const order = z.object({ order: z.string() });
  const made = agent({
    name: "support",
    model: scripted(script),
    store: sqlite(":memory:"),
    prices: { "scripted:model": { input: 3, output: 15 } },
    tools: {
      get_order: tool({
        description: "An order",
        readOnly: true,
        input: order,
        run: () => setTimeout(ms, { item: "Espresso machine", total: 240, status: "delivered" }),
      }),
      get_shipment: tool({
        description: "An order's shipment",
        readOnly: true,
        input: order,
        run: () => setTimeout(1.6 * ms, { damaged: true }),
      }),
      refund: tool({
        description: "Refunds an order",
        input: order.extend({ amount: z.number(), note: z.string().optional() }),
        run: (args) => setTimeout(2 * ms, { receipt: refunded.push(args) }),
      }),
      send_email: tool({
        description: "Emails the customer",
        input: z.object({ subject: z.string() }),
        run(args) {
          emails.push(args);
          throw new UnknownOutcome("The mail server did not answer.");
        },
      }),
      ...tools,
    },
    rules: [
      {
        id: "within-total",
        on: "refund",
        require: 'args.amount <= last("get_order").total',
        message: "A refund cannot be more than was paid.",
      },
      { id: "large-refund", on: "refund", when: "args.amount > 100", approve: true },
      { id: "refund-once", on: "refund", require: 'attempts("refund") < 2', message: "Already refunded twice." },
    ],
    ...options,
  } as AgentOptions);
  return { agent: made, refunded, emails };
}

/** Serves an agent on loopback. `port` brings a server back where it was. */
export async function listen(served: Agent<unknown>, options: ServerOptions = {}, port = 0) {
  const app = server(served, options);
  const http = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(http.listen(port, "127.0.0.1"), "listening");
  const bound = (http.address() as AddressInfo).port;
  return {
    port: bound,
    url: `http://127.0.0.1:${bound}/`,
    async close(): Promise<void> {
      http.close().closeAllConnections();
      await app.close();
    },
  };
}
