// Brings a stored run up to date before it goes on: what a crash left, what has lapsed, and what people decided.
import { BylawError, type Fault, type Path } from "../base/errors.ts";
import { isObject, toJson } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import type { Decision, Pending } from "../log/result.ts";
import type { CallState, RunState, Thread } from "../log/thread.ts";
import type { CallOutcome } from "../tools/invoke.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import { delegateOf } from "./delegate.ts";
import type { Journal } from "./journal.ts";

export type Decisions = Readonly<Record<string, Decision>>;

const isTrue = shape.kind("true", (value) => value === true);
const argsShape: shape.Shape = (value, path) => [...shape.object(value, path), ...shape.json(value, path)].slice(0, 1);
const FORMS: Record<string, Record<string, shape.Shape>> = {
  approve: { approve: isTrue, args: argsShape },
  deny: { deny: shape.text },
  result: { result: shape.json },
  error: { error: shape.text },
  retry: { retry: isTrue },
};

export function decisionShape(value: unknown, path: Path): Fault[] {
  const form = isObject(value) && Object.entries(FORMS).find(([key]) => value[key] !== undefined)?.[1];
  if (form) return shape.fields({ ...form, by: shape.text })(value, path);
  return [{ path, message: "must be { approve: true }, { deny }, { result }, { error } or { retry: true }." }];
}

/**
 * Logs the decisions, or throws and logs nothing: `invalid_decision` for the caller's mistake,
 * `already_decided` for one that came too late, `definition_changed` if a waiting call's tool has changed.
 */
export function applyDecisions(journal: Journal, run: RunState, tools: Toolbox, given: Decisions): void {
  const { thread } = journal;
  const finished = run.ending !== undefined && run.ending.status !== "paused";
  const decisions = toJson(given) as Decisions;
  const calls = thread.callsOf(run);
  const cutOff = calls.filter((call) => call.running && !mayRunAgain(call, tools));
  const pending = [...thread.pendingOf(run), ...cutOff.map(asUnknown)];
  for (const [id, decision] of Object.entries(decisions)) {
    checkDecision(thread, run, pending, id, decision);
    if ("retry" in decision && !id.includes("/")) checkRetry(thread.call(id), tools);
  }
  if (!finished) for (const call of calls) checkToolUnchanged(call, tools, decisions[call.id]);

  const end = (call: CallState, outcome: CallOutcome): void =>
    journal.record({ type: "call.ended", call: call.id, tool: call.tool, ...outcome });
  const { agent, parent } = run;
  if (!finished) journal.record({ type: "run.resumed", ...(agent && { agent }), ...(parent && { parent }) });
  if (!finished && thread.midReply) journal.record({ type: "reply.dropped", reason: "The process stopped." });
  for (const call of cutOff) end(call, { outcome: "unknown", error: CUT_OFF });

  for (const { call: id, rule, expiresAt = Infinity } of pending) {
    const decision = Object.hasOwn(decisions, id) ? decisions[id] : undefined;
    // A sub-agent's own resume settles its calls.
    const call = id.includes("/") ? undefined : thread.call(id);
    if (call && expiresAt <= Date.now()) {
      end(call, denial(rule, "Nobody approved this call in time, so the approval lapsed."));
    } else if (decision) {
      journal.record({ type: "call.decided", call: id, decision });
      const outcome = outcomeOf(decision, rule);
      if (call && outcome) end(call, outcome);
    }
  }
}

const CUT_OFF = "The process stopped while the tool was running.";

function mayRunAgain(call: CallState, tools: Toolbox): boolean {
  const tool = tools.get(call.tool)?.definition;
  const wasRead = call.fingerprint === undefined;
  return wasRead || tool?.idempotent === true || (tool !== undefined && delegateOf(tool) !== undefined);
}

function asUnknown({ id, tool, args }: CallState): Pending {
  return { call: id, tool, args, kind: "unknown" };
}

function checkDecision(
  thread: Thread,
  run: RunState,
  pending: readonly Pending[],
  id: string,
  decision: Decision,
): void {
  const waiting = pending.find(({ call }) => call === id);
  const finished = run.ending !== undefined && run.ending.status !== "paused";
  if (!waiting) {
    const call = thread.callsOf(run).find((each) => each.id === id.split("/")[0]);
    if (call?.fingerprint !== undefined || call?.decision) {
      const by = call.decision?.by ? ` by ${call.decision.by}` : "";
      throw new BylawError("already_decided", `${id} of ${run.id} no longer waits: it has been settled${by}.`);
    }
    const ids = pending.map((each) => each.call);
    const cure = ids.length > 0 ? ` It waits on ${ids.join(", ")}.` : "";
    throw new BylawError("invalid_decision", `${run.id} is not waiting on a call ${JSON.stringify(id)}.${cure}`);
  }
  const isApproval = "approve" in decision || "deny" in decision;
  if (isApproval !== (waiting.kind === "approval")) {
    const need = isApproval
      ? "has an unknown outcome: give its result, an error, or retry it"
      : "needs approving or denying";
    throw new BylawError("invalid_decision", `${id} ${need}.`);
  }
  if (finished && "retry" in decision) {
    throw new BylawError("invalid_decision", `${run.id} has ended, so ${id} can only be given a result or an error.`);
  }
}

/** A sub-agent's call is unknown only once its run has ended, and a run is never driven past its ending. */
function checkRetry(call: CallState, tools: Toolbox): void {
  const tool = tools.get(call.tool)?.definition;
  if (!tool || !delegateOf(tool)) return;
  const message = `The agent behind ${call.id} has ended, so the call can only be given a result or an error.`;
  throw new BylawError("invalid_decision", message);
}

/** A decision that closes the call runs nothing, so it stands whatever has become of the tool. */
function checkToolUnchanged(call: CallState, tools: Toolbox, decision: Decision | undefined): void {
  const isOpen = call.outcome === "pending" || call.outcome === "unknown";
  if (!isOpen || call.fingerprint === undefined || (decision && outcomeOf(decision))) return;
  const tool = tools.get(call.tool);
  if (tool?.fingerprint === call.fingerprint) return;
  const change = tool ? "has changed" : "is gone";
  const message = `The tool ${call.tool} ${change} since ${call.id} was made. Restore it, or close the call or cancel the run.`;
  throw new BylawError("definition_changed", message);
}

function outcomeOf(decision: Decision, rule?: string): CallOutcome | undefined {
  if ("deny" in decision) return denial(rule, `A person denied this call. ${decision.deny}`.trimEnd());
  if ("result" in decision) return { outcome: "ok", result: decision.result };
  if ("error" in decision) return { outcome: "error", error: decision.error };
  return undefined;
}

function denial(rule: string | undefined, message: string): CallOutcome {
  return { outcome: "denied", error: message, ...(rule && { breach: { rule, message } }) };
}
