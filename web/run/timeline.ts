// Folds a run's events into the steps that the inspector shows.
import { equal, type Json } from "../../src/base/json.ts";
import type { CallEnded, CallProposed, ModelReplied } from "../../src/log/events.ts";
import { addUsage, NO_USAGE } from "../../src/log/result.ts";
import type { Decision, LogEvent, Pending, Usage } from "../../src/server/api.ts";

export type Logged<Type extends LogEvent["type"]> = Extract<LogEvent, { type: Type }>;

/** In milliseconds of work since the run started: the clock stands still while it is paused. No `end` is ongoing. */
export type Span = { start: number; end?: number };

/** One question to a person. A call that asks again, or with other arguments, asks a new one with a new `id`. */
export type Ask = { id: string; pending: Pending; isOpen: boolean; decision?: Decision };

/** `seq` is that of the step's first event. */
type Base = { seq: number; at: number; span: Span; usage?: Usage };

export type CallStep = Base & {
  kind: "call";
  proposal: CallProposed;
  args: Json;
  isRunning: boolean;
  /** It passed its rules, and went to a client of the gateway to be run. */
  isHandedOver?: boolean;
  ended?: CallEnded;
  asks: Ask[];
};

export type DraftStep = Base & {
  kind: "draft";
  number: number;
  text: string;
  reviews: Logged<"review">[];
  /** Absent while it is being checked, or if the run ended with no verdict on it. */
  verdict?: "accepted" | "rejected";
  /** What the model was told of it, and what it wrote next. */
  feedback?: string;
  next?: string;
};

export type Step =
  | CallStep
  | DraftStep
  | (Base & { kind: "model"; reply: ModelReplied })
  | (Base & { kind: "judge"; review: Logged<"review"> })
  | (Base & { kind: "wait"; ms: number; isPause: boolean })
  | (Base & { kind: "notice"; event: Logged<"reply.dropped" | "note" | "warning" | "history.compacted"> });

export class Timeline {
  readonly steps: Step[] = [];
  readonly asks: Ask[] = [];
  start?: Logged<"run.started">;
  /** Absent while the run is running. */
  ending?: Logged<"run.ended">["ending"];
  /** The clock at the latest event. */
  elapsed = 0;
  /** The clock when the model could first have been asked for the reply that is awaited. */
  askedAt = 0;
  #lastAt = 0;
  readonly #calls = new Map<string, CallStep>();
  #draft?: DraftStep;
  /** Where the awaited reply belongs in `steps`, if it has proposed calls already. */
  #replyIndex?: number;

  constructor(events: readonly LogEvent[]) {
    for (const event of events) {
      this.#tick(event);
      this.#apply(event);
      if (this.#replyIndex === undefined) this.askedAt = this.elapsed;
    }
  }

  /** The clock at a time of day. */
  elapsedAt(now: number): number {
    return this.elapsed + (this.ending ? 0 : Math.max(0, now - this.#lastAt));
  }

  get usage(): Usage {
    return this.steps.reduce((sum, { usage }) => (usage ? addUsage(sum, usage) : sum), NO_USAGE);
  }

  /** Whether the run is waiting for a model, and not for a tool or a person. */
  get isAsking(): boolean {
    if (this.ending) return false;
    return this.#replyIndex !== undefined || [...this.#calls.values()].every((call) => call.ended);
  }

  #tick({ type, at, seq }: LogEvent): void {
    const ms = Math.max(0, at - this.#lastAt);
    this.#lastAt = at;
    if (type === "run.resumed") {
      const isPause = this.ending !== undefined;
      this.steps.push({ kind: "wait", seq, at, ms, isPause, span: this.#past(0) });
      this.ending = undefined;
    } else if (this.start && !this.ending) this.elapsed += ms;
  }

  /** The span that ends now. */
  #past(ms: number): Span {
    return { start: Math.max(0, this.elapsed - ms), end: this.elapsed };
  }

  #apply(event: LogEvent): void {
    const base = { seq: event.seq, at: event.at, span: this.#past(0) };
    switch (event.type) {
      case "run.started":
        this.start = event;
        break;
      case "model.replied":
        this.#closeReply({ ...base, kind: "model", reply: event, usage: event.usage, span: this.#past(event.ms) });
        break;
      case "reply.dropped": {
        const span = this.#past(this.elapsed - this.askedAt);
        this.#closeReply({ ...base, kind: "notice", event, usage: event.usage, span });
        break;
      }
      case "call.proposed": {
        if (event.by === "model") this.#replyIndex ??= this.steps.length;
        const call: CallStep = { ...base, kind: "call", proposal: event, args: event.args, isRunning: false, asks: [] };
        this.#calls.set(event.call, call);
        this.steps.push(call);
        break;
      }
      case "call.started":
      case "call.paused":
      case "call.decided":
      case "call.ended":
        this.#applyToCall(event);
        break;
      case "draft": {
        if (this.#draft) this.#draft.next = event.text;
        const number = (this.#draft?.number ?? 0) + 1;
        this.#draft = { ...base, kind: "draft", number, text: event.text, reviews: [] };
        this.steps.push(this.#draft);
        break;
      }
      case "review":
        if (event.call === undefined && this.#draft) this.#review(this.#draft, event);
        else
          this.steps.push({
            ...base,
            kind: "judge",
            review: event,
            usage: event.usage,
            span: this.#past(event.ms ?? 0),
          });
        break;
      case "note":
        if (event.reason === "duty" || !this.#draft) this.steps.push({ ...base, kind: "notice", event });
        else Object.assign(this.#draft, { verdict: "rejected", feedback: event.text });
        break;
      case "warning":
        this.steps.push({ ...base, kind: "notice", event });
        break;
      case "history.compacted":
        this.steps.push({ ...base, kind: "notice", event, usage: event.usage });
        break;
      case "run.ended":
        this.#end(event);
        break;
    }
  }

  /** A reply is logged after the calls that it proposes, and is shown before them. */
  #closeReply(step: Step): void {
    this.steps.splice(this.#replyIndex ?? this.steps.length, 0, step);
    this.#replyIndex = undefined;
  }

  #review(draft: DraftStep, review: Logged<"review">): void {
    draft.reviews.push(review);
    draft.span.end = this.elapsed;
    if (review.usage) draft.usage = addUsage(draft.usage ?? NO_USAGE, review.usage);
  }

  #end({ ending }: Logged<"run.ended">): void {
    this.ending = ending;
    for (const call of this.#calls.values()) {
      if (!call.isRunning) continue;
      const span = { ...call.span, end: this.elapsed };
      Object.assign(call, { isRunning: false, isHandedOver: ending.status === "done", span });
    }
    const draft = this.#draft;
    if (!draft) return;
    if (ending.status === "rejected") draft.verdict ??= "rejected";
    if (ending.status !== "done") return;
    // An answer that has no checks left to pass is not logged as a draft.
    if (draft.verdict) draft.next = ending.text;
    else draft.verdict = "accepted";
  }

  #applyToCall(event: Logged<"call.started" | "call.paused" | "call.decided" | "call.ended">): void {
    // A sub-agent's call is named `outer/inner`.
    const call = this.#calls.get(event.call.split("/")[0] ?? "");
    if (!call) return;
    if (event.type === "call.decided") {
      const ask = call.asks.findLast(({ pending }) => pending.call === event.call);
      if (ask) Object.assign(ask, { isOpen: false, decision: event.decision });
      return;
    }
    if (event.type === "call.started") {
      const start = call.span.start === call.span.end ? this.elapsed : call.span.start;
      Object.assign(call, { args: event.args, isRunning: true, ended: undefined, span: { start } });
      return;
    }
    call.span = call.isRunning || call.ended ? { end: this.elapsed, ...call.span } : this.#past(0);
    call.isRunning = false;
    call.usage = event.usage ?? call.usage;
    if (event.type === "call.paused") this.#wait(call, event, event.pending);
    else {
      call.ended = event;
      const unknown = { call: event.call, tool: event.tool, args: call.args, message: event.error };
      this.#wait(call, event, event.outcome === "unknown" ? [{ ...unknown, kind: "unknown" }] : []);
    }
  }

  /** The call now waits for these, and for nothing else. */
  #wait(call: CallStep, { seq }: LogEvent, waiting: readonly Pending[]): void {
    for (const ask of call.asks) ask.isOpen &&= waiting.some((pending) => isSame(pending, ask.pending));
    for (const pending of waiting) {
      if (call.asks.some((ask) => ask.isOpen && isSame(pending, ask.pending))) continue;
      const ask = { id: `${seq}:${pending.call}`, pending, isOpen: true };
      call.asks.push(ask);
      this.asks.push(ask);
    }
  }
}

/** Whether a step has a question for a person that is still open. */
export function isWaiting(step: Step): boolean {
  return step.kind === "call" && step.asks.some((ask) => ask.isOpen);
}

function isSame(a: Pending, b: Pending): boolean {
  return a.call === b.call && a.kind === b.kind && equal(a.args, b.args);
}

/** The time that any of these spans covers, so that calls which overlap count once. */
export function coverage(spans: readonly Span[], now: number): number {
  let [total, reached] = [0, 0];
  for (const { start, end = now } of spans.toSorted((a, b) => a.start - b.start)) {
    total += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return total;
}
