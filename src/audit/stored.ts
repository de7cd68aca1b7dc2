// Puts a policy to the calls and answers of a stored thread. As in an audit, the history stays as it was stored. Unlike a
// replay, it therefore goes on past a verdict that has changed.

import { inheritanceFor, withInherited } from "../check/inherit.ts";
import { type Policy, toolOf, withClientTool } from "../check/policy.ts";
import type { Ports } from "../check/ports.ts";
import { storedDutyReader, storedReader } from "../check/stored-reads.ts";
import { verdictEventIn } from "../check/stored-verdict.ts";
import type { CallState } from "../log/call-state.ts";
import type { LogEvent, RunStarted } from "../log/events.ts";
import { answeringReply } from "../log/run-state.ts";
import { isDirect } from "../log/summary.ts";
import { Thread } from "../log/thread.ts";
import { redactLog } from "../redact/events.ts";
import { readThread } from "../run/imported.ts";
import { subAgentOf, subRunId } from "../run/sub-agent.ts";
import type { Store } from "../stores/store.ts";
import { checkPastAnswer, checkPastCall } from "./checks.ts";
import type { Counts } from "./counts.ts";
import type { Check, Status } from "./outcomes.ts";

export type StoredOptions = {
  policy: Policy;
  store: Pick<Store, "read">;
  counts?: Counts;
  /** The keys of the calls that a policy's `check` has counted, since it may be asked about one call many times. */
  countedKeys: Set<string>;
  /** Whether the run is this agent's. The others in its thread are only history. */
  isOwn(run: Pick<RunStarted, "agent">): boolean;
};

/** `id` is the call's, and `seq` the place in the thread of the event that had the verdict. */
export type StoredCheck = Check & { run: string; id: string | null; seq: number };

/** Includes the runs of sub-agents, each under its own policy and what that inherits. */
export async function auditThread(name: string, options: StoredOptions): Promise<StoredCheck[]> {
  return auditLog(await readThread(options.store, name), options);
}

async function auditLog(stored: readonly LogEvent[], options: StoredOptions): Promise<StoredCheck[]> {
  const log = redactLog(options.policy.redactor, stored);
  const auditor = new ThreadAuditor(log, options);
  for (const event of log) await auditor.apply(event);
  await auditor.checkCalls();
  return auditor.checks;
}

class ThreadAuditor {
  readonly checks: StoredCheck[] = [];
  readonly #thread = new Thread();
  readonly #log: readonly LogEvent[];
  readonly #options: StoredOptions;
  /** The events of each call that has yet to be checked. */
  readonly #waiting = new Map<string, LogEvent[]>();
  #hasDraft = false;

  constructor(log: readonly LogEvent[], options: StoredOptions) {
    this.#log = log;
    this.#options = options;
  }

  /** Calls are checked as late as can be, so that those before them have ended, but before the user says more. */
  async apply(event: LogEvent): Promise<void> {
    const thread = this.#thread;
    if (event.type === "run.started") await this.checkCalls();
    if (event.type === "user.replied") await this.checkCalls((call) => call.outcome !== "pending");
    if (event.type === "draft") await this.#checkAnswer(event.text, event);
    // An answer that nothing could turn down has no draft.
    if (event.type === "run.ended" && event.ending.status === "done" && !this.#hasDraft && answeringReply(thread.run))
      await this.#checkAnswer(event.ending.text, event);
    if (event.type === "draft" || event.type === "model.replied") this.#hasDraft = event.type === "draft";

    thread.apply(event);
    if (event.type === "call.proposed") this.#waiting.set(event.call, []);
    else if ("call" in event && event.call !== undefined) this.#waiting.get(event.call)?.push(event);
  }

  async checkCalls(isReady: (call: CallState) => boolean = () => true): Promise<void> {
    if (this.#waiting.size === 0) return;
    const { calls, run } = this.#thread;
    for (const call of this.#options.isOwn(run) ? calls.slice(run.firstOwnCall) : []) {
      const events = this.#waiting.get(call.id);
      if (events && !isReady(call)) return;
      this.#waiting.delete(call.id);
      if (events) await this.#checkCall(call, events);
    }
    this.#waiting.clear();
  }

  async #checkCall(call: CallState, events: readonly LogEvent[]): Promise<void> {
    const { counts, countedKeys } = this.#options;
    const { run } = this.#thread;
    const { key } = call.proposal;
    const verdict = verdictEventIn(events, run);
    if (!verdict || (key !== undefined && countedKeys.has(key))) return;
    const mayBeClients = run.kind === "gateway" && call.outcome !== "invalid";
    const policy = mayBeClients ? withClientTool(this.#options.policy, call.tool) : this.#options.policy;
    const ports = this.#ports(
      verdict.at,
      events.filter(({ seq }) => seq < verdict.seq),
    );
    const { check, reservations } = await checkPastCall(policy, this.#thread, call, ports);
    this.checks.push({ ...check, run: run.id, id: call.id, seq: verdict.seq });
    if (isCounted(call, check) && reservations.length > 0) {
      counts?.add(reservations, verdict.at);
      if (key !== undefined) countedKeys.add(key);
    }
    if (call.started) await this.#checkSubAgent(policy, call);
  }

  async #checkSubAgent(parent: Policy, call: CallState): Promise<void> {
    const tool = toolOf(parent, call);
    const own = tool && subAgentOf(tool)?.policy;
    if (!own) return;
    const policy = withInherited(own, inheritanceFor(parent, this.#thread, call.position));
    const { run, said } = this.#thread;
    const stored = await this.#options.store.read(subRunId(run.id, call.id));
    // In format 1, a sub-agent's run does not log what the user said.
    const log = stored.map((event) => (event.type === "run.started" ? { said, ...event } : event));
    this.checks.push(...(await auditLog(log, { ...this.#options, policy, isOwn: () => true })));
  }

  async #checkAnswer(text: string, { at, seq }: LogEvent): Promise<void> {
    const { policy, isOwn } = this.#options;
    const { run } = this.#thread;
    if (!isOwn(run) || isDirect(run)) return;
    await this.checkCalls();
    // What the duties owed then must not stand in for what this policy's owe.
    run.duties.clear();
    const own = this.#log.filter((event) => event.run === run.id);
    const next = own.find((event) => event.type === "draft" && event.seq > seq)?.seq ?? Infinity;
    const ports = this.#ports(
      at,
      own.filter((event) => event.seq > seq && event.seq < next && !("call" in event)),
    );
    const dutyPorts = { ...ports, read: storedDutyReader(own, run.id) };
    const check = await checkPastAnswer(policy, this.#thread, text, ports, dutyPorts);
    this.checks.push({ ...check, run: run.id, id: null, seq });
  }

  #ports(at: number, events: readonly LogEvent[]): Ports {
    return { now: () => at, read: storedReader(events), used: async (limit) => this.#options.counts?.used(limit, at) };
  }
}

/** A call that never ran counts towards limits only if this policy would have let it run with nobody asked. */
function isCounted({ started, outcome, ended }: CallState, { outcomes }: Check): boolean {
  if (started) return ended?.releases === undefined;
  return outcome !== "cancelled" && !outcomes.some(({ status, warnOnly }) => UNSETTLED.includes(status) && !warnOnly);
}

const UNSETTLED: readonly Status[] = ["held", "undecided", "unjudged"];
