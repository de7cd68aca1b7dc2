// Puts an agent's policy to a conversation from a log. No tool runs, and the history stays as it was logged: a call
// that would have been stopped still has its result.
import { HistoryImport } from "../check/import.ts";
import type { Policy } from "../check/policy.ts";
import type { Ports } from "../check/ports.ts";
import type { CallState } from "../log/call-state.ts";
import { textOf } from "../log/messages.ts";
import { answeringReply } from "../log/run-state.ts";
import { Thread } from "../log/thread.ts";
import { type Reviewer, review } from "../review/reviewer.ts";
import { checkPastAnswer, checkPastCall } from "./checks.ts";
import type { Conversation } from "./conversation.ts";
import type { Counts } from "./counts.ts";
import { withoutHistory } from "./lone-reply.ts";
import { type Check, type Finding, findingsIn } from "./outcomes.ts";

export type AuditOptions = {
  policy: Policy;
  /** The time of a conversation that has none of its own. */
  now: number;
  /** Rules read `now` as that time even where the log has its own, which then serve only `age` and windows. */
  isNowFixed?: boolean;
  toolErrors?: RegExp;
  /** Without one, `judge` rules are left unjudged. Principles always are. */
  reviewer?: Reviewer;
  /** The counts of `limit` rules, which go on from one conversation to the next. */
  counts?: Counts;
  /** Is given each call just before its check, with the thread and the ports of that check. */
  beforeCall?(thread: Thread, call: CallState, ports: Ports): Promise<void>;
};

/** `findings` has the breaches among the `checks`. */
export type Audit = { checks: Check[]; findings: Finding[] };

export async function auditConversation(conversation: Conversation, options: AuditOptions): Promise<Audit> {
  const { messages, context, repeated, isLoneReply } = conversation;
  const { now, toolErrors } = options;
  const policy = isLoneReply ? withoutHistory(options.policy) : options.policy;
  const at = messages.find((message) => message.at !== undefined)?.at ?? now;
  const history = new HistoryImport(policy, { at, toolErrors, context });
  for (const message of messages.slice(0, repeated)) await history.add(message);
  const firstNew = history.events.length;
  for (const message of messages.slice(repeated)) await history.add(message);

  const auditor = new Auditor({ ...options, policy });
  // What the assistant says before the user has spoken answers nothing.
  let isGreeting = !isLoneReply && messages[0]?.role !== "user";
  for (const event of history.events) {
    // A reply with no calls ended its request, so the gateway would have checked it as an answer. That holds even if
    // the client then sent a system or empty message, which starts no run, to make the model go on.
    if (event.type === "run.ended" || event.type === "system.message") await auditor.catchUp();
    if (event.type === "run.ended") isGreeting = false;
    auditor.thread.apply(event);
    if (event.seq < firstNew) continue;
    if (event.type === "call.proposed") auditor.calls.push(event);
    if (event.type === "model.replied" && !isGreeting) auditor.reply = event;
  }
  await auditor.catchUp();
  return { checks: auditor.checks, findings: auditor.checks.flatMap(findingsIn) };
}

class Auditor {
  readonly thread = new Thread();
  readonly checks: Check[] = [];
  /** The calls, and the latest reply, that have yet to be checked. */
  readonly calls: { call: string; at: number }[] = [];
  reply: { at: number } | undefined;
  readonly #options: AuditOptions;

  constructor(options: AuditOptions) {
    this.#options = options;
    if (options.isNowFixed) this.thread.fixedNow = options.now;
  }

  /** Checks the waiting calls, and then the answer. A verdict reads only the calls before its own. */
  async catchUp(): Promise<void> {
    const { thread, checks } = this;
    const { policy, counts, beforeCall } = this.#options;
    for (const proposal of this.calls.splice(0)) {
      const call = thread.call(proposal.call);
      // The calls of one reply take turns, so none is checked before the one before it has ended.
      const at = Math.max(proposal.at, thread.calls[call.position - 1]?.endedAt ?? proposal.at);
      const ports = this.#portsAt(at);
      await beforeCall?.(thread, call, ports);
      // A logged call was made, with the real value of whatever is now redacted.
      const { check, reservations } = await checkPastCall(policy, thread, call, ports, { allowsRedacted: true });
      counts?.add(reservations, at);
      checks.push(check);
    }
    const answer = this.reply && answeringReply(thread.run);
    if (this.reply && answer)
      checks.push(await checkPastAnswer(policy, thread, textOf(answer.parts), this.#portsAt(this.reply.at)));
    this.reply = undefined;
  }

  #portsAt(at: number): Ports {
    const { reviewer, counts } = this.#options;
    return {
      now: () => at,
      used: async (limit) => counts?.used(limit, at),
      judge: async (question) => (reviewer && question.rule ? review(reviewer, this.thread, question) : undefined),
    };
  }
}
