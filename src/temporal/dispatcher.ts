// All of a client's calls to Temporal. The only run data sent is the run's id, which is also the workflow's id.
import type { Client } from "@temporalio/client";
import type { Result } from "../log/result.ts";
import { cancelRun } from "../run/ending.ts";
import type { Store } from "../stores/store.ts";
import { load, type Server, unavailable } from "./setup.ts";
import type { bylawRun } from "./workflow.ts";

export class Dispatcher {
  readonly #client: Client;
  readonly #server: Server;

  static async connect(server: Server): Promise<Dispatcher> {
    const { Client, Connection } = await load(import("@temporalio/client"));
    const { address, namespace, apiKey } = server;
    const connection = Connection.lazy({ address, apiKey, connectTimeout: "5 seconds" });
    try {
      await connection.ensureConnected();
      await connection.workflowService.describeNamespace({ namespace });
    } catch (error) {
      await connection.close();
      throw unavailable(server, error);
    }
    return new Dispatcher(new Client({ connection, namespace }), server);
  }

  private constructor(client: Client, server: Server) {
    this.#client = client;
    this.#server = server;
  }

  /** Signals the run's workflow, starting it if necessary, so that a worker picks the run up. Idempotent. */
  async dispatch(run: string, taskQueue: string): Promise<void> {
    const start = { workflowId: run, taskQueue, signal: "changed" };
    await this.#client.workflow
      .signalWithStart<typeof bylawRun>("bylawRun", { ...start, args: [run] })
      .catch((error) => {
        throw unavailable(
          this.#server,
          error,
          `${run} is stored, but no worker has been told. Resume it to try again.`,
        );
      });
  }

  /** Ends the run in the log, which stops its worker. Then signals its workflow, if any, so that it ends too. */
  async cancel(store: Store, run: string): Promise<Result> {
    const result = await cancelRun(store, run);
    await this.#client.workflow
      .getHandle(run)
      .signal("changed")
      .catch((error) => {
        if (error.name === "WorkflowNotFoundError") return;
        throw unavailable(this.#server, error, `${run} has ended, but its workflow still waits. Cancel it again.`);
      });
    return result;
  }

  /** Why an unfinished run is making no progress, if Temporal knows. */
  async diagnose(run: string): Promise<string | undefined> {
    const { status, taskQueue, raw } = await this.#client.workflow.getHandle(run).describe();
    if (status.name !== "RUNNING") {
      return `Its workflow is ${status.name.toLowerCase()}. Check that the workers use the same store, and resume it.`;
    }
    const [activity] = raw.pendingActivities ?? [];
    const code = activity?.lastFailure?.applicationFailureInfo?.type;
    if (code && code !== "interrupted") return `A worker could not go on with it (${code}), so it is being retried.`;
    const queue = { namespace: this.#server.namespace, taskQueue: { name: taskQueue } };
    const { pollers } = await this.#client.workflowService.describeTaskQueue(queue);
    return pollers.length > 0 ? undefined : `No worker serves the task queue "${taskQueue}". Start one.`;
  }

  async close(): Promise<void> {
    await this.#client.connection.close();
  }
}
