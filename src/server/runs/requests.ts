// Checks what clients send to the Run API.
import { randomBytes } from "node:crypto";
import { describeFault } from "../../base/errors.ts";
import * as shape from "../../base/shape.ts";
import { checkResume, checkRun } from "../../run/agent.ts";
import type { Runtime } from "../../run/runtime.ts";
import { type Identity, requireOperator } from "../access.ts";
import type { DecideRequest, ListQuery, StartRequest } from "../api.ts";
import { refusal } from "../errors.ts";
import type { NewRun } from "./driver.ts";
import type { View } from "./view.ts";

export const STATUSES = ["running", "paused", "done", "rejected", "limit", "aborted", "failed"] as const;
export const MAX_PAGE = 1000;

/** Throws a 400 that lists every fault. */
export function checked<T>(expected: shape.Shape, value: unknown): T {
  const faults = expected(value, []);
  if (faults.length === 0) return value as T;
  // A body of a million faults must not get a million lines back.
  const lines = faults.slice(0, 20).map((fault) => describeFault(fault).replace(/^must/, "The body must"));
  throw refusal(400, "invalid_argument", lines.join("\n"));
}

/** A whole number in a query or a header. */
export function digits(least: number, most: number): shape.Shape {
  const isWithin = (value: unknown): boolean =>
    /^\d+$/.test(`${value}`) && least <= Number(value) && Number(value) <= most;
  return shape.kind(`a whole number from ${least} to ${most}`, isWithin);
}

/** Short enough to be stored under a caller's name. */
export const threadShape = shape.kind(
  "a name of 1 to 400 characters",
  (value) => typeof value === "string" && value.length > 0 && value.length <= 400,
);

const startShape = shape.fields(
  {
    input: shape.text,
    thread: threadShape,
    context: shape.anything,
    principles: shape.anything,
    attachments: shape.anything,
    wait: shape.flag,
    stream: shape.flag,
  },
  ["input"],
);

export function readStart(body: unknown): StartRequest {
  const request = checked<StartRequest>(startShape, body);
  if (request.wait && request.stream) throw refusal(400, "invalid_argument", 'Set "wait" or "stream", not both.');
  return request;
}

/** The options of the run that `identity` asks for. */
export function runOptions(runtime: Runtime, identity: Identity, view: View, request: StartRequest): NewRun {
  const { input, context = identity.context, principles, attachments } = request;
  if (request.context !== undefined) requireOperator(identity, 'set "context", since rules trust it');
  if (principles !== undefined) requireOperator(identity, 'add "principles", since the reviewer obeys them');
  // Always named, because the memory store forgets a finished run whose thread is not.
  const thread = view.thread(request.thread ?? `thread_${randomBytes(8).toString("hex")}`);
  checkRun(runtime, input, { thread, context, principles, attachments });
  return { thread, context, principles, attachments, owner: identity.name };
}

const decideShape = shape.fields({ decisions: shape.object, wait: shape.flag }, ["decisions"]);

/** A decision is signed with the token's name, whatever the request says. */
export function readDecide(id: string, identity: Identity, body: unknown): DecideRequest {
  const { decisions, wait } = checked<DecideRequest>(decideShape, body);
  checkResume(id, { decisions });
  const signed = Object.entries(decisions).map(([call, each]) => [call, { ...each, by: identity.name ?? each.by }]);
  return { decisions: Object.fromEntries(signed), wait };
}

const listShape = shape.fields({
  search: shape.text,
  status: shape.oneOf(...STATUSES),
  thread: shape.text,
  limit: digits(1, MAX_PAGE),
  before: shape.text,
});

/** A parameter that is left blank, as in a form, is not set. */
export function readList(query: Record<string, string>): ListQuery & { limit: number } {
  const given = checked<ListQuery>(listShape, Object.fromEntries(Object.entries(query).filter(([, value]) => value)));
  return { ...given, limit: Number(given.limit ?? 100) };
}
