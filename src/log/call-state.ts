// Folds the events of one call into its present state.
import { equal, type Json } from "../base/json.ts";
import type { CallEnded, CallProposed, CallStarted, LogEvent } from "./events.ts";
import type { CallRecord } from "./history.ts";
import type { Call, Decision, Pending, Signature, Usage } from "./result.ts";
import { afterDecision, signatureOn } from "./signatures.ts";
import type { Logged } from "./steps.ts";

/** An approver was shown the arguments `from`, and changed them `to` others. */
export type Edit = { from: Json; to: Json };

/**
 * A person approved `args`. `isEdit` says that they wrote the arguments themselves, and `isUsed` that the approval was
 * for an earlier try, which someone has since asked to repeat.
 */
export type Approval = { signature: Signature; args: Json; isEdit: boolean; isUsed?: true };

/**
 * Decisions in the order that they were given. A call has several if it takes several people to approve it. `keptAt`
 * is as in `call.decided`.
 */
export type DecisionList = readonly (readonly [call: string, decision: Decision, keptAt?: number])[];

/** The user said yes to this question, about these arguments. */
export type Confirmation = { question?: string; args: Json };

export type CallState = CallRecord & {
  proposal: CallProposed & { run: string };
  /** The owner of the call's run. */
  owner?: string;
  ended?: CallEnded;
  /** Started, and neither ended nor paused. In a thread that has just been loaded, this means interrupted. */
  running: boolean;
  /** The call was started as an effect, in this runtime. */
  startedEffect: boolean;
  /** `args` came out of the tool's schema and were logged, so the tool must get exactly those. */
  argsAreFinal: boolean;
  /** What a person has yet to decide. */
  pending: readonly Pending[];
  edits: readonly Edit[];
  /** Those given since the latest edit, that one included. */
  approvals: readonly Approval[];
  /** The latest. */
  confirmation?: Confirmation;
  /** What the call has reserved of its limits. */
  reserves?: CallStarted["reserves"];
  /** The tool's fingerprint when the call paused, or started as an effect. */
  fingerprint?: string;
  /** The version of the rules when the call last paused. */
  heldUnder?: string;
  /** For a call that the runtime makes again for a duty: the try before it. */
  previousTry?: CallState;
  /** For a sub-agent: the decisions not yet handed to it, and what it has spent. */
  forward?: DecisionList;
  spent?: Usage;
};

export type CallEvent = Extract<LogEvent, { type: "call.started" | "call.paused" | "call.decided" | "call.ended" }>;

export function newCall(proposal: CallState["proposal"], position: number, owner?: string): CallState {
  const { call: id, tool, args, by, rule, withheld } = proposal;
  return {
    id,
    tool,
    args,
    by,
    rule,
    withheld,
    position,
    proposal,
    owner,
    outcome: "pending",
    started: false,
    running: false,
    startedEffect: false,
    argsAreFinal: false,
    pending: [],
    edits: [],
    approvals: [],
  };
}

export function applyToCall(call: CallState, event: CallEvent): void {
  switch (event.type) {
    case "call.started":
      Object.assign(call, { args: event.args, argsAreFinal: true, started: true, running: true, pending: [] });
      call.forward = undefined;
      call.fingerprint = event.fingerprint;
      call.startedEffect = event.fingerprint !== undefined;
      if (event.reserves) call.reserves = event.reserves;
      break;
    case "call.paused": {
      Object.assign(call, { running: false, pending: event.pending, fingerprint: event.fingerprint });
      const own = event.pending.find((pending) => pending.call === call.id);
      if (own) Object.assign(call, { args: own.args, argsAreFinal: true, rule: own.rule, heldUnder: event.policy });
      break;
    }
    case "call.decided": {
      const settled = call.pending.find((pending) => pending.call === event.call);
      const left = settled && afterDecision(settled, event.decision, call.owner);
      call.pending = call.pending.flatMap((pending) => (pending === settled ? (left ?? []) : pending));
      if (event.call === call.id) decide(call, event.decision, settled);
      else forward(call, event, settled);
      break;
    }
    case "call.ended":
      end(call, event);
      break;
  }
}

function decide(call: CallState, decision: Decision, settled: Pending | undefined): void {
  call.decision = decision;
  if ("confirm" in decision) call.confirmation = { question: settled?.question, args: call.args };
  if ("retry" in decision) {
    Object.assign(call, { outcome: "pending", ended: undefined, error: undefined });
    call.approvals = call.approvals.map((approval) => ({ ...approval, isUsed: true }));
  }
  if (!("approve" in decision)) return;
  const { args = call.args } = decision;
  const signature = settled ? signatureOn(settled, decision) : { rules: [] };
  const isEdit = !equal(args, call.args);
  call.approvals = [...(isEdit ? [] : call.approvals), { signature, args, isEdit }];
  if (isEdit) Object.assign(call, { edits: [...call.edits, { from: call.args, to: args }], args, argsAreFinal: false });
}

/** A signature says what it was given for, since the sub-agent's own run may be decided, and its call edited, meanwhile. */
function forward(call: CallState, event: Logged<"call.decided">, settled: Pending | undefined): void {
  const { call: id, decision, keptAt } = event;
  const given = settled?.needs && "approve" in decision ? { ...decision, shown: settled.args } : decision;
  call.forward = [...(call.forward ?? []), [id.slice(call.id.length + 1), given, keptAt]];
}

function end(call: CallState, ended: CallEnded & { at: number }): void {
  const { outcome, result, error, errorKind, repeats, breach, at: endedAt } = ended;
  Object.assign(call, { ended, outcome, result, error, errorKind, repeats, endedAt, running: false, pending: [] });
  if (breach) call.rule = breach.rule;
  const exposed = ended.exposed ?? breach?.exposed;
  if (exposed) call.exposed = exposed;
  if (ended.inner) call.inner = ended.inner;
  if (outcome === "unknown") {
    call.pending = [{ call: call.id, tool: call.tool, args: call.args, kind: "unknown", message: error }];
  }
  // Tries share an idempotency key, so this result is also the one that the earlier tries lacked.
  if (outcome === "ok") for (let tried = call.previousTry; tried; tried = tried.previousTry) tried.errorKind = "failed";
}

/** For a call that ends within its run. A client is sent its calls only when the run is done, so it will never make this one. */
export function releaseUnsent({ reserves }: CallState): Pick<CallEnded, "releases"> | undefined {
  return reserves?.isHandOver && { releases: reserves.key };
}

const NOT_SHOWN = "(not shown)";

/** The call's arguments as a model may see them. */
export function shownArgs({ args, withheld }: CallState): Json {
  return withheld ? NOT_SHOWN : args;
}

/** The call's error as a model may see it. An error often quotes the arguments. */
export function shownError({ error = "", withheld }: CallState): string {
  return withheld ? NOT_SHOWN : error;
}

/** The call as a run's result shows it. */
export function toCall({ id, tool, args, by, outcome, result, error, rule, decision }: CallState): Call {
  const call: Call = { id, tool, args, by, outcome };
  if (result !== undefined) call.result = result;
  if (error !== undefined) call.error = error;
  if (rule !== undefined) call.rule = rule;
  if (decision !== undefined) call.decision = decision;
  return call;
}
