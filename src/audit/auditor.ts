// Puts an agent's policy to a conversation that has already happened. No tool runs, and the history stays as it
// was logged: a call that would have been stopped still has its result.
import { randomUUID } from "node:crypto";
import { parseExact } from "../base/json.ts";
import { unfence } from "../base/text.ts";
import { checkAnswer } from "../check/answer.ts";
import { type CallVerdict, checkCall, checkValidCall } from "../check/call.ts";
import { findOwed, type Owed, withArguments } from "../check/duties.ts";
import type { Hold } from "../check/hold.ts";
import { HistoryImport } from "../check/import.ts";
import { type Policy, toolOf } from "../check/policy.ts";
import type { Ports, Remarks } from "../check/ports.ts";
import { placeholderProblem } from "../check/redacted.ts";
import type { CallState } from "../log/call-state.ts";
import type { Breach } from "../log/events.ts";
import { textOf } from "../log/messages.ts";
import { answeringReply } from "../log/run-state.ts";
import { Thread } from "../log/thread.ts";
import { type Reviewer, review } from "../review/reviewer.ts";
import type { MemoryLimits } from "../stores/memory-limits.ts";
import type { Conversation } from "./conversation.ts";

export type AuditOptions = {
  policy: Policy;
  /** The time of every call and verdict, since logs carry none. */
  now: number;
  toolErrors?: RegExp;
  /** Without one, `judge` rules are skipped. Principles always are. */
  reviewer?: Reviewer;
  /** The counts of `limit` rules, which go on from one conversation to the next. */
  limits: MemoryLimits;
};

/** `call` counts from 0. For an unmet duty it is the trigger, and it is null where there is no call to point at. */
export type Finding = Breach & { call: number | null; tool: string };

export type Audit = {
  findings: Finding[];
  calls: number;
  /** Calls of unknown tools, or with arguments that fail their schema. Later rules read those as they were logged. */
  invalid: number;
  /** Answers that fail the output schema, and so reach no guard. */
  invalidAnswers: number;
  /** For each call that would have waited for a person, the rules that hold it first. */
  waits: { rule: string; kind: Hold["kind"] }[];
  /** For each call, answer or trigger, the rules that needed a result of `fresh()` that the log does not have. */
  undecided: string[];
};

export async function auditConversation({ messages, context }: Conversation, options: AuditOptions): Promise<Audit> {
  const { policy, now, toolErrors } = options;
  const history = new HistoryImport(policy, { at: now, toolErrors, context });
  for (const message of messages) await history.add(message);

  const auditor = new Auditor(options);
  // What the assistant says before the user has spoken answers nothing.
  let isGreeting = messages[0]?.role !== "user";
  for (const event of history.events) {
    // A reply with no calls ended its request, so the gateway would have checked it as an answer. That holds even if
    // the client then sent a system or empty message, which starts no run, to make the model go on.
    if (event.type === "run.ended" || event.type === "system.message") await auditor.catchUp(isGreeting);
    if (event.type === "run.ended") isGreeting = false;
    auditor.thread.apply(event);
  }
  await auditor.catchUp(isGreeting);
  return auditor.audit;
}

class Auditor {
  readonly thread = new Thread();
  readonly audit: Audit = { findings: [], calls: 0, invalid: 0, invalidAnswers: 0, waits: [], undecided: [] };
  readonly #policy: Policy;
  readonly #ports: Ports;
  readonly #limits: MemoryLimits;

  constructor({ policy, now, reviewer, limits }: AuditOptions) {
    this.#policy = policy;
    this.#limits = limits;
    this.#ports = {
      now: () => now,
      used: (limit) => limits.used(limit),
      judge: async (question) => (reviewer && question.rule ? review(reviewer, this.thread, question) : undefined),
    };
  }

  /** Checks the calls since the last time, and then the answer. A verdict reads only the calls before its own. */
  async catchUp(isGreeting: boolean): Promise<void> {
    const { thread, audit } = this;
    for (const call of thread.calls.slice(audit.calls)) {
      const verdict = await this.#checkCall(call);
      if (verdict.outcome === "invalid") audit.invalid++;
      if (verdict.outcome === "held")
        audit.waits.push(...verdict.hold.rules.map((rule) => ({ rule, kind: verdict.hold.kind })));
      // A call that the rules would have stopped takes no room from the calls after it.
      if ("reservations" in verdict && verdict.reservations.length > 0)
        this.#limits.add(randomUUID(), verdict.reservations);
      this.#report(call.position, call.tool, verdict);
    }
    audit.calls = thread.calls.length;
    const reply = answeringReply(thread.run);
    if (!isGreeting && reply) await this.#checkAnswer(textOf(reply.parts));
  }

  /** A run would refuse a call with a redacted argument. This one was made, with the real value, so the rules apply. */
  #checkCall(call: CallState): Promise<CallVerdict> {
    const [{ args }, tool] = [call, toolOf(this.#policy, call)];
    return tool && placeholderProblem(args)
      ? checkValidCall(this.#policy, this.thread, call, { tool, args, value: args }, this.#ports)
      : checkCall(this.#policy, this.thread, call, this.#ports);
  }

  /** A run would stop at an unmet duty. Here the guards are tried as well, so that no breach hides another. */
  async #checkAnswer(text: string): Promise<void> {
    const { thread, audit } = this;
    const duties = await findOwed(this.#policy, thread, this.#ports);
    audit.undecided.push(...duties.undecided.map(({ rule }) => rule));
    for (const owed of duties.owed) {
      const call = owed.trigger === undefined ? null : thread.call(owed.trigger).position;
      audit.findings.push({ call, tool: owed.tool, rule: owed.rule, message: unmet(owed), error: owed.error });
    }
    // The logged answer stands in for the one that `outputFrom` would build.
    const built = this.#policy.rules.output && { value: parseExact(unfence(text)) ?? text };
    const verdict = await checkAnswer(this.#policy, thread, { text, owed: [], built }, this.#ports);
    if (verdict.outcome === "rejected" && verdict.code === "invalid_output") audit.invalidAnswers++;
    this.#report(null, "$answer", verdict);
  }

  #report(call: number | null, tool: string, { warnings, undecided, breach }: Remarks & { breach?: Breach }): void {
    for (const { rule, lacks } of undecided) if (rule && lacks === "fact") this.audit.undecided.push(rule);
    for (const each of breach ? [...warnings, breach] : warnings) this.audit.findings.push({ call, tool, ...each });
  }
}

function unmet({ tool, args, message, error }: Owed): string {
  if (error !== undefined) return `It could not be worked out which call of ${tool} was owed.`;
  return `${message ? `${message} ` : ""}The answer came while a call of ${tool}${withArguments(args)} was owed.`;
}
