// What the parts of the loop share while one process drives one run.
import type { Thread } from "../log/thread.ts";
import type { Model } from "../models/model.ts";
import type { Reviewer } from "../review/reviewer.ts";
import type { Store } from "../stores/store.ts";
import type { Definition } from "./definition.ts";
import type { Journal } from "./journal.ts";

/** A model, with the hash of all that its requests begin with. */
export type Candidate = { model: Model; prefix: string };

/** Anything that must outlast the process is in `thread`. */
export type Run = {
  readonly agent: Definition;
  readonly store: Store;
  readonly journal: Journal;
  readonly thread: Thread;
  readonly reviewer: Reviewer;
  /** Asks the run to stop between steps, and stay unfinished. */
  readonly drain: AbortSignal | undefined;
  /** The model in use, then those to fall back to. */
  models: readonly Candidate[];
  /** Whether the latest reply's text has gone out as `text.delta`. */
  shown: boolean;
  /** The models' warnings that have been logged, each once. */
  readonly warned: Set<string>;
};

/** Enough for the decisions that do nothing, which a replay takes again. */
export type Standing = Pick<Run, "agent" | "thread">;

export function principlesOf({ agent, thread }: Standing): string[] {
  return [...(agent.options.principles ?? []), ...(thread.run.principles ?? [])];
}

/** Whether a check may turn down any answer, so that no text can be shown as it comes. */
export function checksAnswers(run: Run): boolean {
  const { rules, output } = run.agent;
  return rules.guardsAnswers || rules.output !== undefined || output !== undefined || principlesOf(run).length > 0;
}
