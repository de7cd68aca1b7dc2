// Makes a test of a call that has been checked before, in a stored run or in an audit.
import { canonical, equal, isObject, type Json } from "../../base/json.ts";
import { inputOf } from "../../check/arguments.ts";
import type { CallState } from "../../log/call-state.ts";
import type { Reservation } from "../../log/events.ts";
import { type CallRecord, failedAfterActing } from "../../log/history.ts";
import { textOf } from "../../log/messages.ts";
import type { Thread } from "../../log/thread.ts";
import type { CallStep, RuleTest, Step, TestedCall } from "./format.ts";
import { historyOf, outcomeOfResult, type TestOptions } from "./history.ts";
import { familyTools } from "./other-tools.ts";
import { TestPorts } from "./ports.ts";

/**
 * One check of a call: the thread as it was at the time `at`, what the check learnt from outside, and its verdict.
 * Of repeated reads and counts, the last is used.
 */
export type PastCheck = Pick<RuleTest, "fresh" | "judge" | "expect"> & {
  thread: Thread;
  call: CallState;
  at: number;
  counts: (Reservation & { used: number })[];
};

export async function testOf(name: string, past: PastCheck, options: TestOptions): Promise<RuleTest> {
  const { thread, call, at, counts, judge, expect } = past;
  const writer = new StepWriter(past, options);
  const firstOfReply = call.reply?.firstCall ?? call.position;
  const text = textOf(call.reply?.parts ?? []);
  const before = await writer.calls(thread.calls.slice(firstOfReply, call.position));
  const after = call.reply?.tools.slice(call.position - firstOfReply + 1) ?? [];
  const now = thread.fixedNow ?? at;
  const test: RuleTest = {
    name,
    now: new Date(now).toISOString(),
    context: thread.run.context,
    given: unlessEmpty([...(await writer.history(firstOfReply)), ...(text ? [{ assistant: text }] : [])]),
    reply: before.length + after.length > 0 ? { before: unlessEmpty(before), after: unlessEmpty(after) } : undefined,
    fresh: unlessEmpty(await writer.reads()),
    // Set below. The keys are printed in this order.
    used: undefined,
    judge: unlessEmpty(judge),
    call: writer.tested(),
    expect,
  };
  // A count is given only where it rests on more than this conversation, so that the test stays easy to change.
  const ports = new TestPorts(options.policy, test, (await historyOf(test, options)).events, now);
  const used: [string, number][] = [];
  for (const count of latestBy(counts, ({ rule }) => rule)) {
    if ((await ports.used(count)) !== count.used || ports.problems.size > 0) used.push([count.rule, count.used]);
  }
  return { ...test, used: unlessEmpty(Object.fromEntries(used)) };
}

function latestBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}

function argsOf(args: Json): CallStep["args"] {
  return isObject(args) ? unlessEmpty(args) : undefined;
}

/** Arguments are written as they went into the tool's schema, since the test puts them through it again. */
class StepWriter {
  readonly #past: PastCheck;
  readonly #options: TestOptions;
  readonly #declared: readonly string[];

  constructor(past: PastCheck, options: TestOptions) {
    this.#past = past;
    this.#options = options;
    this.#declared = familyTools(options.policy);
  }

  /** What rules can read of the thread before the position `end`. */
  async history(end: number): Promise<Step[]> {
    const { runs, said, calls } = this.#past.thread;
    // A sub-agent's run begins with what the user said to the agent above it.
    const steps: Step[] = said.slice(0, runs[0]?.firstSaid).map((user) => ({ user }));
    for (const [i, { input, firstSaid, firstCall, lastAnswer }] of runs.entries()) {
      const next = runs[i + 1];
      const [first = "", ...replies] = said.slice(firstSaid, next?.firstSaid);
      if (lastAnswer && lastAnswer !== runs[i - 1]?.lastAnswer) steps.push({ assistant: lastAnswer });
      steps.push({ user: input, ownWords: first === input ? undefined : first });
      // No rule can tell that a call was ever proposed, if it did not start and showed the model nothing.
      const own = calls.slice(firstCall, Math.min(next?.firstCall ?? end, end));
      const written = await this.calls(own);
      steps.push(...written.filter(({ outcome, exposed }) => outcome !== "denied" || exposed));
      steps.push(...replies.map((user) => ({ user, sameRun: true })));
    }
    return steps;
  }

  /** The calls that a sub-agent made under inherited guards come before its own, as those guards read them. */
  calls(calls: readonly CallState[]): Promise<CallStep[]> {
    const all = calls.flatMap((call): CallRecord[] => [
      ...(call.inner ?? []).map((inner) => ({ ...inner, started: true, position: call.position })),
      { ...call, args: inputOf(call) },
    ]);
    return Promise.all(
      all.map(async (call) => ({
        tool: call.tool,
        args: argsOf(call.args),
        ...(await this.#endingOf(call)),
        exposed: call.exposed && [...call.exposed],
        undeclared: this.#declared.includes(call.tool) ? undefined : true,
        at: this.#timeOf(call.endedAt),
      })),
    );
  }

  tested(): TestedCall {
    const { call, expect } = this.#past;
    const isUnknown = !this.#declared.includes(call.tool);
    const part = call.reply?.parts?.filter((each) => each.type === "call").find(({ id }) => id === call.id);
    return {
      tool: call.tool,
      args: part?.unreadable ?? argsOf(inputOf(call)),
      by: call.by === "runtime" ? "runtime" : undefined,
      ...(isUnknown && (expect === "invalid" ? { undeclared: true } : { fromClient: true })),
    };
  }

  reads(): Promise<NonNullable<RuleTest["fresh"]>> {
    const reads = latestBy(this.#past.fresh ?? [], ({ tool, args }) => canonical([tool, args]));
    return Promise.all(
      reads.map(async ({ tool, args, result = null, error }) => {
        return { tool, args, ...(error === undefined ? { result: await this.#written(tool, result) } : { error }) };
      }),
    );
  }

  async #endingOf(call: CallRecord): Promise<Pick<CallStep, "result" | "error" | "outcome">> {
    const { tool, outcome, started, result = null, error = "" } = call;
    if (outcome === "pending" || outcome === "unknown") return { outcome };
    if (!started) return { outcome: "denied" };
    if (failedAfterActing(call)) return { outcome: "unusable" };
    return outcome === "ok" ? { result: await this.#written(tool, result) } : { error };
  }

  /** Text that would be read as something else, such as a number or a failure, is quoted as JSON. */
  async #written(tool: string, result: Json): Promise<Json> {
    if (typeof result !== "string") return result;
    const read = await outcomeOfResult(this.#options, tool, result);
    return equal(read.result, result) ? result : JSON.stringify(result);
  }

  /** As an age, which stays right if someone changes the test's `now`. */
  #timeOf(time: number | undefined): string | undefined {
    const { at, thread } = this.#past;
    const age = Math.round(at - (time ?? at));
    if (age === 0) return undefined;
    if (age < 0 || age >= MAX_AGE_MS) return new Date((thread.fixedNow ?? at) - age).toISOString();
    const [unit, ms] = UNITS.find(([, size]) => age % size === 0) ?? ["s", 1000];
    return `${age / ms}${unit} ago`;
  }
}

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
] as const;
const MAX_AGE_MS = 365 * 86_400_000;
