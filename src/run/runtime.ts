// An agent from the inside: starts, resumes and ends runs. `agent()` is its public face; servers and workers
// use the rest.
import { onAbort } from "../base/abort.ts";
import { BylawError } from "../base/errors.ts";
import { fingerprint, newRunId } from "../base/hash.ts";
import { toJson } from "../base/json.ts";
import type { LogEvent, RunStarted } from "../log/events.ts";
import { type Failure, NO_USAGE, type Result } from "../log/result.ts";
import type { RunState } from "../log/thread.ts";
import type { Model } from "../models/model.ts";
import { memory } from "../stores/memory.ts";
import type { Store } from "../stores/store.ts";
import { applyDecisions, type Decisions } from "./decisions.ts";
import type { Definition } from "./definition.ts";
import type { Delegation } from "./delegate.ts";
import { CANCELLED, cancelRun, endRun, findRun, hasFinished, isDisposable, runIn, storedResult } from "./ending.ts";
import { Journal, type Listener, storeFailure } from "./journal.ts";
import { ABORTED, loop } from "./loop.ts";
import { resolveModels } from "./models.ts";
import { combine } from "./observer.ts";
import type { AgentOptions, ResumeOptions, RunOptions } from "./options.ts";
import type { Candidate, Run } from "./run.ts";

export type DriveOptions = {
  /** Aborts the run. */
  signal?: AbortSignal;
  /** Stops the run between steps and leaves it unfinished. The result is `failed`, with the code `interrupted`. */
  drain?: AbortSignal;
  /** Hears every event, `run.ended` last. It must not throw. */
  listener?: Listener;
};

export type StartOptions = RunOptions & Pick<RunStarted, "source" | "owner" | "parent"> & { id?: string };

/** A conversation that happened elsewhere, and the agent as it is to go on with it. */
export type Adoption = Pick<RunStarted, "input" | "attachments" | "context" | "owner"> & {
  past: Iterable<LogEvent>;
  definition: Definition;
};

/** Logs what a process wants to add to a thread before driving it, or throws. Gives the run. */
type Entry = (journal: Journal) => RunState;

/** `locate` gives the run's thread. */
type Visit = [
  store: Store,
  id: string,
  locate: () => Promise<string>,
  entry: Entry,
  options: DriveOptions,
  agent?: Definition,
];

/** Errors that are the caller's own mistake. Any other that keeps a run from going on is a `failed` result. */
const THROWN = new Set(["run_not_found", "invalid_decision"]);

export class Runtime {
  readonly definition: Definition;
  readonly store: Store;
  /** What each run logs as its `source`, unless it names its own. */
  source: RunStarted["source"];
  readonly #models: readonly Candidate[];
  readonly #writers: readonly Model[];
  readonly #reviewers: readonly Model[];
  readonly #resultChars: number;
  readonly #active = new Map<string, { journal: Journal; result: Promise<Result>; cancelled?: true }>();
  /** Every run in progress, with those that have yet to get their thread. */
  readonly #entered = new Set<Promise<Result>>();
  #closing = false;

  constructor(definition: Definition) {
    const { options, limits } = definition;
    const models = resolveModels(options.model, "model");
    this.definition = definition;
    this.store = options.store ?? memory();
    this.#writers = models;
    this.#reviewers = options.reviewer ? resolveModels(options.reviewer, "reviewer") : models;
    // No one result may take more than about a third of the smallest window.
    this.#resultChars = Math.min(limits.resultChars, ...models.map((model) => model.contextWindow ?? Infinity));
    this.#models = this.#candidates(models, definition);
  }

  get options(): AgentOptions {
    return this.definition.options;
  }

  /** In the order that they are tried. */
  get modelIds(): { models: string[]; reviewers: string[] } {
    return { models: this.#writers.map(({ id }) => id), reviewers: this.#reviewers.map(({ id }) => id) };
  }

  start(input: string, options: StartOptions & DriveOptions = {}, store = this.store): Promise<Result> {
    const { id = newRunId(), thread = id } = options;
    return this.#enter(store, id, async () => thread, this.#starting(input, thread, options), options);
  }

  resume(id: string, options: ResumeOptions & DriveOptions = {}): Promise<Result> {
    const thread = async (): Promise<string> => (await findRun(this.store, id)).thread;
    return this.#enter(this.store, id, thread, this.#resuming(id, options.decisions ?? {}), options);
  }

  /** Goes on with the last run of `past`, as a new run and thread named `id` that log only what happens from here. */
  adopt(id: string, { past, definition, ...start }: Adoption, options: DriveOptions = {}): Promise<Result> {
    const entry: Entry = (journal) => {
      journal.adopt(past, { ...start, thread: id, agent: this.options.name });
      return journal.thread.run;
    };
    return this.#enter(this.store, id, async () => id, entry, options, definition);
  }

  /** Logs a run for `resume` to drive, here or elsewhere. Throws a `BylawError` where `start` would fail. */
  async submit(input: string, options: StartOptions = {}): Promise<{ id: string; thread: string }> {
    const { id = newRunId(), thread = id } = options;
    await this.#write(id, thread, this.#starting(input, thread, options));
    return { id, thread };
  }

  /** Logs decisions for a later `resume` to act on. Throws a `BylawError` where `resume` would fail. */
  async decide(id: string, decisions: Decisions): Promise<void> {
    await this.#write(id, (await findRun(this.store, id)).thread, this.#resuming(id, decisions));
  }

  /** Runs this agent for a call of another's. */
  async delegate({ input, decisions = {}, store, ...options }: Delegation): Promise<Result> {
    const { id } = options;
    const entry: Entry = (journal) => {
      if (journal.thread.length === 0) return this.#starting(input, id, options)(journal);
      const waiting = journal.thread.pendingOf(journal.thread.run).map(({ call }) => call);
      const due = Object.entries(decisions).filter(([call]) => waiting.includes(call));
      return this.#resuming(id, Object.fromEntries(due))(journal);
    };
    return this.#enter(store, id, async () => id, entry, options);
  }

  async cancel(id: string): Promise<Result> {
    const active = this.#active.get(id);
    if (active) {
      active.cancelled = true;
      active.journal.abort();
      const result = await active.result;
      if (result.status !== "paused") return result;
    }
    return cancelRun(this.store, id);
  }

  async close(): Promise<void> {
    this.#closing = true;
    for (const { journal } of this.#active.values()) journal.abort();
    await Promise.allSettled(this.#entered);
    this.#closing = false;
    const tools = [...this.definition.tools.values()].map(({ definition }) => definition);
    const closers = new Map(tools.map((tool) => [tool.close, tool]));
    const models = new Set([...this.#writers, ...this.#reviewers]);
    await Promise.all([...closers.values(), ...models, this.store].map(async (part) => part.close?.()));
  }

  #candidates(models: readonly Model[], { instructions, digest }: Definition): Candidate[] {
    const request = [instructions, digest, this.#resultChars];
    return models.map((model) => ({ model, prefix: fingerprint([model.id, model.endpoint, request]) }));
  }

  #starting(input: string, thread: string, options: StartOptions): Entry {
    const { context, principles, attachments, owner, parent, source = this.source } = options;
    const details = toJson({ context, principles, attachments, agent: this.options.name, source, owner, parent });
    return (journal) => {
      const last = journal.thread.runs.at(-1);
      if (last && !hasFinished(last)) {
        const state = last.ending ? "paused" : "unfinished";
        throw new BylawError("thread_busy", `The thread has a ${state} run, ${last.id}. Resume or cancel that first.`);
      }
      journal.record({ type: "run.started", thread, input, ...(details as object) });
      return journal.thread.run;
    };
  }

  #resuming(id: string, decisions: Decisions): Entry {
    return (journal) => {
      const run = runIn(journal.thread, id);
      applyDecisions(journal, run, this.definition.tools, decisions);
      return run;
    };
  }

  async #write(id: string, thread: string, entry: Entry): Promise<void> {
    const journal = await Journal.open(this.store, { thread, run: id });
    try {
      entry(journal);
    } finally {
      await journal.close({ sync: true });
    }
    if (journal.halted) throw new BylawError(journal.halted.error.code, journal.halted.error.message);
  }

  #enter(...visit: Visit): Promise<Result> {
    const result = this.#visit(...visit).finally(() => this.#entered.delete(result));
    this.#entered.add(result);
    return result;
  }

  /** Takes the thread, makes the entry, drives the run, and tells listeners of the result exactly once. */
  async #visit(...[store, id, locate, entry, options, agent = this.definition]: Visit): Promise<Result> {
    const listener = combine(options.listener, this.options.onEvent);
    let thread = id;
    let journal: Journal | undefined;
    let run: RunState;
    try {
      thread = await locate();
      journal = await Journal.open(store, { thread, run: id, resultChars: this.#resultChars, listener });
      run = entry(journal);
    } catch (error) {
      await journal?.close();
      if (error instanceof BylawError && THROWN.has(error.code)) throw error;
      const result: Result = { id, thread, ...storeFailure(error), calls: [], usage: NO_USAGE };
      listener?.({ type: "run.ended", run: id, at: Date.now(), result });
      return result;
    }

    const driving = this.#drive(agent, store, journal, run, options);
    this.#active.set(id, { journal, result: driving });
    const result = await driving;
    const seq = journal.halted ? {} : { seq: journal.thread.length - 1 };
    listener?.({ type: "run.ended", run: id, at: Date.now(), result, ...seq });
    return result;
  }

  async #drive(
    agent: Definition,
    store: Store,
    journal: Journal,
    state: RunState,
    { signal, drain }: DriveOptions,
  ): Promise<Result> {
    const { thread } = journal;
    const unlink = onAbort(signal, () => journal.abort());
    if (this.#closing) journal.abort();
    const { idleTimeoutMs } = agent.limits;
    const reviewer = { models: this.#reviewers, signal: journal.signal, idleTimeoutMs, prices: agent.prices };
    const run: Run = {
      agent,
      store,
      journal,
      thread,
      reviewer,
      drain,
      models: agent === this.definition ? this.#models : this.#candidates(this.#writers, agent),
      shown: false,
      warned: new Set(),
    };

    let ending = state.ending;
    try {
      if (!ending) {
        ending = await loop(run).catch((error) => journal.crash(error));
        if (ending === ABORTED && this.#active.get(state.id)?.cancelled) ending = CANCELLED;
        if (!journal.halted) await endRun(store, journal, ending).catch((error) => journal.halt(storeFailure(error)));
      }
    } finally {
      unlink();
      await journal.close({ disposable: isDisposable(state) });
      if (this.#active.get(state.id)?.journal === journal) this.#active.delete(state.id);
    }
    if (!journal.halted) return thread.resultOf(state, ending);
    return (await endedElsewhere(store, state, journal.halted)) ?? thread.resultOf(state, journal.halted);
  }
}

/** A lease is also lost when another process cancels the run, and then that is its ending. */
async function endedElsewhere(store: Store, run: RunState, halted: Failure): Promise<Result | undefined> {
  if (halted.error.code !== "lease_lost") return undefined;
  const result = await storedResult(store, run.thread, run.id).catch(() => undefined);
  return result?.status === "aborted" ? result : undefined;
}

const runtimes = new WeakMap<object, Runtime>();

export function attachRuntime(agent: object, runtime: Runtime): void {
  runtimes.set(agent, runtime);
}

export function runtimeOf(agent: object): Runtime {
  const runtime = runtimes.get(agent);
  if (!runtime) throw new BylawError("invalid_argument", "Expected an agent, as made by agent() or loadAgent().");
  return runtime;
}
