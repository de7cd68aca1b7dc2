// A user's program on the library. Each export is an action that the tests call over HTTP.
import { agent, BylawError, tool } from "bylaw";
import { server } from "bylaw/server";
import { z } from "zod";
import { rules, tools } from "./shop.js";

// At module scope, where workerd allows no timers, I/O or randomness. The model's address comes from the environment.
const shop = agent({ model: "openai:gpt-4o", tools, rules, prices: "auto", onEvent });

let latestRun;

function onEvent({ run }) {
  latestRun = run;
}

export const run = ({ input }) => shop.run(input);
export const resume = ({ id, decisions }) => shop.resume(id, { decisions });
export const cancelLatest = () => shop.cancel(latestRun);

export async function stream({ model, abortOn }) {
  const controller = new AbortController();
  const events = [];
  for await (const event of agent({ model, tools, rules }).stream("Hello.", { signal: controller.signal })) {
    events.push(event);
    if (event.type === abortOn) controller.abort();
  }
  return events;
}

export function typedAnswer({ model }) {
  const wait = tool({ description: "Never returns", readOnly: true, run: () => new Promise(() => {}) });
  const output = z.object({ total: z.number() });
  return agent({ model, tools: { wait }, output, limits: { toolTimeoutMs: 10 } }).run("Add it up.");
}

export const serve = () => server(shop).close();

export async function attempt(options) {
  try {
    return await agent({ tools, ...options }).run("Hello.");
  } catch (error) {
    return { thrown: error.name, isBylawError: error instanceof BylawError, message: error.message };
  }
}
