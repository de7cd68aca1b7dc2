// What a client and a worker both need before they can begin.
import { BylawError, describeFault, messageOf } from "../base/errors.ts";
import * as shape from "../base/shape.ts";
import { runnerOf } from "../run/agent.ts";
import type { Runner } from "../run/runner.ts";

export type TemporalOptions = {
  /** By default `TEMPORAL_ADDRESS`, else `127.0.0.1:7233`. */
  address?: string;
  /** By default `TEMPORAL_NAMESPACE`, else `default`. */
  namespace?: string;
  /** By default `TEMPORAL_API_KEY`. With a key, the connection uses TLS. */
  apiKey?: string;
  /** A queue serves one agent. By default `bylaw-` and the agent's `name`, or `bylaw` if it has none. */
  taskQueue?: string;
};

export type Server = { address: string; namespace: string; apiKey: string | undefined };

export function serverOf(options: TemporalOptions): Server {
  const { TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY } = process.env;
  return {
    address: options.address || TEMPORAL_ADDRESS || "127.0.0.1:7233",
    namespace: options.namespace || TEMPORAL_NAMESPACE || "default",
    apiKey: options.apiKey || TEMPORAL_API_KEY || undefined,
  };
}

/** `more` has the validators for any additional options. */
export function setUp(
  agent: object,
  options: TemporalOptions,
  more: Record<string, shape.Shape> = {},
): { runner: Runner; server: Server; taskQueue: string } {
  const known = { address: shape.text, namespace: shape.text, apiKey: shape.text, taskQueue: shape.text, ...more };
  const faults = shape.fields(known)(options, []);
  if (faults.length > 0) throw new BylawError("invalid_argument", faults.map(describeFault).join("\n"));
  const runner = runnerOf(agent);
  const { name, store } = runner.agent.options;
  if (!store) {
    throw new BylawError("invalid_argument", "Clients and workers share a store. Give the agent store: postgres(url).");
  }
  return { runner, server: serverOf(options), taskQueue: options.taskQueue || (name ? `bylaw-${name}` : "bylaw") };
}

/** Awaits the import of an optional Temporal package. If it is missing, the error says what to install. */
export async function load<Module>(loading: Promise<Module>): Promise<Module> {
  try {
    return await loading;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    const packages = "@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity";
    throw new BylawError("missing_package", `Temporal needs packages that are not installed: npm install ${packages}`);
  }
}

export function unavailable({ address, namespace }: Server, error: unknown, hint?: string): BylawError {
  const [detail] = messageOf(error).split("\n");
  const cause = `Cannot use Temporal at ${address}, namespace "${namespace}" (${detail}).`;
  return new BylawError("temporal_unavailable", `${cause} ${hint ?? "Check both, and that the server is running."}`);
}
