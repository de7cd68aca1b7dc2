// Brings a stored run up to date before it goes on: what a crash left, what has lapsed, and what people decided.
import { BylawError, type Fault, messageOf, type Path } from "../base/errors.ts";
import { equal, isObject, toJsonStrictly } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import type { Policy } from "../check/policy.ts";
import type { CallState, DecisionList } from "../log/call-state.ts";
import type { CallOutcome, EventBody } from "../log/events.ts";
import { failedAfterActing, isOpen } from "../log/history.ts";
import type { Decision, Pending } from "../log/result.ts";
import { hasFinished, type RunState } from "../log/run-state.ts";
import { type Approving, isMet } from "../log/signatures.ts";
import { breachOfHolders, rulesOf } from "../log/steps.ts";
import type { Thread } from "../log/thread.ts";
import type { Redactor } from "../redact/redactor.ts";
import { readResult } from "../tools/result.ts";
import { ToolResult } from "../tools/tool.ts";
import { hasFingerprint, type Toolbox } from "../tools/toolbox.ts";
import { underRulesInForce } from "./approvals.ts";
import type { Journal } from "./journal.ts";

export type Decisions = Readonly<Record<string, Decision>>;

const isTrue = shape.kind("true", (value) => value === true);
const argsShape: shape.Shape = (value, path) => {
  const [fault] = [...shape.object(value, path), ...shape.json(value, path)];
  try {
    if (!fault) toJsonStrictly(value);
    return fault ? [fault] : [];
  } catch (error) {
    return [{ path, message: messageOf(error) }];
  }
};
const FORMS: Record<string, Record<string, shape.Shape>> = {
  approve: { approve: isTrue, args: argsShape, shown: shape.json },
  confirm: { confirm: isTrue, question: shape.text },
  deny: { deny: shape.text },
  result: { result: shape.json },
  error: { error: shape.text },
  retry: { retry: isTrue },
};

export function decisionShape(value: unknown, path: Path): Fault[] {
  const form = isObject(value) && Object.entries(FORMS).find(([key]) => value[key] !== undefined)?.[1];
  if (form) return shape.fields({ ...form, by: shape.text, roles: shape.listOf(shape.text) })(value, path);
  return [
    {
      path,
      message: "must be { approve: true }, { confirm: true }, { deny }, { result }, { error } or { retry: true }.",
    },
  ];
}

/**
 * Logs `resumed` and the decisions, or throws and logs nothing: `invalid_decision` for the caller's mistake,
 * `already_decided` for one that came too late, `definition_changed` if a waiting call's tool has changed. Denials and
 * lapses run nothing, so they are logged even then. That gives false, and the run must pause again.
 */
export async function applyDecisions(
  journal: Journal,
  run: RunState,
  policy: Policy,
  decisions: DecisionList,
  resumed: Extract<EventBody, { type: "run.resumed" }>,
): Promise<boolean> {
  const { thread } = journal;
  const { tools } = policy;
  const finished = hasFinished(run);
  const latest = new Map(decisions.map(([id, decision]) => [id, decision]));
  const calls = thread.callsOf(run);
  const cutOff = calls.filter((call) => call.running && !mayRunAgain(call, tools));
  // The run does not wait for an effect that left no result, but a person may supply one at any time.
  const lackResults = calls.filter((call) => failedAfterActing(call) && latest.has(call.id));
  const pending = [...thread.pendingOf(run), ...[...cutOff, ...lackResults].map(asUnknown)];
  checkDecisions(thread, run, policy, pending, decisions);
  // Worked out before anything is logged, so that a decision and the ending that it brings are stored together.
  const lapsed = new Set(pending.filter((waiting) => hasLapsedBefore(waiting, decisions)).map(({ call }) => call));
  const outcomes = new Map<string, CallOutcome>();
  for (const waiting of pending) {
    const decision = latest.get(waiting.call);
    if (decision && closesCall(decision)) outcomes.set(waiting.call, await outcomeOf(decision, waiting, tools));
  }

  const closed = new Set([...lapsed, ...outcomes.keys()]);
  // Only a request brings a gateway run's tools, so they are compared when one takes the run up.
  const hasTools = run.kind !== "gateway" || resumed.request !== undefined;
  const changed = !finished && hasTools && calls.find((call) => !closed.has(call.id) && hasToolChanged(call, tools));
  const onlyCloses = closed.size > 0 && decisions.every(([id]) => closed.has(id));
  if (changed && !(onlyCloses && run.ending && resumed.request === undefined)) throw toolChanged(changed, tools);

  if (!finished) journal.record(resumed);
  if (!finished && thread.midReply) journal.record({ type: "reply.dropped", reason: "The process stopped." });
  for (const call of cutOff) endCall(journal, call, { outcome: "unknown", error: CUT_OFF });
  for (const waiting of pending) {
    const own = decisions.filter(([id]) => id === waiting.call);
    if (lapsed.has(waiting.call)) logLapse(journal, waiting);
    else settle(journal, policy, waiting, own, outcomes.get(waiting.call));
  }
  return !changed;
}

/** Throws `invalid_decision` or `already_decided` unless each decision answers one of `pending`. */
export function checkDecisions(
  thread: Thread,
  run: RunState,
  policy: Policy,
  pending: readonly Pending[],
  decisions: DecisionList,
): void {
  for (const [id, decision] of decisions) {
    checkDecision(thread, run, pending, id, decision);
    // A sub-agent's decisions were checked, and logged, by its parent.
    if (policy.redactor && !run.parent) checkEdit(policy.redactor, id, decision);
    if ("retry" in decision && isOwn(id)) checkRetry(thread.call(id), policy.tools);
  }
}

/** Logs an approval, a confirmation or a denial that was checked, and kept, at `keptAt`. */
export function logKept(journal: Journal, policy: Policy, waiting: Pending, decision: Decision, keptAt: number): void {
  const outcome = "deny" in decision ? deniedBy(decision, waiting) : undefined;
  settle(journal, policy, waiting, [[waiting.call, decision, keptAt]], outcome);
}

/** For one of the run's own calls. */
export function logLapse(journal: Journal, waiting: Pending): void {
  const message = waiting.kind === "confirmation" ? NOT_CONFIRMED : NOT_APPROVED;
  endCall(journal, journal.thread.call(waiting.call), denial(waiting, message));
}

export function lapsedBefore(run: string, call: string): BylawError {
  return new BylawError("already_decided", `The wait for ${call} of ${run} lapsed before this decision arrived.`);
}

/** False for a call inside a sub-agent, which the sub-agent's own resume settles. */
export function isOwn(call: string): boolean {
  return !call.includes("/");
}

/** A decision that was kept counts from when it was given. */
function hasLapsedBefore({ call, expiresAt = Infinity }: Pending, decisions: DecisionList): boolean {
  const keptAt = decisions.findLast(([id]) => id === call)?.[2];
  return isOwn(call) && expiresAt <= (keptAt ?? Date.now());
}

/** Logs one call's decisions, and the `outcome` that they give it if they close it. */
function settle(journal: Journal, policy: Policy, waiting: Pending, own: DecisionList, outcome?: CallOutcome): void {
  if (!outcome) logRulesInForce(journal, policy, waiting, own.length > 0);
  for (const [call, decision, keptAt] of own)
    journal.record({ type: "call.decided", call, decision: withoutShown(decision), ...(keptAt && { keptAt }) });
  if (!outcome || !isOwn(waiting.call)) return;
  const call = journal.thread.call(waiting.call);
  // A person has found that the call had no effect, so it no longer counts against its limits.
  const releases = own.some(([, each]) => "error" in each) && call.reserves && { releases: call.reserves.key };
  endCall(journal, call, { ...outcome, ...releases });
}

function endCall(journal: Journal, call: CallState, given: CallOutcome): void {
  const outcome = afterEarlierTry(call, given);
  const version = outcome.breach && call.heldUnder && { heldUnder: call.heldUnder };
  journal.record({ type: "call.ended", call: call.id, tool: call.tool, ...outcome, ...version });
}

/** Refusing to run an effect again does not say what came of its earlier try, so that is asked again. */
function afterEarlierTry({ startedEffect }: CallState, outcome: CallOutcome): CallOutcome {
  if (outcome.outcome !== "denied" || !startedEffect) return outcome;
  return { outcome: "unknown", error: `The call was not run again. ${outcome.error}` };
}

/** Logs what a call now waits for, if its rules have been edited. One that has all its signatures stops waiting. */
function logRulesInForce(journal: Journal, policy: Policy, logged: Pending, isDecided: boolean): void {
  const { thread } = journal;
  const current = underRulesInForce(logged, policy, thread.run.owner);
  if (equal(logged, current)) return;
  const call = thread.call(logged.call.split("/")[0] as string);
  const left = isMet(current) && !isDecided ? [] : current;
  const pending = call.pending.flatMap((each) => (each.call === logged.call ? left : each));
  const { id, tool, fingerprint = "" } = call;
  journal.record({ type: "call.paused", call: id, tool, pending, fingerprint, policy: policy.version.hash });
}

/** `shown` has been checked, and repeats the arguments that the pause has logged. */
function withoutShown(decision: Decision): Decision {
  const { shown: _shown, ...kept } = decision as Approving;
  return kept;
}

const NOT_APPROVED = "Nobody approved this call in time, so the approval lapsed.";
const NOT_CONFIRMED = "The user did not confirm this call in time.";
const CUT_OFF = "The process stopped while the tool was running.";

function mayRunAgain(call: CallState, tools: Toolbox): boolean {
  const tool = tools.get(call.tool);
  return !call.startedEffect || tool?.definition.idempotent === true || tool?.kind === "agent";
}

function asUnknown({ id, tool, args }: CallState): Pending {
  return { call: id, tool, args, kind: "unknown" };
}

const SETTLED_BY = {
  approval: { keys: ["approve", "deny"], need: "needs approving or denying" },
  confirmation: {
    keys: ["confirm", "deny"],
    need: "needs the user's confirmation: give { confirm: true } or { deny }",
  },
  unknown: {
    keys: ["result", "error", "retry"],
    need: "has an unknown outcome: give its result, an error, or retry it",
  },
};

function checkDecision(
  thread: Thread,
  run: RunState,
  pending: readonly Pending[],
  id: string,
  decision: Decision,
): void {
  const waiting = pending.find(({ call }) => call === id);
  if (!waiting) {
    const call = thread.callsOf(run).find((each) => each.id === id.split("/")[0]);
    if (call?.error === NOT_APPROVED || call?.error === NOT_CONFIRMED) throw lapsedBefore(run.id, id);
    if (call?.fingerprint !== undefined || call?.decision) {
      // Whoever confirms may be a server's caller, who must not learn an approver's name.
      const mayName = !("confirm" in decision) || (call.decision && "confirm" in call.decision);
      const by = mayName && call.decision?.by ? ` by ${call.decision.by}` : "";
      throw new BylawError("already_decided", `${id} of ${run.id} no longer waits: it has been settled${by}.`);
    }
    const ids = pending.map((each) => each.call);
    const cure = ids.length > 0 ? ` It waits on ${ids.join(", ")}.` : "";
    throw new BylawError("invalid_decision", `${run.id} is not waiting on a call ${JSON.stringify(id)}.${cure}`);
  }
  const { keys, need } = SETTLED_BY[waiting.kind];
  if (!keys.some((key) => key in decision)) throw new BylawError("invalid_decision", `${id} ${need}.`);
  if ("confirm" in decision && (decision.question ?? waiting.question) !== waiting.question) {
    throw new BylawError("already_decided", `${id} of ${run.id} now asks another question.`);
  }
  if (hasFinished(run) && "retry" in decision) {
    throw new BylawError("invalid_decision", `${run.id} has ended, so ${id} can only be given a result or an error.`);
  }
}

export function checkEdit(redactor: Redactor, id: string, decision: Decision): void {
  if (!("args" in decision) || decision.args === undefined || redactor.json(decision.args) === decision.args) return;
  const message = `The edit of ${id} holds a value that is redacted, so the tool would not get what you wrote.`;
  throw new BylawError("invalid_decision", message);
}

/** A sub-agent's call is unknown only once its run has ended, and a run is never driven past its ending. */
function checkRetry(call: CallState, tools: Toolbox): void {
  if (tools.get(call.tool)?.kind !== "agent" && !failedAfterActing(call)) return;
  const what = failedAfterActing(call) ? `${call.id} has had its effect` : `The agent behind ${call.id} has ended`;
  throw new BylawError("invalid_decision", `${what}, so the call can only be given a result or an error.`);
}

/** Whether an open call's tool is gone, or has another schema than when the call paused or started. */
export function hasToolChanged(call: CallState, tools: Toolbox): boolean {
  if (!isOpen(call) || call.fingerprint === undefined) return false;
  const tool = tools.get(call.tool);
  return !tool || !hasFingerprint(tool, call.fingerprint);
}

function toolChanged({ id, tool }: CallState, tools: Toolbox): BylawError {
  const change = tools.has(tool) ? "has changed" : "is gone";
  const message = `The tool ${tool} ${change} since ${id} was made. Restore it, or close the call or cancel the run.`;
  return new BylawError("definition_changed", message);
}

type Closing = Exclude<Decision, { approve: true } | { confirm: true } | { retry: true }>;

function closesCall(decision: Decision): decision is Closing {
  return !("approve" in decision || "confirm" in decision || "retry" in decision);
}

/** A result is read as if the tool had returned it, so one that fails `output` says only that the effect happened. */
async function outcomeOf(decision: Closing, waiting: Pending, tools: Toolbox): Promise<CallOutcome> {
  if ("deny" in decision) return deniedBy(decision, waiting);
  if ("result" in decision) return readResult(tools.get(waiting.tool), new ToolResult({ value: decision.result }));
  return { outcome: "error", errorKind: "failed", error: decision.error };
}

function deniedBy({ deny }: { deny: string }, waiting: Pending): CallOutcome {
  const { question, message } = waiting;
  const lead =
    question === undefined
      ? "A person denied this call."
      : `The user was asked ${JSON.stringify(question)}, and did not confirm.`;
  // An approval's message is for the approver, and a confirmation's for the model.
  return denial(waiting, [lead, deny, question !== undefined && message].filter(Boolean).join(" "));
}

function denial(waiting: Pending, message: string): CallOutcome {
  const rules = rulesOf(waiting);
  return { outcome: "denied", error: message, ...(rules.length > 0 && { breach: breachOfHolders(rules, message) }) };
}
