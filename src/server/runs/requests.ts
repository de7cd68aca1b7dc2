// Checks what clients send to the Run API.
import { randomBytes } from "node:crypto";
import { describeFault, type Path } from "../../base/errors.ts";
import type { RunSummary } from "../../log/summary.ts";
import type { Grant } from "../../policy/verdicts.ts";
import { checkResume, checkRun } from "../../run/agent.ts";
import { isOwnCaller } from "../../run/identity.ts";
import type { Runner } from "../../run/runner.ts";
import { confirmationsIn } from "../../run/user-reply.ts";
import { type Identity, requireOperator } from "../access.ts";
import type { DecideRequest, StartRequest } from "../api.ts";
import { refusal } from "../errors.ts";
import type { NewRun } from "./driver.ts";
import type { Schema } from "./schema-builder.ts";
import { decideRequest, startRequest } from "./schemas.ts";
import type { View } from "./view.ts";

/** Returns the value, or throws a 400 that lists its faults. */
export function checked<T>(schema: Schema<T>, value: unknown, path: Path = []): T {
  const faults = schema.check(value, path);
  if (faults.length === 0) return value as T;
  // A body of a million faults must not get a million lines back.
  const lines = faults.slice(0, 20).map((fault) => describeFault(fault).replace(/^must/, "The body must"));
  throw refusal(400, "invalid_argument", lines.join("\n"));
}

export function readStart(body: unknown): StartRequest {
  const request = checked(startRequest, body);
  if (request.wait && request.stream) throw refusal(400, "invalid_argument", 'Set "wait" or "stream", not both.');
  return request;
}

/** The options of the run that `identity` asks for. */
export function runOptions(runner: Runner, identity: Identity, view: View, request: StartRequest): NewRun {
  const { input, context = identity.context, principles, attachments } = request;
  if (request.context !== undefined) requireOperator(identity, 'set "context", since rules trust it');
  if (principles !== undefined) requireOperator(identity, 'add "principles", since the reviewer obeys them');
  // The thread always gets a name, because the memory store forgets finished runs on unnamed threads.
  const thread = view.thread(request.thread ?? `thread_${randomBytes(8).toString("hex")}`);
  // Only the client's own part of the name: a user's id before it may be long, or pass for a card number by chance.
  checkRun(runner, input, { thread: request.thread, context, principles, attachments });
  return { thread, context, principles, attachments, owner: identity.name };
}

/** A decision is signed with the identity's name and roles, whatever the request says. An open server has neither. */
export function readDecide(id: string, identity: Identity, body: unknown): DecideRequest {
  const request = checked(decideRequest, body);
  const { decisions } = request;
  checkResume(id, { decisions });
  const { name: by, roles } = identity;
  if (by === undefined) return request;
  const signed = Object.entries(decisions).map(([call, each]) => [
    call,
    { ...each, by, roles: "approve" in each && roles?.length ? [...roles] : undefined },
  ]);
  return { ...request, decisions: Object.fromEntries(signed) };
}

/** Signs a check's grants. One request proves one identity, so it cannot bring the signatures that a role or a count asks for. */
export function readGrants(identity: Identity, granted: readonly Grant[] = []): readonly Grant[] {
  if (granted.some(({ kind }) => kind === "approval")) requireOperator(identity, "grant an approval");
  if (identity.name === undefined) return granted;
  if (granted.every(({ by, roles }) => by === undefined && roles === undefined)) {
    return granted.map((grant) => ({ ...grant, by: identity.name }));
  }
  const cure = "For a rule with a role or a count, use the Run API, the gateway, or policy() in your own program.";
  throw refusal(400, "invalid_decision", `A server with tokens takes no "by" or "roles" in a grant. ${cure}`);
}

/** A confirmation is for the run's own caller to give. Whatever else is pending is an operator's to decide. */
export function checkMayDecide(identity: Identity, run: RunSummary, decisions: DecideRequest["decisions"]): void {
  const asked = confirmationsIn(run.pending).map(({ call }) => call);
  const all = Object.entries(decisions);
  // The runtime refuses a `confirm` of anything but a confirmation, and can tell whether it came too late.
  const isUsers = ([call, decision]: (typeof all)[number]) =>
    "confirm" in decision || ("deny" in decision && asked.includes(call));
  if (all.length === 0 || !all.every(isUsers)) requireOperator(identity, "decide calls");
  if (all.some(([, decision]) => "confirm" in decision) && !isOwnCaller(run, identity.name)) {
    throw refusal(403, "forbidden", `Only ${run.owner}, who started the run, may confirm its calls.`);
  }
}
