// Keeps apart the threads and runs of agents that share a store. A server with several agents stores a new thread as
// `/AGENT/NAME`. No caller can give such a name, since a caller's threads begin with its own name.
import type { RunSummary } from "../log/summary.ts";
import type { Runner } from "../run/runner.ts";
import { eachRun, readRun } from "../stores/list.ts";
import { refusal } from "./errors.ts";
import type { View } from "./runs/view.ts";
import type { Service } from "./service.ts";

/** Where the agent's thread of this name is stored. One that exists goes on, whichever agents were served when it began. */
export async function storedThread({ runner, scope }: Service, name: string): Promise<string> {
  const agent = runner.agent.options.name;
  if (agent === undefined) return name;
  const scoped = prefixOf(agent) + name;
  const [latest] = await runner.store.listRuns({ thread: scoped, limit: 1 });
  if (latest?.agent === agent) return scoped;
  if (scope === undefined || (await hasRunIn(runner, name))) return name;
  if (latest) throw refusal(409, "wrong_agent", "Another agent has a thread of that name. Choose another.");
  return scoped;
}

/** The name that a client gave a thread, without what `storedThread` has put in front. */
export function givenThread({ agent }: Runner, thread: string): string {
  const prefix = agent.options.name === undefined ? "" : prefixOf(agent.options.name);
  return thread.startsWith(prefix) ? thread.slice(prefix.length) : thread;
}

/** Shows threads under the names that clients gave them. */
export function withGivenThreads(view: View, runner: Runner): View {
  const given = <T extends { thread: string }>(value: T): T => ({
    ...value,
    thread: givenThread(runner, value.thread),
  });
  return {
    ...view,
    summary: (run) => view.summary(given(run)),
    result: (result) => view.result(given(result)),
    event: (event) => view.event(event.type === "run.started" ? given(event) : event),
  };
}

/** Whether the run is the agent's, or a sub-agent's below it. A run from before it had a name is known by its file. */
export async function isRunOf(runner: Runner, run: RunSummary): Promise<boolean> {
  const { agent, source } = runner.agent.identity;
  if (run.parent !== undefined) {
    const parent = await runner.store.findRun(run.parent);
    return parent !== undefined && isRunOf(runner, parent);
  }
  if (run.agent !== undefined || !source) return run.agent === agent;
  const [start] = await readRun(runner.store, run);
  return start?.type === "run.started" && start.source?.file === source.file;
}

/** Whether a list of the agent's runs has this one. A sub-agent's run is under its own name, so it is left out. */
export function isListed({ scope }: Service, run: RunSummary): boolean {
  return scope === undefined || (run.agent === scope && run.parent === undefined);
}

async function hasRunIn(runner: Runner, thread: string): Promise<boolean> {
  for await (const run of eachRun(runner.store, { thread })) if (await isRunOf(runner, run)) return true;
  return false;
}

function prefixOf(agent: string): string {
  return `/${encodeURIComponent(agent)}/`;
}
