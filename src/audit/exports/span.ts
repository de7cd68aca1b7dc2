// One step of a trace, whichever product recorded it.
import type { Json } from "../../base/json.ts";
import { type Body, findBody, timed } from "./body.ts";
import { callsIn, type SeenCall } from "./leftovers.ts";
import { decoded, type Found, isBlank, pathTo } from "./values.ts";

export type ToolRun = { name: string; callId?: string; args?: Json; result?: Json };

export type Span = {
  /** Where it is in its record. */
  path: string;
  trace?: string;
  id?: string;
  parent?: string;
  session?: string;
  context?: Json;
  start?: number;
  end?: number;
  hasFailed: boolean;
  /** An `event` is a part of the model call with the same `id`, logged apart from it. */
  kind: "model" | "tool" | "event" | "other";
  /** The messages that it has, if any. */
  body?: Body;
  tool?: ToolRun;
  /** The calls in its other parts, each of which some message must have too. */
  calls: SeenCall[];
  /** Why it could not be read, as the end of a sentence about it. */
  problem?: string;
};

type Recorded = Omit<Span, "body" | "calls"> & { input?: Json; output?: Json; rest: Found[] };

/** Keeps only the messages and calls of what was recorded, since a span is held until its trace is complete. */
export function spanOf({ input = null, output = null, rest, ...span }: Recorded): Span {
  if (span.kind === "tool") return { ...span, calls: [] };
  const { path, kind, start, end = start } = span;
  const hasInput = !isBlank(decoded(input));
  const found = hasInput || !isBlank(output) ? findBody({ input: hasInput ? input : [], output }, path) : undefined;
  const body = found && { ...found, request: timed(found.request, start), reply: timed(found.reply, end) };
  const content = [
    { value: input, path: pathTo(path, "input") },
    { value: output, path: pathTo(path, "output") },
  ];
  if (kind === "other") return { ...span, body, calls: callsIn([...content, ...rest]) };
  const problem = hasInput && !body ? "is a model call whose input is in no known form." : undefined;
  return { ...span, body, problem, calls: callsIn(rest) };
}
