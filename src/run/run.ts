// What the parts of the loop share while one process drives one run.
import { describeFault } from "../base/errors.ts";
import type { CallVerdict } from "../check/call.ts";
import type { CallState } from "../log/call-state.ts";
import type { CallOutcome } from "../log/events.ts";
import type { Failure, Pending } from "../log/result.ts";
import type { Denial } from "../log/run-state.ts";
import type { Thread } from "../log/thread.ts";
import type { ToolChoice } from "../models/model.ts";
import type { Store } from "../stores/store.ts";
import { toolNotices } from "../tools/toolbox.ts";
import type { Candidate, CompiledAgent } from "./compiled.ts";
import type { Journal } from "./journal.ts";

/** Anything that must outlast the process is in `thread`. */
export type Run = {
  readonly agent: CompiledAgent;
  readonly store: Store;
  readonly journal: Journal;
  readonly thread: Thread;
  readonly constraints: Constraints;
  /** For a sub-agent's run: the denials that stand in its parent's. */
  readonly parentDenials: readonly Denial[];
  /** Asks the run to stop between steps, and stay unfinished. */
  readonly drain: AbortSignal | undefined;
  /** The model in use, then those to fall back to. */
  models: readonly Candidate[];
  /** Whether the latest reply's text has gone out as `text.delta`. */
  shown: boolean;
  /** The models' warnings that have been logged, each once. */
  readonly warned: Set<string>;
};

/** What the caller of one run demands on top of the agent's policy. Each can only restrict the run. */
export type Constraints = {
  /** The tool choice for a request in which no duty forces one. */
  toolChoice?(thread: Thread): ToolChoice;
  /** Gives what to tell the model, if it must make a call before it may answer. */
  demandCall?(thread: Thread): string | undefined;
  /** Gives what to tell the model, if it may not make this call in this reply. */
  refuseCall?(thread: Thread, call: CallState): string | undefined;
  /** Hears each verdict on a call. Gives an outcome to end the call with, in place of starting or pausing it. */
  endCall?(verdict: CallVerdict, log: Recorder): CallOutcome | undefined;
  /** False if no question can reach the user. A call that needs confirmation is then denied. */
  canAskUser?: boolean;
  /** Gives the run's ending in place of a pause, if it cannot wait for these decisions. */
  insteadOfPause?(pending: readonly Pending[]): Failure | undefined;
  /** The tools whose arguments are the final answer, and so must pass an answer's checks. */
  answerTools?: readonly string[];
};

/** Where a check writes its events, and what stops it: the run's journal, or the context of one call. */
export type Recorder = Pick<Journal, "record" | "signal">;

/** Only before the run's first reply, so that a resumed run does not say it again. */
export function logSchemaFaults({ agent, journal, thread }: Run): void {
  for (const notice of thread.run.reply ? [] : toolNotices(agent.policy.tools)) {
    journal.record({ type: "warning", code: "schema_loosened", message: describeFault(notice) });
  }
}
