// Creates the HTTP server for an agent, and shuts it down.

import { BylawError } from "../base/errors.ts";
import { IS_WORKERD } from "../base/runtime.ts";
import { runnerOf } from "../run/agent.ts";
import type { Agent } from "../run/options.ts";
import { createApp } from "./app.ts";
import { startService } from "./lifecycle.ts";
import { checkOptions, type ServerOptions } from "./options.ts";

export type Server = {
  /** `env` is what @hono/node-server, Bun or Deno passes, from which the server learns the client's address. */
  fetch(request: Request, env?: object): Promise<Response>;
  /** Refuses new runs, and resolves once active ones have stopped between steps. The next server resumes them. */
  drain(): Promise<void>;
  /** Aborts whatever has not drained. The agent stays open. */
  close(): Promise<void>;
};

/**
 * The gateway, the Run API, the MCP proxy and the inspector for one agent. From now until it drains, it also picks up the agent's
 * unfinished runs. Throws a `DefinitionError` for faulty options.
 */
export function server(agent: Agent<unknown>, options: ServerOptions = {}): Server {
  if (IS_WORKERD) {
    const message = "workerd cannot host the server, whose runs outlive their requests. Use agent() or policy() there.";
    throw new BylawError("usage", message);
  }
  checkOptions(options);
  const { service, drain, close } = startService(runnerOf(agent), options);
  try {
    const app = createApp(service);
    return { fetch: async (request, env) => app.fetch(request, env), drain, close };
  } catch (error) {
    void close();
    throw error;
  }
}
