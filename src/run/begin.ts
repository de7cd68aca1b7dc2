// The events with which a run starts or resumes, and the reasons for which it may not.
import { BylawError } from "../base/errors.ts";
import { isRunId } from "../base/hash.ts";
import { toJson } from "../base/json.ts";
import { withInherited } from "../check/inherit.ts";
import type { EventBody, HistoryImported, LogEvent, RunStarted, Warning } from "../log/events.ts";
import { hasFinished, type RunState } from "../log/run-state.ts";
import type { RunSummary } from "../log/summary.ts";
import { receiverOf } from "../notify/receiver.ts";
import type { Store } from "../stores/store.ts";
import { checkApprovals, isOutdated } from "./approvals.ts";
import type { CompiledAgent } from "./compiled.ts";
import { storedHistory } from "./continuation.ts";
import { applyDecisions, type Decisions } from "./decisions.ts";
import { type DirectCall, isForProxy, logDirectCall } from "./direct.ts";
import { pauseAgain, runIn } from "./ending.ts";
import { assertOwner, type Claim, toLogged } from "./identity.ts";
import type { Journal } from "./journal.ts";
import { collectKept, takeKept } from "./kept.ts";
import type { RunOptions } from "./options.ts";
import { refuseWasted } from "./preview.ts";
import type { Delegation } from "./sub-agent.ts";
import { decisionsFor, logDeclining, type UserReply } from "./user-reply.ts";

/** Logs how a run starts or resumes, and gives the run, or throws. */
export type Begin = (journal: Journal) => RunState | Promise<RunState>;

/** The options of a run that go into its `run.started`. */
const LOGGED_OPTIONS = [
  "context",
  "principles",
  "attachments",
  "owner",
  "parent",
  "said",
  "lastAnswer",
  "exposed",
  "inherits",
  "kind",
  "request",
  "retries",
  "conversation",
  "user",
] as const;

export type StartOptions = RunOptions &
  Pick<RunStarted, (typeof LOGGED_OPTIONS)[number]> & {
    /** With one, a new run is started even if the thread waits for a confirmation, and so finds the thread busy. */
    id?: string;
    /** A conversation that happened elsewhere, for the run to continue. */
    history?: readonly LogEvent[];
    /** What to store in place of `history`, where earlier runs hold most of it. */
    imported?: HistoryImported;
    /** For a run with no model: the call that it is to decide and make. */
    call?: DirectCall;
    /** For a check: the reply that holds its call, with what is known of that reply's calls. */
    events?: readonly EventBody[];
    /** What operators should know of how the run was asked for. */
    warnings?: readonly Warning[];
  };

/** What a paused run goes on with: decisions, or the message that the user sent in reply to its question. */
export type ResumeInput = {
  decisions?: Decisions;
  /** As in `ResumeOptions`. */
  strict?: boolean;
  reply?: UserReply;
  /** The hash of the client's request that takes up a gateway or an MCP run. Without one, the run is left to that client. */
  request?: string;
  /** What operators should know of that request. */
  warnings?: readonly Warning[];
};

/** A variant that drives the run in the agent's place. Waiting calls must match its tools. */
type Variant = { agent?: CompiledAgent };

export function starting(agent: CompiledAgent, input: string, name: string, options: StartOptions): Begin {
  const given = Object.fromEntries(LOGGED_OPTIONS.map((key) => [key, options[key]]));
  const receiver = agent.options.notify && receiverOf(agent.identity);
  const details = toJson({ ...toLogged(agent.identity), receiver, ...given }) as object;
  const { history, call, warnings = [] } = options;
  return (journal) => {
    const last = journal.thread.runs.at(-1);
    if (last && !hasFinished(last)) {
      const state = last.ending ? "paused" : "unfinished";
      throw new BylawError("thread_busy", `The thread has a ${state} run, ${last.id}. Resume or cancel that first.`);
    }
    // Starting afresh would hide the earlier run's calls from the rules.
    if (!last && !agent.options.store && isRunId(options.thread ?? "")) throw forgottenThread(name);
    journal.record({ type: "run.started", thread: name, input, ...details });
    if (history) {
      const type = "history.imported";
      journal.record(
        { type, events: history },
        Date.now(),
        options.imported ?? { type, events: storedHistory(history) },
      );
    }
    for (const warning of warnings) journal.record({ type: "warning", ...warning });
    if (call) logDirectCall(journal, call);
    for (const event of options.events ?? []) journal.record(event);
    return journal.thread.run;
  };
}

export function resuming(agent: CompiledAgent, store: Store, id: string, given: ResumeInput & Variant): Begin {
  const { decisions = {}, reply, request, warnings = [] } = given;
  return async (journal) => {
    const { thread } = journal;
    const run = runIn(thread, id);
    // Anyone may read a finished run's result.
    if (!hasFinished(run) || Object.keys(decisions).length > 0) assertMayDrive(agent, run, "program");
    if (!hasFinished(run) && run.inherits) {
      throw new BylawError("wrong_agent", `${id} is bound by its parent's guards. Resume ${run.parent?.run}.`);
    }
    const replied = reply && decisionsFor(reply, thread, run, agent.options.confirmWith);
    const { policy } = given.agent ?? agent;
    const decided = toJson(replied?.decisions ?? decisions) as Decisions;
    // A run that was interrupted, or is queued for a worker, may have decisions kept for it. They came first.
    const collected = run.ending ? undefined : await collectKept(store, journal);
    if (collected) takeKept(journal, policy, collected.kept);
    checkApprovals(thread.pendingOf(run), decided, policy, run);
    if (given.strict) await refuseWasted({ agent, store, thread }, id, decided);
    const mayGoOn = await applyDecisions(
      journal,
      run,
      policy,
      Object.entries(decided),
      resumed(agent, run, { request }),
    );
    if (!hasFinished(run)) for (const warning of warnings) journal.record({ type: "warning", ...warning });
    if (reply && replied?.isDeclined) logDeclining(journal, reply);
    const isForClient = (run.kind === "gateway" || isForProxy(thread, run)) && request === undefined;
    if ((isForClient || !mayGoOn) && !run.ending) await pauseAgain(store, journal);
    await collected?.reopen();
    return run;
  };
}

/** Starts a sub-agent's run or, if its call was begun before, resumes it. */
export function delegated(agent: CompiledAgent, { input, decisions = [], inherited, ...options }: Delegation): Begin {
  const ids = inherited.flatMap(({ guards }) => guards.map((guard) => guard.id));
  // Its parent's redaction binds it as a guard does, so it too lets the run go on only through the parent.
  const inherits = ids.length > 0 || options.redactor ? ids : undefined;
  return async (journal) => {
    const { thread } = journal;
    if (thread.length === 0) return starting(agent, input, options.id, { ...options, inherits })(journal);
    const { run } = thread;
    // An unnamed run belongs to its call, and was checked with its parent.
    if (run.agent !== undefined && !hasFinished(run)) assertMayDrive(agent, run, "program");
    const waiting = thread.pendingOf(run);
    const due = decisions.filter(([id, decision]) =>
      waiting.some((each) => each.call === id && !isOutdated(each, decision)),
    );
    // Format 1 did not log `said`.
    const said = thread.said.length === 0 ? options.said : undefined;
    const policy = withInherited(agent.policy, inherited);
    const mayGoOn = await applyDecisions(journal, run, policy, due, resumed(agent, run, { said }));
    // What the user has written in place of confirming is for the sub-agent too.
    const replies = hasFinished(run) ? [] : (options.said?.slice(thread.said.length) ?? []);
    for (const text of replies) logDeclining(journal, { text, context: options.context });
    if (!mayGoOn) await pauseAgain(options.store, journal);
    return run;
  };
}

export function assertMayDrive({ identity }: CompiledAgent, run: RunSummary | RunState, claim: Claim): void {
  const status = "status" in run ? run.status : run.ending?.status;
  // One that has failed may have left an outcome to record.
  if (run.kind === "gateway" && (status === undefined || status === "running" || status === "done")) {
    throw new BylawError("gateway_run", `${run.id} answers a client of the gateway, and is not waiting for anyone.`);
  }
  if (run.kind === "check") throw new BylawError("wrong_agent", `${run.id} only checked a call, so it cannot go on.`);
  // A sub-agent's run is in its parent's store without being the parent's, so only an exact match may take it.
  assertOwner(identity, run, run.parent ? "recovery" : claim);
}

type RunResumed = Extract<EventBody, { type: "run.resumed" }>;

function resumed(agent: CompiledAgent, run: RunState, given: Pick<RunStarted, "said" | "request">): RunResumed {
  const { definition } = toLogged(agent.identity);
  const changed = definition?.hash === run.definition?.hash ? undefined : definition;
  const details = toJson({ agent: run.agent, parent: run.parent, ...given, definition: changed }) as object;
  return { type: "run.resumed", ...details };
}

function forgottenThread(name: string): BylawError {
  const cause = `The thread ${name} is gone, because the default store forgets a finished run whose thread has no name.`;
  return new BylawError(
    "thread_not_found",
    `${cause} Pass a "thread" from the first run on, or give the agent a store.`,
  );
}
