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
import type { Json } from "../base/json.ts";
import type { Breach, RunEvent } from "../log/events.ts";
import { resultText } from "../log/messages.ts";
import type { Usage } from "../log/result.ts";
import { finishReason, inputMessages, outputMessages, splitModel, usageAttributes } from "./attributes.ts";

type Event<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;
type Options = { tracer: Tracer; content: boolean };

/** A run that cannot begin, or that finished earlier, has only an ending. */
export type Opening = Event<"run.started" | "run.resumed" | "run.ended">;

export class RunSpans {
  readonly #options: Options;
  readonly #span: Span;
  readonly #context: Context;
  /** By call id, until the call ends or pauses. */
  readonly #calls = new Map<string, Span>();
  readonly #proposals = new Map<string, Event<"call.proposed">>();
  /** The calls of a reply that has yet to end. */
  readonly #provisional = new Set<string>();
  /** By the id of the call that runs each. */
  readonly #subAgents = new Map<string, RunSpans>();
  readonly #didWork: boolean;

  constructor(first: Opening, parent: Context, options: Options) {
    const agent = first.type === "run.ended" ? undefined : first.agent;
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": agent,
      "bylaw.run.id": first.run,
      "bylaw.run.resumed": first.type === "run.resumed",
    };
    const name = agent ? `invoke_agent ${agent}` : "invoke_agent";
    this.#options = options;
    this.#didWork = first.type !== "run.ended";
    this.#span = options.tracer.startSpan(name, { startTime: first.at, attributes }, parent);
    this.#context = trace.setSpan(parent, this.#span);
    if (first.type === "run.started") this.#span.setAttributes(this.#content(() => inputMessages(first.input)));
  }

  record(event: RunEvent): void {
    switch (event.type) {
      case "model.replied":
        this.#replied(event);
        break;
      case "call.proposed":
        this.#proposals.set(event.call, event);
        if (event.by === "model") this.#provisional.add(event.call);
        break;
      case "call.started":
        this.#callSpan(event, event.args);
        break;
      case "call.paused":
      case "call.ended":
        this.#endCall(event);
        break;
      case "call.event":
        this.#recordSubAgent(event);
        break;
      case "review":
        this.#reviewed(event);
        break;
      case "warning":
        this.#addEvent(event, { "bylaw.code": event.code, "bylaw.call.id": event.call, ...this.#breach(event.breach) });
        break;
      case "call.decided":
        this.#addEvent(event, {
          "bylaw.call.id": event.call,
          "bylaw.decision": ["approve", "deny", "result", "error", "retry"].find((key) => key in event.decision),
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

  #recordSubAgent({ call, event }: Event<"call.event">): void {
    const mayOpen = event.type === "run.started" || event.type === "run.resumed" || event.type === "run.ended";
    if (mayOpen && !this.#subAgents.has(call)) {
      const parent = trace.setSpan(this.#context, this.#calls.get(call) ?? this.#span);
      this.#subAgents.set(call, new RunSpans(event, parent, this.#options));
    }
    this.#subAgents.get(call)?.record(event);
    if (event.type === "run.ended") this.#subAgents.delete(call);
  }

  #replied({ model, at, ms, usage, parts, stop }: Event<"model.replied">): void {
    this.#span.setAttribute("gen_ai.provider.name", splitModel(model).provider);
    this.#provisional.clear();
    const attributes = {
      "gen_ai.response.finish_reasons": [finishReason(stop, parts)],
      ...this.#content(() => outputMessages(parts, stop)),
    };
    this.#chat({ model, at, ms, usage }, attributes).end(at);
  }

  /** The reads that the reply had started go with it, and the next attempt uses their ids again. */
  #dropped(event: Event<"reply.dropped">): void {
    const { at, request, usage, reason } = event;
    this.#addEvent(event, usageAttributes(usage));
    for (const call of this.#provisional) {
      this.#calls.get(call)?.setAttribute("bylaw.call.outcome", "cancelled").end(at);
      this.#calls.delete(call);
      this.#proposals.delete(call);
    }
    this.#provisional.clear();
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
  #callSpan({ call, tool, at }: { call: string; tool: string; at: number }, args?: Json): Span {
    const open = this.#calls.get(call);
    if (open) return open;
    const proposal = this.#proposals.get(call);
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": tool,
      "gen_ai.tool.call.id": call,
      "gen_ai.tool.type": "function",
      "bylaw.call.by": proposal?.by,
      "bylaw.rule.id": proposal?.rule,
      ...this.#content(() => ({ "gen_ai.tool.call.arguments": JSON.stringify(args ?? proposal?.args) })),
    };
    const span = this.#options.tracer.startSpan(`execute_tool ${tool}`, { startTime: at, attributes }, this.#context);
    this.#calls.set(call, span);
    return span;
  }

  #endCall(event: Event<"call.paused" | "call.ended">): void {
    const span = this.#callSpan(event);
    if (event.type === "call.paused") {
      span.setAttributes({ "bylaw.call.outcome": "pending", "bylaw.rule.id": event.pending[0]?.rule });
    } else {
      const { outcome, result } = event;
      span.setAttributes({ "bylaw.call.outcome": outcome, ...this.#breach(event.breach) });
      if (result !== undefined) {
        span.setAttributes(this.#content(() => ({ "gen_ai.tool.call.result": resultText(result) })));
      }
      // A denial is a rule at work, not a failure.
      if (outcome === "error" || outcome === "invalid" || outcome === "unknown") this.#fail(span, outcome, event.error);
    }
    span.end(event.at);
    this.#calls.delete(event.call);
    this.#proposals.delete(event.call);
  }

  #end({ result, at, seq }: Event<"run.ended">): void {
    const span = this.#span;
    span.setAttributes({ "gen_ai.conversation.id": result.thread, "bylaw.run.status": result.status });
    // Usage runs on across resumes, so only the last span of a run has it.
    if (this.#didWork && result.status !== "paused" && seq !== undefined)
      span.setAttributes(usageAttributes(result.usage));
    if (result.status === "done") {
      span.setAttributes(this.#content(() => outputMessages([{ type: "text", text: result.text }], "end")));
    } else if (result.status !== "paused") {
      this.#fail(span, result.error.code, result.error.message);
    }
    this.#close(at);
  }

  /** A run that is cut off, by a failing store for instance, never reports the end of what it was doing. */
  #close(at: number): void {
    for (const subAgent of this.#subAgents.values()) subAgent.#close(at);
    for (const call of this.#calls.values()) call.end(at);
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

  /** Whatever a user, a model or a tool wrote passes through here, or through `#fail`. */
  #content(attributes: () => Attributes): Attributes {
    return this.#options.content ? attributes() : {};
  }
}
