// One `tools/call` request, which is one run of the loop. Other processes may decide and drive that run too, so each
// step reads from the store what to do next.
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolRequest,
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequiredResult,
  SdkError,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { onAbort } from "../../base/abort.ts";
import { BylawError, hasCode } from "../../base/errors.ts";
import { fingerprint, newRunId } from "../../base/hash.ts";
import { type Json, valueAt } from "../../base/json.ts";
import { abbreviate } from "../../base/text.ts";
import { toolOf } from "../../check/policy.ts";
import type { LogEvent, RunEvent } from "../../log/events.ts";
import type { Pending, Result } from "../../log/result.ts";
import { isUnfinished, type RunSummary } from "../../log/summary.ts";
import type { Decisions } from "../../run/decisions.ts";
import type { DirectCall } from "../../run/direct.ts";
import { findRun, runIn } from "../../run/ending.ts";
import { Journal } from "../../run/journal.ts";
import type { DriveOptions, StartOptions } from "../../run/runner.ts";
import { hasLapsed, untilDecided } from "../../run/waiting.ts";
import { ensureUnheld } from "../../stores/released.ts";
import { readArguments } from "../../tools/arguments.ts";
import type { Service } from "../service.ts";
import { answerTo, ask, CANNOT_ASK, canAsk, withdraw } from "./confirmation.ts";
import { asHistory, findUnanswered, threadBeside } from "./earlier.ts";
import { ProgressReporter } from "./progress.ts";
import type { Queues } from "./queues.ts";
import { type CommandLine, callsIn, errorResult, heldUp, resultOf, unknownOutcome } from "./results.ts";
import { isIndependentRead, needsThread, triggersDuty } from "./rules.ts";

/** A client's thread, and the `owner` and `context` of its runs. */
export type Connection = { thread: string; owner?: string; context?: Json };

/** What the requests of one proxy share. `queues` are by thread, and `exchanges` are the requests that are open. */
export type Shared = Service & { command: CommandLine; queues: Queues; exchanges: Map<Exchange, Promise<unknown>> };

type Incoming = { params: CallToolRequest["params"]; context: ServerContext; capabilities?: ClientCapabilities };

export type Reply = CallToolResult | InputRequiredResult;

type Step =
  | { next: "again" }
  | { next: "reply"; reply: Reply }
  /** For people to decide `run` or, with none, for another writer to free a thread. */
  | { next: "wait"; run?: RunSummary };

const AGAIN: Step = { next: "again" };
const BUSY_MS = 100;
const QUEUED = "Waiting for an earlier call.";
const GONE = "The request was cancelled.";
const STOPPING = "The server is shutting down. Send the same call again to the next one, which will not repeat it.";
const REPLACED = "The same call was sent again while this one waited for approval. That request gets the result.";

export class Exchange {
  readonly #shared: Shared;
  readonly #connection: Connection;
  readonly #incoming: Incoming;
  readonly #call: DirectCall;
  readonly #problem: string | undefined;
  /** The same for every request of this call by this caller, on any connection. */
  readonly #key: string;
  readonly #progress: ProgressReporter;
  /** Fires when the request is not to wait any longer. Its reason is the text of the reply. */
  readonly #stop = new AbortController();
  /** The run that is to answer the request. */
  #run: string | undefined;
  /** The run had ended before this request was made. */
  #isCollected = false;
  /** A request brings one answer at most, which confirms one call. */
  #hasUsedAnswer = false;

  constructor(shared: Shared, connection: Connection, incoming: Incoming) {
    const { args, problem } = readArguments(JSON.stringify(incoming.params.arguments ?? {}));
    const { agent, source, definition } = shared.runner.agent.identity;
    this.#shared = shared;
    this.#connection = connection;
    this.#incoming = incoming;
    this.#call = { tool: incoming.params.name, args };
    this.#problem = problem;
    this.#key = fingerprint([
      agent ?? source?.file ?? definition.hash,
      connection.owner,
      connection.context,
      this.#call,
    ]);
    this.#progress = new ProgressReporter(incoming.context.mcpReq);
  }

  async answer(): Promise<Reply> {
    if (this.#problem) return errorResult(this.#problem);
    const { runner, queues, stopped } = this.#shared;
    const { mcpReq, http } = this.#incoming.context;
    const { signal } = this.#stop;
    const links = [
      onAbort(mcpReq.signal, () => this.#stop.abort(GONE)),
      onAbort(http?.req?.signal, () => this.#stop.abort(GONE)),
      onAbort(stopped, () => this.#stop.abort(STOPPING)),
    ];
    try {
      this.#progress.keepAlive(QUEUED);
      while (true) {
        const step = await queues.run(this.#connection.thread, () => this.#advance());
        if (step.next === "reply") return step.reply;
        const { run } = step;
        if (run) this.#progress.keepAlive(run.id === this.#run ? `Waiting for approval, in ${run.id}.` : QUEUED);
        await (run ? untilDecided(runner.store, run.id, signal) : sleep(BUSY_MS));
      }
    } finally {
      for (const unlink of links) unlink();
      this.#progress.stop();
      this.#follow(undefined);
    }
  }

  /** Goes as far as it can without waiting. No other request of this process works on the thread meanwhile. */
  async #advance(): Promise<Exclude<Step, { next: "again" }>> {
    const { store } = this.#shared.runner;
    const { signal } = this.#stop;
    try {
      // A run that ends while the server drains is still answered.
      for (let isFirst = true; !signal.aborted || (!isFirst && signal.reason === STOPPING); isFirst = false) {
        if (this.#run === undefined && !signal.aborted) await this.#adopt();
        const step = this.#run ? await this.#goOn(await findRun(store, this.#run)) : await this.#start();
        if (step.next !== "again") return step;
      }
      return { next: "reply", reply: errorResult(signal.reason) };
    } catch (error) {
      if (hasCode(error, "thread_busy", "already_decided")) return { next: "wait" };
      throw error;
    }
  }

  /** Takes over an earlier request's run of the same call, if there is one, so that the call is not made twice. */
  async #adopt(): Promise<void> {
    const { store } = this.#shared.runner;
    const id = await findUnanswered(store, this.#key, (run) => this.#mayAdopt(run));
    if (id === undefined) return;
    const waiter = this.#waiterOf(id);
    if (waiter) waiter.#stop.abort(REPLACED);
    this.#follow(id);
    this.#isCollected = !isUnfinished((await findRun(store, id)).status);
  }

  #mayAdopt({ id, thread, pending = [] }: RunSummary): boolean {
    const isOwn = thread === this.#connection.thread;
    // Not every client says that it has stopped waiting before it asks again.
    if (this.#waiterOf(id)) return isOwn && pending.some(({ kind }) => kind === "approval");
    // A question that another connection was asked rests on that one's calls.
    const isQuestion = pending.some(({ kind, tool }) => kind === "confirmation" && tool === this.#call.tool);
    return isOwn || !isQuestion || !needsThread(this.#shared.runner.agent.policy);
  }

  #waiterOf(run: string): Exchange | undefined {
    return [...this.#shared.exchanges.keys()].find((other) => other.#run === run && !other.#stop.signal.aborted);
  }

  async #start(): Promise<Step> {
    const { runner } = this.#shared;
    const { policy } = runner.agent;
    const latest = await this.#latestRun();
    const isHeld = latest !== undefined && isUnfinished(latest.status);
    const tool = toolOf(policy, { ...this.#call, by: "model" });
    const goesBeside = latest?.status === "paused" && tool !== undefined && isIndependentRead(policy, tool);
    if (isHeld && !goesBeside) return this.#getPast(latest);

    const id = newRunId("mcp");
    const place = goesBeside ? { thread: threadBeside(latest) } : { history: await this.#historyAfter(latest) };
    const title = `${abbreviate(this.#call.tool, 100)} ${abbreviate(JSON.stringify(this.#call.args), 100)}`;
    this.#follow(id);
    this.#isCollected = false;
    await this.#startRun(title, { ...place, id, call: this.#call, request: this.#key }).catch((error) => {
      this.#follow(undefined);
      throw error;
    });
    return AGAIN;
  }

  /** Deals with the unfinished run that holds the connection's thread. */
  async #getPast(earlier: RunSummary): Promise<Step> {
    const { runner, command } = this.#shared;
    if (earlier.kind !== "mcp") return reply(heldUp(earlier, command));
    if (canGoOn(earlier)) return this.#resume(earlier);
    // A client need not say that it has given up on a question. If the answer does come, its call starts again.
    if (await withdraw(runner.store, earlier)) return AGAIN;
    return this.#waiterOf(earlier.id) ? { next: "wait", run: earlier } : reply(heldUp(earlier, command));
  }

  async #goOn(run: RunSummary): Promise<Step> {
    if (!isUnfinished(run.status)) return this.#collect(run);
    if (canGoOn(run)) return this.#resume(run);
    const asked = run.pending?.find(({ kind }) => kind === "confirmation");
    if (asked) return this.#confirm(run, asked);
    const unknown = run.pending?.find(({ kind }) => kind === "unknown");
    return unknown ? reply(unknownOutcome(run.id, unknown, this.#shared.command)) : { next: "wait", run };
  }

  async #confirm(run: RunSummary, pending: Pending): Promise<Step> {
    const { context, capabilities } = this.#incoming;
    const declared = valueAt(context.mcpReq.envelope, [CLIENT_CAPABILITIES_META_KEY]) ?? capabilities;
    if (!canAsk(declared as ClientCapabilities)) return this.#resume(run, { [pending.call]: { deny: CANNOT_ASK } });
    const decision = this.#hasUsedAnswer ? undefined : answerTo(pending, context.mcpReq);
    if (!decision) return reply(ask(pending));
    const step = await this.#resume(run, { [pending.call]: { ...decision, by: this.#connection.owner } });
    this.#hasUsedAnswer = true;
    return step;
  }

  /** Gives the result of a finished run, and logs that it was given, so that the same call again is a new one. */
  async #collect({ id, thread: name }: RunSummary): Promise<Step> {
    const { runner, command } = this.#shared;
    const journal = await Journal.open(runner.store, { thread: name, run: id });
    try {
      const { thread } = journal;
      const run = runIn(thread, id);
      const [unknown] = callsIn(thread, run)[0].pending;
      if (unknown) return reply(unknownOutcome(id, unknown, command));
      if ((await findRun(runner.store, id)).reply !== undefined) {
        // The request that the run was started for was still open, in another process.
        this.#follow(undefined);
        return AGAIN;
      }
      // A thread beside the connection's starts with its name, and is imported in any case.
      const isElsewhere = name !== this.#connection.thread && !name.startsWith(`${this.#connection.thread}+`);
      const obstacle = isElsewhere && needsThread(runner.agent.policy) ? await this.#import(id, name) : undefined;
      if (obstacle) return obstacle;
      if (this.#stop.signal.aborted && this.#stop.signal.reason !== STOPPING) return AGAIN;
      journal.record({ type: "reply.sent", key: this.#key });
      return reply(resultOf(thread, run, { isCollected: this.#isCollected }));
    } finally {
      await journal.close();
    }
  }

  /** Adds another connection's run to this one's history. Gives a step if that has to come first. */
  async #import(id: string, from: string): Promise<Step | undefined> {
    const latest = await this.#latestRun();
    if (latest && isUnfinished(latest.status)) return this.#getPast(latest);
    const events = (await this.#shared.runner.store.read(from)).filter(({ run }) => run === id);
    const history = await this.#historyAfter(latest, events);
    await this.#startRun(`Collected the result of ${id}`, { id: newRunId("mcp"), history });
    return undefined;
  }

  async #latestRun(): Promise<RunSummary | undefined> {
    return (await this.#shared.runner.store.listRuns({ thread: this.#connection.thread, limit: 1 }))[0];
  }

  /** What the next run of the thread must import: the reads that were made beside the latest one, and `more`. */
  async #historyAfter(latest?: RunSummary, more: readonly LogEvent[] = []): Promise<LogEvent[] | undefined> {
    const beside = latest ? await this.#shared.runner.store.read(threadBeside(latest)) : [];
    return asHistory([...beside, ...more]);
  }

  #startRun(title: string, given: StartOptions & { id: string }): Promise<void> {
    const options = { ...this.#connection, ...given, kind: "mcp" } as const;
    return this.#drive(options, (drive) => this.#shared.runner.start(title, { ...options, ...drive }));
  }

  async #resume(run: RunSummary, decisions?: Decisions): Promise<Step> {
    await this.#drive(run, (drive) => this.#shared.runner.resume(run.id, { ...drive, decisions }));
    return AGAIN;
  }

  /** Drives a run until it pauses or ends. It gets no `drain`, since it is short and its duties should follow at once. */
  async #drive(
    { id, thread }: Pick<RunSummary, "id" | "thread">,
    work: (options: DriveOptions) => Promise<Result>,
  ): Promise<void> {
    const { runner, slots } = this.#shared;
    // A run would fail on a held thread too, but observers would then hear of a failed run.
    await ensureUnheld(runner.store, thread);
    const result = await slots.drive(id, async (slot) => {
      const controller = new AbortController();
      const links = [
        onAbort(slot.signal, () => controller.abort()),
        onAbort(this.#stop.signal, () => id === this.#run && this.#mayInterrupt() && controller.abort()),
      ];
      if (id === this.#run) this.#progress.stop();
      try {
        return await work({ signal: controller.signal, listener: slot.listener });
      } finally {
        for (const unlink of links) unlink();
      }
    });
    // With no model, only the store or the run's owner can make it fail.
    if (result.status === "failed") throw new BylawError(result.error.code, result.error.message);
  }

  /** An effect that is cut off has an unknown outcome, so only a client's own word stops one. Nothing stops a duty. */
  #mayInterrupt(): boolean {
    const { policy } = this.#shared.runner.agent;
    const { signal } = this.#incoming.context.mcpReq;
    const isCancelled = signal.aborted && !(signal.reason instanceof SdkError);
    const isRead = policy.tools.get(this.#call.tool)?.definition.readOnly === true;
    return this.#stop.signal.reason === GONE && (isRead || isCancelled) && !triggersDuty(policy, this.#call.tool);
  }

  /** The run may be driven for another request, such as an approver's. */
  #follow(run: string | undefined): void {
    const { events } = this.#shared.slots;
    if (this.#run) events.off(this.#run, this.#hear);
    this.#run = run;
    if (run) events.on(run, this.#hear);
  }

  readonly #hear = (event: RunEvent): void => {
    if (event.type !== "call.progress" || event.tool !== this.#call.tool) return;
    this.#progress.stop();
    this.#progress.forward(event.progress);
  };
}

/** Whether the run needs nobody: it was cut off, is running elsewhere, or has nothing left to wait for. */
function canGoOn({ pending = [] }: RunSummary): boolean {
  return pending.length === 0 || pending.some(hasLapsed);
}

function reply(given: Reply): Step {
  return { next: "reply", reply: given };
}
