// What the Node clients share: the shop's tools, and the exchange with the suite.
import { createInterface } from "node:readline";
import { inspect } from "node:util";
import { EnvHttpProxyAgent, setGlobalDispatcher } from "undici";
import { z } from "zod";

// By itself, Node's `fetch` would go round the proxy that keeps a client on this machine.
setGlobalDispatcher(new EnvHttpProxyAgent());

export const INSTRUCTIONS = "You look after a shop's orders.";
const ran = [];

export const TOOLS = [
  {
    name: "get_order",
    description: "Looks up an order.",
    schema: z.object({ order: z.string() }),
    execute({ order }) {
      ran.push(`get_order ${order}`);
      if (order !== "A1") throw new Error(`There is no order ${order}.`);
      return { order, refundable: true, coupon: null, item: "Baker's dozen" };
    },
  },
  {
    name: "refund",
    description: "Refunds an order.",
    schema: z.object({ order: z.string(), reason: z.string() }),
    execute({ order }) {
      ran.push(`refund ${order}`);
      return "Refunded.";
    },
  },
];

/** Reads a job from each line of input, and writes a line with its answers and the calls that it ran. */
export async function serve(jobs) {
  for await (const line of createInterface({ input: process.stdin })) {
    const { job, turns, stream } = JSON.parse(line);
    ran.length = 0;
    try {
      const answers = [];
      for await (const answer of jobs[job](turns, stream)) answers.push(answer);
      console.log(JSON.stringify({ answers, ran }));
    } catch (error) {
      console.log(JSON.stringify({ error: inspect(error) }));
    }
  }
}
