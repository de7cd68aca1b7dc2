// `--temporal`: a run that workers drive, shown as if it ran here.
import type { RunEvent } from "../log/events.ts";
import type { Result } from "../log/result.ts";
import { runnerOf } from "../run/agent.ts";
import { findRun } from "../run/ending.ts";
import type { Agent } from "../run/options.ts";
import type { Store } from "../stores/store.ts";
import { connect, type TemporalClient } from "../temporal/client.ts";
import { Dispatcher } from "../temporal/dispatcher.ts";
import { serverOf } from "../temporal/setup.ts";
import { usageError } from "./exit.ts";
import { clearStatus } from "./status.ts";
import { err, oneLine } from "./terminal.ts";

export type RemoteOptions = { temporal?: string; taskQueue?: string };

type Streamer = Pick<Agent, "stream" | "resumeStream">;

/** Calls `work` with the agent or, under `--temporal`, with a proxy that sends its runs to workers. */
export async function withRunner<T>(
  agent: Agent,
  { temporal: address, taskQueue }: RemoteOptions,
  work: (runner: Streamer) => Promise<T>,
): Promise<T> {
  if (address === undefined && taskQueue !== undefined) throw usageError("--task-queue goes with --temporal.");
  if (address === undefined) return work(agent);
  const client = await connect(agent, { address, taskQueue });
  const { store } = runnerOf(agent);
  try {
    return await work({
      async *stream(input, { signal, ...options } = {}) {
        // The input may be the reply to a question of a run that already has events.
        const seen = options.thread === undefined ? [] : await store.read(options.thread);
        const { id } = await client.start(input, options);
        err.line(err.dim(`queued ${id}`));
        yield* watch(client, id, seen.length, signal);
      },
      async *resumeStream(id, { decisions, strict, signal } = {}) {
        const seen = await store.read((await findRun(store, id)).thread);
        await client.decide(id, decisions, { strict });
        yield* watch(client, id, seen.length, signal);
      },
    });
  } finally {
    await client.close();
  }
}

/** Ctrl-C cancels the remote run, as it does a local one. */
async function* watch(client: TemporalClient, id: string, from: number, signal?: AbortSignal): AsyncIterable<RunEvent> {
  const onStall = (reason: string): void => {
    clearStatus();
    err.line(`${err.yellow("!")} ${oneLine(reason)}`);
  };
  yield* client.follow(id, { from, signal, onStall });
  if (signal?.aborted) yield { type: "run.ended", run: id, at: Date.now(), result: await client.cancel(id) };
}

/** Like `cancelRun`, this needs only the store and no agent file. */
export async function cancelOnWorkers(store: Store, id: string, address: string): Promise<Result> {
  const dispatcher = await Dispatcher.connect(serverOf({ address }));
  return dispatcher.cancel(store, id).finally(() => dispatcher.close());
}
