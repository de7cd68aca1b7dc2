// Puts an agent's rules to a conversation that has already happened. No tool runs, and the history stays as it
// was logged: a call that would have been stopped still has its result.
import { type Json, toJson, tryParse } from "../base/json.ts";
import { unfence } from "../base/text.ts";
import type { Breach, LogEvent } from "../log/events.ts";
import { importEvents } from "../log/import.ts";
import { textOf } from "../log/messages.ts";
import { Thread } from "../log/thread.ts";
import { type Review, type Reviewer, reviewAnswer, reviewCall } from "../review/reviewer.ts";
import type { Owed, Rulebook, Verdict } from "../rules/rulebook.ts";
import { unquote } from "../tools/json-schema.ts";
import type { ReadyTool, Toolbox } from "../tools/toolbox.ts";
import type { Conversation } from "./conversations.ts";

export type AuditOptions = {
  rulebook: Rulebook;
  toolbox: Toolbox;
  /** The time of every call and verdict, since logs carry none. */
  now: number;
  toolErrors?: RegExp;
  /** Whether answers are JSON, as they are for an agent with `output` or `outputFrom`. */
  structured: boolean;
  /** Without one, `judge` rules are passed over. */
  reviewer?: Reviewer;
};

/** `call` counts from 0. For an unmet duty it is the trigger, and it is null where there is no call to point at. */
export type Finding = Breach & { call: number | null; tool: string };

export type Audit = {
  findings: Finding[];
  calls: number;
  /** Calls of unknown tools, or with arguments that fail their schema. Rules read those as they were logged. */
  invalid: number;
  /** The `approve` rule of each call that would have waited for a person. */
  approvals: string[];
};

export function auditConversation(conversation: Conversation, options: AuditOptions): Promise<Audit> {
  return new Replay(options).run(conversation);
}

class Replay {
  readonly #options: AuditOptions;
  readonly #thread = new Thread();
  readonly #audit: Audit = { findings: [], calls: 0, invalid: 0, approvals: [] };

  constructor(options: AuditOptions) {
    this.#options = options;
  }

  /** A verdict reads only the calls before its own, so a run's calls can all be checked as it ends. */
  async run({ id, messages, context }: Conversation): Promise<Audit> {
    const { now, toolErrors } = this.#options;
    const isFailure = (text: string) => toolErrors?.test(text) ?? false;
    const how = { thread: String(id), runId: String, at: now, isFailure, start: { context } };
    let isGreeting = messages[0]?.role !== "user";
    for (const event of importEvents(messages, how)) {
      if (event.type === "run.ended") {
        await this.#checkRun(isGreeting);
        isGreeting = false;
      }
      this.#thread.apply(await this.#asRun(event));
    }
    await this.#checkRun(isGreeting);
    return { ...this.#audit, calls: this.#thread.calls.length };
  }

  /** Gives a call its tool's own name, and its arguments their schema's defaults, as a run would. */
  async #asRun(event: LogEvent): Promise<LogEvent> {
    if (event.type === "call.proposed") return { ...event, tool: this.#toolCalled(event.tool)?.name ?? event.tool };
    if (event.type !== "call.started") return event;
    const input = this.#toolCalled(event.tool)?.input;
    const checked = await input?.validate(unquote(event.args, input.json));
    if (checked && "value" in checked) return { ...event, args: toJson(checked.value) };
    this.#audit.invalid++;
    return event;
  }

  #toolCalled(name: string): ReadyTool | undefined {
    const { toolbox } = this.#options;
    return toolbox.get(name) ?? [...toolbox.values()].find(({ alias }) => alias === name);
  }

  /** What the assistant says before the user has spoken answers nothing. */
  async #checkRun(isGreeting: boolean): Promise<void> {
    const { rulebook, now } = this.#options;
    const thread = this.#thread;
    for (const call of thread.callsOf(thread.run)) {
      const judge = (reviewer: Reviewer, sentence: string) => reviewCall(reviewer, thread, sentence, call);
      await this.#record(rulebook.check(thread, call, now), { call: call.position, tool: call.tool }, judge);
    }
    const parts = thread.run.reply?.parts;
    if (!isGreeting && parts?.every((part) => part.type !== "call")) await this.#checkAnswer(textOf(parts));
  }

  async #checkAnswer(text: string): Promise<void> {
    const { rulebook, now, structured } = this.#options;
    const thread = this.#thread;
    for (const owed of rulebook.owed(thread, now)) {
      const call = owed.trigger === undefined ? null : thread.call(owed.trigger).position;
      this.#audit.findings.push({ call, tool: owed.tool, rule: owed.rule, message: unmet(owed), error: owed.error });
    }
    const answer: Json = structured ? (tryParse(unfence(text)) ?? text) : text;
    const judge = (reviewer: Reviewer, sentence: string) => reviewAnswer(reviewer, thread, [sentence], text);
    await this.#record(rulebook.checkAnswer(thread, answer, now), { call: null, tool: "$answer" }, judge);
  }

  async #record(
    { warnings, denial, judges, approval }: Verdict,
    subject: Pick<Finding, "call" | "tool">,
    judge: (reviewer: Reviewer, sentence: string) => Promise<Review>,
  ): Promise<void> {
    const { reviewer } = this.#options;
    const breaches = denial ? [...warnings, denial] : [...warnings];
    let isStopped = denial !== undefined;
    for (const { rule, sentence, message, warnOnly } of judges) {
      if (!reviewer || isStopped) break;
      const { acceptable, critique, error } = await judge(reviewer, sentence);
      if (acceptable) continue;
      breaches.push({ rule, message: error ?? critique ?? message ?? sentence, test: sentence });
      isStopped = !warnOnly;
    }
    for (const breach of breaches) this.#audit.findings.push({ ...subject, ...breach });
    if (approval && !isStopped) this.#audit.approvals.push(approval.rule);
  }
}

function unmet({ tool, args, message, error }: Owed): string {
  if (error !== undefined) return `It could not be worked out which call of ${tool} was owed.`;
  const fixed = Object.keys(args).length > 0 ? ` with ${JSON.stringify(args)}` : "";
  return `${message ? `${message} ` : ""}The answer came while a call of ${tool}${fixed} was owed.`;
}
