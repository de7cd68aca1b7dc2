// Turns a test into the thread that a run would have had at that point.
import { formatPath } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { parseArguments } from "../../check/arguments.ts";
import { HistoryImport } from "../../check/import.ts";
import { aliasOf, type Policy } from "../../check/policy.ts";
import type { CallOutcome, LogEvent } from "../../log/events.ts";
import { type CallPart, type Part, resultText } from "../../log/messages.ts";
import { readClientResult } from "../../tools/client-result.ts";
import { readResult } from "../../tools/result.ts";
import { type CallStep, type RuleTest, type TestedCall, timeOf, type UserStep } from "./format.ts";

/** `now` is the time of a test that gives none. */
export type TestOptions = { policy: Policy; now: number; toolErrors?: RegExp };

export type TestHistory = {
  /** A given call's id is its place in the test, such as `given[2]`. The tested one's is `TESTED`. */
  events: LogEvent[];
  /** Given results that a run would not have used. */
  problems: string[];
  /** Given arguments that a run would have refused, as for a misspelt name. A log may have such calls. */
  hints: string[];
};

export const TESTED = "call";

export async function historyOf(test: RuleTest, options: TestOptions): Promise<TestHistory> {
  const builder = new Builder(test, options);
  for (const [i, step] of (test.given ?? []).entries()) {
    if ("user" in step) await builder.addUser(step);
    else if ("assistant" in step) await builder.addText(step.assistant);
    else await builder.addCalls([[formatPath(["given", i]), step]]);
  }
  const { call, reply: { before = [], after = [] } = {}, answer = null } = test;
  if (call) {
    await builder.addCalls([
      ...before.map((step, i): Placed => [formatPath(["reply", "before", i]), step]),
      [TESTED, { ...call, outcome: "pending" }],
      ...after.map((tool, i): Placed => [formatPath(["reply", "after", i]), { tool, outcome: "pending" }]),
    ]);
  } else {
    await builder.addText(resultText(answer));
    await builder.endText();
  }
  return builder.finish();
}

/** Reads a result as a run does: from the tool's code or, if it has none, from the client that made the call. */
export function outcomeOfResult({ policy, toolErrors }: TestOptions, name: string, result: Json): Promise<CallOutcome> {
  const tool = policy.tools.get(name);
  if (tool && tool.kind !== "external") return readResult(tool, result);
  const text = resultText(result);
  return readClientResult(tool, text, toolErrors !== undefined && text.search(toolErrors) >= 0);
}

type AnyCall = Omit<CallStep, "args"> & Pick<TestedCall, "args" | "by">;
type Placed = [id: string, call: AnyCall];

const ENDINGS: Record<NonNullable<CallStep["outcome"]>, CallOutcome | undefined> = {
  denied: { outcome: "denied", error: "It was denied." },
  pending: undefined,
  unknown: { outcome: "unknown", error: "Its outcome is not known." },
  unusable: { outcome: "error", errorKind: "unusable_result", error: "Its result cannot be used." },
};

class Builder {
  readonly #options: TestOptions;
  readonly #now: number;
  readonly #history: HistoryImport;
  readonly #problems: string[] = [];
  readonly #hints: string[] = [];
  readonly #denied = new Set<string>();
  /** What the assistant has just said. If a call comes next, they are one reply. */
  #text: Part[] = [];

  constructor({ now, context }: RuleTest, options: TestOptions) {
    this.#options = options;
    this.#now = timeOf(now, options.now);
    this.#history = new HistoryImport(options.policy, { at: this.#now, context });
  }

  async addUser({ user: text, ownWords, sameRun, at }: UserStep): Promise<void> {
    await this.endText();
    const history = this.#history;
    if (sameRun && history.events.length > 0) history.addEvents([{ type: "user.replied", text, ownWords }]);
    // Even a blank message starts a run here.
    else await history.add({ role: "user", text, ownWords, hasUnreadPart: true, at: timeOf(at, this.#now) });
  }

  async addText(text: string): Promise<void> {
    await this.endText();
    this.#text = [{ type: "text", text }];
  }

  async endText(): Promise<void> {
    if (this.#text.length > 0) await this.#history.addReply(this.#text.splice(0));
  }

  /** The calls are those of one reply. Only a duty calls a hidden tool, and the runtime's calls are in no reply. */
  async addCalls(calls: readonly Placed[]): Promise<void> {
    const { policy } = this.#options;
    const isRuntimes = ([id, { tool, by }]: Placed): boolean =>
      id === TESTED ? by === "runtime" : policy.tools.get(tool)?.definition.hidden === true;
    const parts = calls.filter((call) => !isRuntimes(call)).map((call) => partOf(policy, call));
    await this.#history.addReply([...this.#text.splice(0), ...parts]);
    for (const call of calls.filter(isRuntimes)) await this.#addRuntimeCall(call);
    for (const call of calls) await this.#end(call);
  }

  finish(): TestHistory {
    const events = this.#history.events.filter((each) => each.type !== "call.started" || !this.#denied.has(each.call));
    return { events, problems: this.#problems, hints: this.#hints };
  }

  async #addRuntimeCall([call, { tool, args = {} }]: Placed): Promise<void> {
    const known = this.#options.policy.tools.get(tool);
    const parsed = known && (await parseArguments(known, args));
    this.#history.addEvents([
      {
        type: "call.proposed",
        call,
        tool,
        args,
        by: "runtime",
        withheld: known?.definition.hidden ? "call" : undefined,
      },
      { type: "call.started", call, tool, args: parsed && "args" in parsed ? parsed.args : args },
    ]);
  }

  async #end([call, step]: Placed): Promise<void> {
    const { tool, args, exposed, at } = step;
    if (step.outcome === "denied") this.#denied.add(call);
    const known = this.#options.policy.tools.get(tool);
    const parsed = known && args && !step.outcome ? await parseArguments(known, args) : {};
    if ("problem" in parsed) this.#hints.push(`${call} does not fit the schema of ${tool}. ${parsed.problem}`);
    const ending = await this.#endingOf(call, step);
    if (ending)
      this.#history.addEvents([{ type: "call.ended", call, tool, ...ending, exposed, at: timeOf(at, this.#now) }]);
  }

  async #endingOf(id: string, { tool, result, error, outcome }: AnyCall): Promise<CallOutcome | undefined> {
    if (outcome) return ENDINGS[outcome];
    if (error !== undefined) return { outcome: "error", errorKind: "failed", error };
    if (result === undefined) return { outcome: "ok", result: null };
    const ending = await outcomeOfResult(this.#options, tool, result);
    // A result that reports a failure is meant as one, but one that does not fit the tool's schema is a slip.
    const { error: unfit } = await readResult(this.#options.policy.tools.get(tool), result);
    if (unfit !== undefined && unfit === ending.error) this.#problems.push(`${id}: ${unfit}`);
    return ending;
  }
}

function partOf(policy: Policy, [id, { tool, args = {} }]: Placed): CallPart {
  const name = policy.tools.get(tool)?.definition.hidden ? tool : aliasOf(policy, tool);
  return { type: "call", id, name, ...(typeof args === "string" ? { args: {}, unreadable: args } : { args }) };
}
