// The checker's ports in a test. What the test says stands in for the tools, the reviewer and the store.
import { equal } from "../../base/json.ts";
import { checkGuards } from "../../check/facts.ts";
import { momentIn } from "../../check/inherit.ts";
import type { Policy } from "../../check/policy.ts";
import type { Judge, Ports, Reader } from "../../check/ports.ts";
import type { CallState } from "../../log/call-state.ts";
import type { LogEvent, Reservation } from "../../log/events.ts";
import { Thread } from "../../log/thread.ts";
import { redactRecord } from "../../redact/events.ts";
import { MemoryLimits } from "../../stores/memory-limits.ts";
import { readResult } from "../../tools/result.ts";
import type { RuleTest } from "./format.ts";
import { TESTED } from "./history.ts";
import { policyFor } from "./other-tools.ts";

export class TestPorts implements Ports {
  /** What the test would have to say for its verdict to be a run's. */
  readonly problems = new Set<string>();
  /** The reads that the test does not answer, of tools that have no code. A run could not make those either. */
  readonly hints = new Set<string>();
  readonly now: () => number;
  readonly #policy: Policy;
  readonly #test: RuleTest;
  readonly #events: readonly LogEvent[];

  constructor(policy: Policy, test: RuleTest, events: readonly LogEvent[], now: number) {
    this.#policy = policy;
    this.#test = test;
    this.#events = events;
    this.now = () => now;
  }

  /** For a tool with no code, the checker falls back on the history, as it does at the gateway. */
  readonly read: Reader = async ({ rule, tool, args }) => {
    const reads = (this.#test.fresh ?? []).filter((each) => each.tool === tool.name);
    const given = reads.findLast((each) => equal(each.args, args)) ?? reads.findLast((each) => !each.args);
    if (!given) {
      const entry = `{ tool: ${tool.name}, args: ${JSON.stringify(args)}, result: ... }`;
      const advice = `${rule} reads ${tool.name} with fresh(). Add under "fresh": ${entry}`;
      (tool.kind === "local" ? this.problems : this.hints).add(advice);
      return undefined;
    }
    const { result, error } = given.error === undefined ? await readResult(tool, given.result) : given;
    if (error !== given.error) this.problems.add(`fresh, ${tool.name}: ${error}`);
    const { redactor } = this.#policy;
    return redactor ? redactRecord(redactor, { result, error }) : { result, error };
  };

  readonly judge: Judge = async ({ rule }) => {
    const verdict = entryOf(this.#test.judge, rule);
    return verdict && { acceptable: verdict === "accept", principle: null, critique: null };
  };

  readonly used = async (limit: Reservation): Promise<number> =>
    entryOf(this.#test.used, limit.rule) ?? this.#usedByGiven(limit);

  /** A given call has started, so it counts whatever came of it, and whatever other rules say of it. */
  async #usedByGiven(limit: Reservation): Promise<number> {
    const entries: { key: string; at: number; limits: Reservation[] }[] = [];
    for (const [thread, call] of givenCalls(this.#events)) {
      const { id: key, endedAt: at = this.now() } = call;
      if (call.started) entries.push({ key, at, limits: await this.#reservationsOf(thread, call, limit.rule, at) });
    }
    let clock = 0;
    const counts = new MemoryLimits(() => clock);
    for (const { key, at, limits } of entries.sort((a, b) => a.at - b.at)) {
      clock = at;
      counts.add(key, limits);
    }
    clock = this.now();
    return counts.used(limit);
  }

  async #reservationsOf(thread: Thread, call: CallState, rule: string, at: number): Promise<Reservation[]> {
    const { id, tool: name, args, reply, position } = call;
    // It has run, so if the agent does not have its tool, a client did.
    const policy = policyFor(this.#policy, { tool: name, fromClient: true });
    const tool = policy.tools.get(name);
    const guard = tool && policy.rules.on(tool).guards.find((each) => each.id === rule);
    if (!guard) return [];
    const moment = { tool: name, args, value: args, reply, ...momentIn(policy, thread, position) };
    const { report } = await checkGuards([guard], moment, {
      ports: { now: () => at, read: this.read, used: async () => 0 },
    });
    const error = (report.denial ?? report.warnings[0])?.error;
    if (error)
      this.problems.add(
        `${id} cannot be counted towards ${rule}. ${error} Correct it, or give the count under "used".`,
      );
    return report.reservations;
  }
}

/** Each call before the tested one, with the thread as it was at the end of that call's run. */
function* givenCalls(events: readonly LogEvent[]): Generator<[Thread, CallState]> {
  const thread = new Thread();
  for (const event of events) {
    if (event.type === "run.ended") for (const call of thread.callsOf(thread.run)) yield [thread, call];
    thread.apply(event);
  }
  for (const call of thread.calls.slice(thread.run.firstCall, thread.call(TESTED).position)) yield [thread, call];
}

function entryOf<T>(record: Record<string, T> | undefined, key: string | undefined): T | undefined {
  return record && key !== undefined && Object.hasOwn(record, key) ? record[key] : undefined;
}
