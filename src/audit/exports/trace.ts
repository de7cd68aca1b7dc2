// Puts the spans of one trace together. Its model calls hold the conversations. Other spans mostly repeat those, so
// they are read only for what the model calls lack.
import { equal, isObject } from "../../base/json.ts";
import { callsOf, type Message } from "../../log/messages.ts";
import type { Unread } from "../conversation.ts";
import { type Body, type Entry, type ReadTurns, timed } from "./body.ts";
import { Joiner } from "./joiner.ts";
import { callsIn, missingCalls, wordsOf } from "./leftovers.ts";
import { withoutPath } from "./merge.ts";
import type { Span } from "./span.ts";
import type { Draft } from "./steps.ts";
import { addToolRuns, type ToolSpan } from "./tool-runs.ts";

export type PlacedSpan = Span & { log: string; place: string };

type Recorded = PlacedSpan & { body: Body };
type Above = (span: PlacedSpan) => PlacedSpan[];

const NOT_RECORDED =
  "is a model call whose messages were not recorded. Turn on the capture of content in your tracing.";

const NO_MODEL_CALL =
  "has an input and an output, but its trace has no model call, so it was not checked. Export the model calls too.";

export function joinTrace(
  all: readonly PlacedSpan[],
  read: ReadTurns,
  draftsOf: (entry: Entry) => (Draft | Unread)[],
): (Draft | Unread)[] {
  const spans = merged(all).sort((a, b) => (a.start ?? 0) - (b.start ?? 0));
  const byId = new Map(spans.map((span) => [span.id, span]));
  const above: Above = (span) => ancestorsOf(span, byId);
  for (const span of spans) if (isPoorerCopy(span, above)) dropRequest(span);
  // A framework's span for a model call may have the client's inside it, or one for each step of a loop.
  const recorded = spans.filter((span): span is Recorded => span.kind === "model" && hasRequest(span));
  const outer = new Set(recorded.flatMap(above));
  const inner = recorded.filter((span) => !outer.has(span));
  const unread = spans.flatMap((span) =>
    unreadOf(span, span.problem ?? (outer.has(span) ? undefined : gapIn(span, inner, above))),
  );

  const session = spans.find(({ session }) => session)?.session;
  const context = spans.find(({ context }) => context !== undefined)?.context;
  const joiner = new Joiner(Infinity);
  const sources =
    inner.length > 0 ? inner.filter((span, i) => !isResumed(span.body, inner[i + 1]?.body)) : fullest(spans);
  if (sources.length === 0 && unread.length === 0)
    unread.push(
      ...spans
        .filter(isExchange)
        .slice(0, 1)
        .flatMap((span) => unreadOf(span, NO_MODEL_CALL)),
    );
  for (const { body, log, place, trace, id } of sources) {
    for (const each of draftsOf({ ...body, log, place, context, session, id: trace ?? id, isRequest: true })) {
      if ("problem" in each) unread.push(each);
      else joiner.add(each);
    }
  }
  const drafts = joiner.takeAll();

  for (const [span, problem] of addToolRuns(drafts, toolRunsIn(spans, above))) unread.push(...unreadOf(span, problem));
  const passedOver = spans.filter((span) => span.kind === "model" && (outer.has(span) || !hasRequest(span)));
  for (const span of passedOver) span.calls = span.calls.concat(callsIn(span.body?.reply ?? []));
  const messages = drafts.flatMap(({ steps }) => steps.flatMap((step) => step.messages));
  unread.push(...leftoversIn(spans, messages, read));
  return [...new Map(unread.map((each) => [each.place + each.problem, each])).values(), ...drafts];
}

/** The calls and answers that spans show and `messages` lacks. Each is reported once, though many spans repeat it. */
function leftoversIn(spans: readonly PlacedSpan[], messages: readonly Message[], read: ReadTurns): Unread[] {
  const [known, said] = [callsOf(messages), messages.map(wordsOf)];
  const problems = new Map<string, Unread>();
  for (const { place, calls, last } of spans) {
    for (const problem of missingCalls(calls, known)) problems.set(withoutPath(problem), { place, problem });
    const answer = last && read([last]).messages.find(({ role }) => role === "assistant");
    const words = answer ? wordsOf(answer) : "";
    if (words === "" || said.some((each) => each.includes(words))) continue;
    problems.set(words, {
      place,
      problem: `${last?.path}: is an answer that no model call has, so it was not checked.`,
    });
  }
  return [...problems.values()];
}

function unreadOf({ place, path }: PlacedSpan, problem: string | undefined): Unread[] {
  return problem === undefined ? [] : [{ place, problem: path ? `${path}: ${problem}` : `This ${problem}` }];
}

/** Whether a model call has its request only as text, or in no known form, inside a span that has it as messages. */
function isPoorerCopy(span: PlacedSpan, above: Above): boolean {
  if (span.kind !== "model" || !(span.problem || span.body?.isText)) return false;
  return above(span).some(
    (outer) => outer.kind === "model" && hasRequest(outer) && !outer.body.isText && outer.body.reply.length > 0,
  );
}

function dropRequest(span: PlacedSpan): void {
  span.problem = undefined;
  if (span.body) span.body.request = [];
}

/** What is missing from a model call's span, unless one of `recorded` is of the same call. */
function gapIn(span: PlacedSpan, recorded: readonly Recorded[], above: Above): string | undefined {
  if (span.kind !== "model" || span.hasFailed) return undefined;
  if (hasRequest(span)) return isUnanswered(span.body) ? "is a model call whose reply was not recorded." : undefined;
  const ancestors = above(span);
  const isSame = (other: Recorded): boolean =>
    ancestors.includes(other) || (span.responseId !== undefined && span.responseId === other.responseId);
  return recorded.some(isSame) ? undefined : NOT_RECORDED;
}

/** Where two tracers each made a span of one run, the inner one is kept. */
function toolRunsIn(spans: readonly PlacedSpan[], above: Above): (PlacedSpan & ToolSpan)[] {
  const tools = spans.filter((span): span is PlacedSpan & ToolSpan => span.tool !== undefined);
  const outer = new Set(tools.flatMap((span) => above(span).filter(({ tool }) => tool?.name === span.tool.name)));
  return tools.filter((span) => !outer.has(span));
}

function hasRequest(span: PlacedSpan): span is Recorded {
  const hasContent = (value: unknown): boolean => !isObject(value) || value.role !== "user" || value.content !== null;
  return (
    span.body !== undefined && span.body.request.length > 0 && span.body.request.every(({ value }) => hasContent(value))
  );
}

function isUnanswered({ reply, unread }: Body): boolean {
  return reply.length === 0 && unread.length === 0;
}

/** Exports that overlap have a span twice. Events that were logged apart from their span are put into it. */
function merged(all: readonly PlacedSpan[]): PlacedSpan[] {
  const spans = new Map<unknown, PlacedSpan>();
  for (const span of all) {
    if (span.kind !== "event" && (span.body || !spans.get(span.id)?.body)) spans.set(span.id ?? span, span);
  }
  const hasOwn = new Set([...spans.values()].filter(hasRequest).map(({ id }) => id));
  for (const event of all.filter(({ kind, id }) => kind === "event" && !hasOwn.has(id))) {
    const { body: earlier, ...span } = spans.get(event.id) ?? { ...event, body: undefined };
    const { body = earlier } = event;
    const both = (key: "request" | "reply") => [...(earlier?.[key] ?? []), ...(event.body?.[key] ?? [])];
    const unread = [...(earlier?.unread ?? []), ...(event.body?.unread ?? [])];
    const [request, reply] = [timed(both("request"), span.start), timed(both("reply"), span.end)];
    const whole = body && { ...body, request, reply, unread };
    spans.set(event.id, { ...span, kind: "model", problem: span.problem ?? event.problem, body: whole });
  }
  return [...spans.values()];
}

/** They end at a tool, since a model call inside one is a sub-agent's. */
function ancestorsOf(span: PlacedSpan, byId: ReadonlyMap<string | undefined, PlacedSpan>): PlacedSpan[] {
  const found = new Set([span]);
  for (const each of found) {
    const parent = each.parent === undefined ? undefined : byId.get(each.parent);
    if (parent && (each === span || each.kind !== "tool")) found.add(parent);
  }
  return [...found].slice(1);
}

/** Some SDKs log each block of one reply as a model call, whose request ends with the block before. */
function isResumed({ reply }: Body, next: Body | undefined): boolean {
  const [said, last] = [reply.at(-1)?.value, next?.request.at(-1)?.value];
  if (reply.length !== 1 || !isObject(said) || !isObject(last) || said.role !== "assistant") return false;
  return last.role === "assistant" && Boolean(said.content) && equal(said.content, last.content);
}

/** With no model call to read, the span with the most messages stands in, such as that of an agent's whole run. */
function fullest(spans: readonly PlacedSpan[]): Recorded[] {
  const size = ({ body }: Recorded): number => body.request.length + body.reply.length;
  const withMessages = spans.filter((span): span is Recorded => span.kind === "other" && holdsMessages(span));
  return withMessages.sort((a, b) => size(b) - size(a)).slice(0, 1);
}

/** Whether this is the top of a trace, and seems to have a question and its answer. */
function isExchange({ parent, body }: Span): boolean {
  return parent === undefined && body !== undefined && body.request.length > 0 && body.reply.length > 0;
}

/** Any span may have text as its input and output, which alone is no sign of a conversation. */
export function holdsMessages({ body }: Span): boolean {
  return body !== undefined && body.request.length + body.reply.length > 1 && (!body.isText || body.reply.length > 1);
}
