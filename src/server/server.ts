// Creates the HTTP server for an agent, and shuts it down.

import { runnerOf } from "../run/agent.ts";
import type { Agent } from "../run/options.ts";
import { createApp } from "./app.ts";
import { checkOptions, limitsOf, type ServerOptions } from "./options.ts";
import { recover } from "./runs/recovery.ts";
import type { Service } from "./service.ts";
import { Slots } from "./slots.ts";

export type Server = {
  /** `env` is what @hono/node-server passes, from which the server learns the client's address. */
  fetch(request: Request, env?: object): Promise<Response>;
  /** Refuses new runs, and resolves once active ones have stopped between steps. The next server resumes them. */
  drain(): Promise<void>;
  /** Aborts whatever has not drained. The agent stays open. */
  close(): Promise<void>;
};

/**
 * The gateway, the Run API and the inspector for one agent. From now until it drains, it also picks up the agent's
 * unfinished runs. Throws a `DefinitionError` for faulty options.
 */
export function server(agent: Agent<unknown>, options: ServerOptions = {}): Server {
  checkOptions(options);
  const limits = limitsOf(options);
  const slots = new Slots(limits.runs, options.onResult);
  const report = options.onError ?? warn;
  const service: Service = { runner: runnerOf(agent), options, limits, slots, feeds: new Set(), report };
  const app = createApp(service);
  const stopping = new AbortController();
  const recovering = recover(service, stopping.signal);

  const stop = async (runsStopped: Promise<void>): Promise<void> => {
    stopping.abort();
    await Promise.all([runsStopped, recovering]);
    for (const feed of service.feeds) feed.close();
  };
  return {
    fetch: async (request, env) => app.fetch(request, env),
    drain: () => stop(slots.drain()),
    close: () => stop(slots.abortAll()),
  };
}

function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : String(error));
}
