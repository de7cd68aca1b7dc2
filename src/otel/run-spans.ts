// The spans of one run, from its start or resume to its next ending. Times are the events' own.
import {
  type Attributes,
  type Context,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import type { Breach, RunEvent } from "../log/events.ts";
import { resultText } from "../log/messages.ts";
import type { Usage } from "../log/result.ts";
import { rulesOf } from "../log/steps.ts";
import { Timeline } from "../log/timeline.ts";
import {
  finishReason,
  inputMessages,
  limitAttributes,
  outputMessages,
  splitModel,
  toolAttributes,
  usageAttributes,
} from "./attributes.ts";

type Event<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;
type Options = { tracer: Tracer; content: boolean };

/** A run that cannot begin, or that finished earlier, has `run.ended` as its first event. */
export type FirstEvent = Event<"run.started" | "run.resumed" | "run.ended">;

export class RunSpans {
  readonly #options: Options;
  readonly #span: Span;
  readonly #context: Context;
  readonly #timeline: Timeline;
  /** By call id, until the call ends or pauses. */
  readonly #calls = new Map<string, Span>();
  /** By the id of the call that runs each. */
  readonly #subAgents = new Map<string, RunSpans>();
  readonly #didWork: boolean;

  constructor(first: FirstEvent, parent: Context, options: Options, timeline = new Timeline()) {
    const agent = first.type === "run.ended" ? undefined : first.agent;
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": agent,
      "bylaw.run.id": first.run,
      "bylaw.run.resumed": first.type === "run.resumed",
    };
    const name = agent ? `invoke_agent ${agent}` : "invoke_agent";
    this.#options = options;
    this.#timeline = timeline;
    this.#didWork = first.type !== "run.ended";
    this.#span = options.tracer.startSpan(name, { startTime: first.at, attributes }, parent);
    this.#context = trace.setSpan(parent, this.#span);
    if (first.type === "run.started") this.#span.setAttributes(this.#content(() => inputMessages(first.input)));
  }

  record(event: RunEvent): void {
    this.#timeline.add(event);
    this.#render(event);
  }

  #render(event: RunEvent): void {
    switch (event.type) {
      case "model.replied":
        this.#replied(event);
        break;
      case "call.started":
      case "call.paused":
      case "call.ended":
        this.#updateCall(event);
        break;
      case "call.event":
        this.#renderSubAgent(event);
        break;
      case "review":
        this.#reviewed(event);
        break;
      case "fact.read":
        this.#read(event);
        break;
      case "limit.checked":
        this.#addEvent(event, {
          "bylaw.call.id": event.call,
          "bylaw.rule.id": event.rule,
          ...this.#content(() => limitAttributes(event)),
        });
        break;
      case "user.replied":
        this.#addEvent(
          event,
          this.#content(() => inputMessages(event.text)),
        );
        break;
      case "warning":
        this.#addEvent(event, { "bylaw.code": event.code, "bylaw.call.id": event.call, ...this.#breach(event.breach) });
        break;
      case "call.decided":
        this.#addEvent(event, {
          "bylaw.call.id": event.call,
          "bylaw.decision": ["approve", "confirm", "deny", "result", "error", "retry"].find(
            (key) => key in event.decision,
          ),
        });
        break;
      case "note":
        this.#addEvent(event, { "bylaw.reason": event.reason });
        break;
      case "reply.dropped":
        this.#dropped(event);
        break;
      case "history.compacted":
        this.#addEvent(event, usageAttributes(event.usage));
        break;
      case "run.ended":
        this.#end(event);
    }
  }

  #renderSubAgent({ call, event }: Event<"call.event">): void {
    let spans = this.#subAgents.get(call);
    if (!spans && (event.type === "run.started" || event.type === "run.resumed" || event.type === "run.ended")) {
      const parent = trace.setSpan(this.#context, this.#calls.get(call) ?? this.#span);
      spans = new RunSpans(event, parent, this.#options, this.#timeline.subRun(call));
      this.#subAgents.set(call, spans);
    }
    if (spans) spans.#render(event);
    if (event.type === "run.ended") this.#subAgents.delete(call);
  }

  #replied({ model, at, ms, usage, parts, stop }: Event<"model.replied">): void {
    this.#span.setAttribute("gen_ai.provider.name", splitModel(model).provider);
    const attributes = {
      "gen_ai.response.finish_reasons": [finishReason(stop, parts)],
      ...this.#content(() => outputMessages(parts, stop)),
    };
    this.#chat({ model, at, ms, usage }, attributes).end(at);
  }

  /** Also ends the spans of the reads that the reply had started. */
  #dropped(event: Event<"reply.dropped">): void {
    const { at, request, usage, reason } = event;
    this.#addEvent(event, usageAttributes(usage));
    for (const [id, span] of this.#calls) {
      if (this.#timeline.calls.get(id)?.state !== "dropped") continue;
      span.setAttribute("bylaw.call.outcome", "cancelled").end(at);
      this.#calls.delete(id);
    }
    if (!request) return;
    const span = this.#chat({ ...request, at, usage });
    this.#fail(span, request.code, reason);
    span.end(at);
  }

  #reviewed(review: Event<"review">): void {
    const { model, at, ms = 0, usage } = review;
    const verdict = {
      "gen_ai.evaluation.name": review.rule ?? "principles",
      "gen_ai.evaluation.score.label": review.acceptable ? "pass" : "fail",
      "bylaw.call.id": review.call,
      "error.type": review.error === undefined ? undefined : "review_failed",
      ...this.#content(() => ({
        "gen_ai.evaluation.explanation": review.critique ?? review.error,
        "bylaw.principle": review.principle ?? undefined,
      })),
    };
    this.#addEvent({ type: "gen_ai.evaluation.result", at }, verdict);
    if (model) this.#chat({ model, at, ms, usage }, { "bylaw.review": true }).end(at);
  }

  /** A read is logged once it is over, like a request. */
  #read({ rule, call, tool, args, result, error, at, ms }: Event<"fact.read">): void {
    const attributes = {
      ...toolAttributes(tool),
      "bylaw.call.by": "rule",
      "bylaw.call.id": call,
      "bylaw.rule.id": rule,
      ...this.#content(() => ({
        "gen_ai.tool.call.arguments": JSON.stringify(args),
        "gen_ai.tool.call.result": result === undefined ? undefined : resultText(result),
      })),
    };
    const span = this.#options.tracer.startSpan(
      `execute_tool ${tool}`,
      { startTime: at - ms, attributes },
      this.#context,
    );
    if (error !== undefined) this.#fail(span, "error", error);
    span.end(at);
  }

  /** A request is logged once it is over, so its span is made afterwards. */
  #chat(request: { model: string; at: number; ms: number; usage?: Usage }, more?: Attributes): Span {
    const { provider, model } = splitModel(request.model);
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": provider,
      "gen_ai.request.model": model,
      ...usageAttributes(request.usage),
      ...more,
    };
    const options = { kind: SpanKind.CLIENT, startTime: request.at - request.ms, attributes };
    return this.#options.tracer.startSpan(`chat ${model}`, options, this.#context);
  }

  /** A call that never starts, such as a denied one, gets a span of no length. */
  #startCall(event: Event<"call.started" | "call.paused" | "call.ended">): Span {
    const { call, tool, at } = event;
    const proposal = this.#timeline.calls.get(call)?.proposal;
    const args = event.type === "call.started" ? event.args : proposal?.args;
    const attributes = {
      ...toolAttributes(tool),
      "gen_ai.tool.call.id": call,
      "bylaw.call.by": proposal?.by,
      "bylaw.rule.id": proposal?.rule,
      ...this.#content(() => ({ "gen_ai.tool.call.arguments": JSON.stringify(args) })),
    };
    return this.#options.tracer.startSpan(`execute_tool ${tool}`, { startTime: at, attributes }, this.#context);
  }

  #updateCall(event: Event<"call.started" | "call.paused" | "call.ended">): void {
    const span = this.#calls.get(event.call) ?? this.#startCall(event);
    this.#calls.set(event.call, span);
    if (event.type === "call.started") return;
    if (event.type === "call.paused") {
      const rules = [...new Set(event.pending.flatMap(rulesOf))];
      const [first] = event.pending;
      span.setAttributes({
        "bylaw.call.outcome": "pending",
        "bylaw.pending.kind": first?.kind,
        "bylaw.rule.id": first?.rule,
      });
      if (rules.length > 0) span.setAttribute("bylaw.rule.ids", rules);
    } else {
      const { outcome, result, errorKind } = event;
      span.setAttributes({
        "bylaw.call.outcome": outcome,
        "bylaw.call.error_kind": errorKind,
        ...this.#breach(event.breach),
      });
      if (result !== undefined) {
        span.setAttributes(this.#content(() => ({ "gen_ai.tool.call.result": resultText(result) })));
      }
      // A denial means that a rule worked, so it is not an error.
      if (outcome === "error" || outcome === "invalid" || outcome === "unknown") this.#fail(span, outcome, event.error);
    }
    span.end(event.at);
    this.#calls.delete(event.call);
  }

  #end({ result, at, seq }: Event<"run.ended">): void {
    const span = this.#span;
    span.setAttributes({ "gen_ai.conversation.id": result.thread, "bylaw.run.status": result.status });
    // Usage adds up across resumes, so only the last span of a run has it.
    if (this.#didWork && result.status !== "paused" && seq !== undefined)
      span.setAttributes(usageAttributes(result.usage));
    if (result.status === "done") {
      span.setAttributes(this.#content(() => outputMessages([{ type: "text", text: result.text }], "end")));
    } else if (result.status !== "paused") {
      this.#fail(span, result.error.code, result.error.message);
    }
    this.#close(at);
  }

  /** Ends the spans that no event will end: those of calls that were handed over, or cut off by a failing store. */
  #close(at: number): void {
    for (const subAgent of this.#subAgents.values()) subAgent.#close(at);
    for (const [id, span] of this.#calls) {
      if (this.#timeline.calls.get(id)?.state === "handedOver") span.setAttribute("bylaw.call.handed_over", true);
      span.end(at);
    }
    this.#span.end(at);
  }

  #breach(breach: Breach | undefined): Attributes {
    if (!breach) return {};
    return { "bylaw.rule.id": breach.rule, ...this.#content(() => ({ "bylaw.rule.message": breach.message })) };
  }

  #addEvent({ type, at }: { type: string; at: number }, attributes: Attributes): void {
    const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
    this.#span.addEvent(type.startsWith("gen_ai.") ? type : `bylaw.${type}`, Object.fromEntries(given), at);
  }

  #fail(span: Span, type: string, message: string | undefined): void {
    span.setAttribute("error.type", type);
    span.setStatus({ code: SpanStatusCode.ERROR, message: this.#options.content ? message : undefined });
  }

  /** Text from users, models and tools is recorded only on request. All of it passes through here or `#fail`. */
  #content(attributes: () => Attributes): Attributes {
    return this.#options.content ? attributes() : {};
  }
}
