// One `tools/call` request, which is one run of the loop. Other processes may decide and drive that run too, so each
// step reads from the store what to do next.
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  type ClientCapabilities,
  type InputRequiredResult,
  SdkError,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { onAbort } from "../../base/abort.ts";
import { hasCode } from "../../base/errors.ts";
import { newRunId } from "../../base/hash.ts";
import { toolOf } from "../../check/policy.ts";
import type { RunEvent } from "../../log/events.ts";
import type { Pending } from "../../log/result.ts";
import { isUnfinished, type RunSummary } from "../../log/summary.ts";
import type { Decisions } from "../../run/decisions.ts";
import type { DirectCall } from "../../run/direct.ts";
import { findRun, runIn } from "../../run/ending.ts";
import { Journal } from "../../run/journal.ts";
import { hasLapsed, untilDecided } from "../../run/waiting.ts";
import type { Service } from "../service.ts";
import { answerTo, ask, CANNOT_ASK, canAsk, withdraw } from "./confirmation.ts";
import type { Connection } from "./connection.ts";
import { findUnanswered } from "./earlier.ts";
import { ProgressReporter } from "./progress.ts";
import type { Queues } from "./queues.ts";
import { type CommandLine, callsIn, errorResult, heldUp, resultOf, unknownOutcome } from "./results.ts";
import { isIndependentRead, needsThread, triggersDuty } from "./rules.ts";

/** What the requests of one proxy share. `queues` are by thread, and `exchanges` are the requests that are open. */
export type Shared = Service & { command: CommandLine; queues: Queues; exchanges: Map<Exchange, Promise<unknown>> };

type Incoming = { call: DirectCall; context: ServerContext; capabilities: ClientCapabilities | undefined };

export type Reply = CallToolResult | InputRequiredResult;

type Step =
  | { next: "again" }
  | { next: "reply"; reply: Reply }
  /** For people to decide `run` or, with none, for another writer to free a thread. */
  | { next: "wait"; run?: RunSummary };

const AGAIN: Step = { next: "again" };
const BUSY_MS = 100;

const GONE = "The request was cancelled.";
const STOPPING = "The server is shutting down. Send the same call again to the next one, which will not repeat it.";
const REPLACED = "The same call was sent again while this one waited for approval. That request gets the result.";

export class Exchange {
  readonly #shared: Shared;
  readonly #connection: Connection;
  readonly #incoming: Incoming;
  readonly #progress: ProgressReporter;
  /** Fires when the request is not to wait any longer. Its reason is the text of the reply. */
  readonly #stop = new AbortController();
  /** Fires when the tool is to stop too. */
  readonly #interrupt = new AbortController();
  /** The run that is to answer the request. */
  #run: string | undefined;
  /** That run had ended before this request was made. */
  #isCollected = false;
  /** A request brings one answer at most, which confirms one call. */
  #hasUsedAnswer = false;

  constructor(shared: Shared, connection: Connection, incoming: Incoming) {
    this.#shared = shared;
    this.#connection = connection;
    this.#incoming = incoming;
    this.#progress = new ProgressReporter(incoming.context.mcpReq);
  }

  async answer(): Promise<Reply> {
    const { runner, queues, stopped } = this.#shared;
    const { mcpReq, http } = this.#incoming.context;
    const links = [
      // The SDK gives an error of its own as the reason when a connection closes.
      onAbort(mcpReq.signal, () => this.#leave({ isCancelled: !(mcpReq.signal.reason instanceof SdkError) })),
      onAbort(http?.req?.signal, () => this.#leave({ isCancelled: false })),
      onAbort(stopped, () => this.#stop.abort(STOPPING)),
    ];
    try {
      this.#progress.waitingInLine();
      while (true) {
        const step = await queues.run(this.#connection.caller.thread, () => this.#advance());
        if (step.next === "reply") return step.reply;
        const { run } = step;
        if (run && run.id === this.#run) this.#progress.waitingForApproval(run.id);
        await (run ? untilDecided(runner.store, run.id, this.#stop.signal) : sleep(BUSY_MS));
      }
    } finally {
      for (const unlink of links) unlink();
      this.#progress.stop();
      this.#follow(undefined);
    }
  }

  /** An effect that is cut off has an unknown outcome, so a lost connection stops only a read. Nothing stops a duty. */
  #leave({ isCancelled }: { isCancelled: boolean }): void {
    const { policy } = this.#shared.runner.agent;
    const { tool } = this.#incoming.call;
    const isRead = policy.tools.get(tool)?.definition.readOnly;
    this.#stop.abort(GONE);
    if ((isRead || isCancelled) && !triggersDuty(policy, tool)) this.#interrupt.abort();
  }

  /** Whether a result would still reach the client. A run that ends while the server drains is answered. */
  get #isAwaited(): boolean {
    return !this.#stop.signal.aborted || this.#stop.signal.reason === STOPPING;
  }

  /** Goes as far as it can without waiting. No other request of this process works on the thread meanwhile. */
  async #advance(): Promise<Exclude<Step, { next: "again" }>> {
    const { signal } = this.#stop;
    let step = AGAIN;
    try {
      if (signal.aborted) return reply(errorResult(signal.reason));
      while (step.next === "again" && this.#isAwaited) {
        if (this.#run === undefined) await this.#adopt();
        step = this.#run ? await this.#goOn(await findRun(this.#shared.runner.store, this.#run)) : await this.#start();
      }
      return step.next === "again" ? reply(errorResult(signal.reason)) : step;
    } catch (error) {
      if (hasCode(error, "thread_busy", "already_decided")) return { next: "wait" };
      throw error;
    }
  }

  /** Takes over an earlier request's run of the same call, if there is one, so that the call is not made twice. */
  async #adopt(): Promise<void> {
    const key = this.#connection.keyOf(this.#incoming.call);
    const run = await findUnanswered(this.#shared.runner.store, key, (each) => this.#mayAdopt(each));
    const waiter = run && this.#waiterOf(run.id);
    if (waiter) waiter.#stop.abort(REPLACED);
    this.#follow(run?.id);
    this.#isCollected = run !== undefined && !isUnfinished(run.status);
  }

  #mayAdopt(run: RunSummary): boolean {
    const { pending = [] } = run;
    const isOwn = this.#connection.has(run);
    // Not every client says that it has stopped waiting before it asks again.
    if (this.#waiterOf(run.id)) return isOwn && pending.some(({ kind }) => kind === "approval");
    // A question that another connection was asked rests on that one's calls.
    const isQuestion = pending.some(({ kind, tool }) => kind === "confirmation" && tool === this.#incoming.call.tool);
    return isOwn || !isQuestion || !needsThread(this.#shared.runner.agent.policy);
  }

  #waiterOf(run: string): Exchange | undefined {
    return [...this.#shared.exchanges.keys()].find((other) => other.#run === run && !other.#stop.signal.aborted);
  }

  async #start(): Promise<Step> {
    const { policy } = this.#shared.runner.agent;
    const { call } = this.#incoming;
    const latest = await this.#connection.latestRun();
    const tool = toolOf(policy, { ...call, by: "model" });
    const mayPass = latest?.kind === "mcp" && latest.status === "paused" && (!tool || isIndependentRead(policy, tool));
    if (latest && isUnfinished(latest.status) && !mayPass) return this.#getPast(latest);

    const id = newRunId("mcp");
    this.#follow(id);
    await this.#connection.start({ id, call, latest, signal: this.#interrupt.signal }).catch((error) => {
      this.#follow(undefined);
      throw error;
    });
    return AGAIN;
  }

  /** Deals with the unfinished run that holds the connection's thread. */
  async #getPast(earlier: RunSummary): Promise<Step> {
    const { runner, command } = this.#shared;
    if (earlier.kind !== "mcp") return reply(heldUp(earlier, command));
    if (canGoOn(earlier)) return this.#connection.resume(earlier).then(() => AGAIN);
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

  async #resume(run: RunSummary, decisions?: Decisions): Promise<Step> {
    await this.#connection.resume(run, { decisions, signal: this.#interrupt.signal });
    return AGAIN;
  }

  async #confirm(run: RunSummary, pending: Pending): Promise<Step> {
    const { context, capabilities } = this.#incoming;
    if (!canAsk(context.mcpReq, capabilities)) return this.#resume(run, { [pending.call]: { deny: CANNOT_ASK } });
    const decision = this.#hasUsedAnswer ? undefined : answerTo(pending, context.mcpReq);
    if (!decision) return reply(ask(pending));
    await this.#resume(run, { [pending.call]: { ...decision, by: this.#connection.caller.owner } });
    this.#hasUsedAnswer = true;
    return AGAIN;
  }

  /** Gives the result of a finished run, and logs that it was given, so that the same call again is a new one. */
  async #collect(run: RunSummary): Promise<Step> {
    const { runner, command } = this.#shared;
    const { policy } = runner.agent;
    const journal = await Journal.open(runner.store, { thread: run.thread, run: run.id });
    try {
      const { thread } = journal;
      const state = runIn(thread, run.id);
      const [unknown] = callsIn(thread, state)[0].pending;
      if (unknown) return reply(unknownOutcome(run.id, unknown, command));
      if ((await findRun(runner.store, run.id)).reply !== undefined) {
        // The request that started the run was still open, in another process. So this one is a call of its own.
        this.#follow(undefined);
        return AGAIN;
      }
      const result = await resultOf(policy, thread, state, { isCollected: this.#isCollected });
      if (!this.#isAwaited) return AGAIN;
      if (!this.#connection.has(run) && needsThread(policy)) {
        const latest = await this.#connection.latestRun();
        if (latest && isUnfinished(latest.status)) return await this.#getPast(latest);
        await this.#connection.import(run, latest);
      }
      journal.record({ type: "reply.sent", key: this.#connection.keyOf(this.#incoming.call) });
      return reply(result);
    } finally {
      await journal.close();
    }
  }

  /** Hears the run's events also when it is driven for another request, such as an approver's. */
  #follow(run: string | undefined): void {
    const { events } = this.#shared.slots;
    if (this.#run) events.off(this.#run, this.#hear);
    this.#run = run;
    if (run) events.on(run, this.#hear);
  }

  readonly #hear = (event: RunEvent): void => {
    if (event.type === "call.started") this.#progress.stop();
    if (event.type === "call.progress" && event.tool === this.#incoming.call.tool)
      this.#progress.forward(event.progress);
  };
}

/** Whether the run needs nobody: it was cut off, is running elsewhere, or has nothing left to wait for. */
function canGoOn({ pending = [] }: RunSummary): boolean {
  return pending.length === 0 || pending.some(hasLapsed);
}

function reply(given: Reply): Step & { next: "reply" } {
  return { next: "reply", reply: given };
}
