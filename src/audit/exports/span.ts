// One step of a trace, whichever product recorded it.

import type { Json } from "../../base/json.ts";
import { callsOf } from "../../log/messages.ts";
import { type Body, findBody, type ReadTurns, readBody, timed } from "./body.ts";
import { callsIn, lastMessageIn, type SeenCall } from "./leftovers.ts";
import { decoded, type Found, fieldsOf, isBlank, pathTo } from "./values.ts";

export type ToolRun = { name: string; callId?: string; args?: Json; result?: Json };

export type Span = {
  /** Where it is in its record. */
  path: string;
  trace?: string;
  id?: string;
  parent?: string;
  session?: string;
  /** The provider's id for the reply. */
  responseId?: string;
  context?: Json;
  start?: number;
  end?: number;
  hasFailed: boolean;
  /** An `event` is a part of the model call with the same `id`, logged apart from it. */
  kind: "model" | "tool" | "event" | "other";
  /** The messages that it has, if any. */
  body?: Body;
  /** The same model call as another convention has it. The one that reads better is kept. */
  copy?: Body;
  tool?: ToolRun;
  /** The calls in its other parts, each of which some message must have too. */
  calls: SeenCall[];
  /** For a span that is no model call: the last message that it gave, which some model call should have too. */
  last?: Found;
  /** Why it could not be read, as the end of a sentence about it. */
  problem?: string;
};

export type Content = { input?: Json; output?: Json };
type Recorded = Omit<Span, "body" | "copy" | "calls" | "last" | "problem"> &
  Content & { copy?: Content; rest: Found[] };

/** Keeps only the messages and calls of what was recorded, since a span is held until its trace is complete. */
export function spanOf(recorded: Recorded): Span {
  const { path, kind, trace, id, parent, session, context, start, end = start, hasFailed, tool, responseId } = recorded;
  const span: Span = {
    path,
    kind,
    trace,
    id,
    parent,
    session,
    context,
    start,
    end,
    hasFailed,
    tool,
    responseId,
    calls: [],
  };
  if (kind === "tool") return span;
  const { input = null, output = null, copy, rest } = recorded;
  const [body, other] = [bodyOf(recorded, span), copy && bodyOf(copy, span)];
  span.body = body ?? other;
  if (kind === "model" && body) span.copy = other;
  if (kind !== "other" && !span.body && !isBlank(decoded(input)))
    span.problem = "is a model call whose input is in no known form.";
  if (kind === "other") span.last = lastMessageIn({ value: output, path: pathTo(path, "output") });
  span.calls = callsIn(kind === "other" || !span.body ? [...fieldsOf({ input, output }, path), ...rest] : rest);
  return span;
}

export function unreadableSpan(path: string, problem: string, trace?: string): Span {
  return { path, trace, kind: "other", hasFailed: false, calls: [], problem };
}

function bodyOf({ input, output = null }: Content, { path, start, end }: Span): Body | undefined {
  const hasInput = !isBlank(decoded(input));
  const body =
    hasInput || !isBlank(output) ? findBody({ input: hasInput ? (input ?? null) : [], output }, path) : undefined;
  return body && Object.assign(body, { request: timed(body.request, start), reply: timed(body.reply, end) });
}

export function keepBetterCopy(span: Span, read: ReadTurns): void {
  const { body, copy } = span;
  span.copy = undefined;
  if (!body || !copy) return;
  const merits = (each: Body): number[] => {
    const { messages, unread } = readBody(each, read);
    const isWhole = each.request.length > 0 && each.reply.length > 0;
    return [callsOf(messages).length, Number(isWhole), -unread.length, Number(!each.isText)];
  };
  const [own, other] = [merits(body), merits(copy)];
  const lead = other.map((merit, i) => merit - (own[i] ?? 0)).find((difference) => difference !== 0) ?? 0;
  if (lead > 0) span.body = { ...copy, storedAs: body.storedAs, follows: body.follows };
}
