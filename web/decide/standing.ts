// How a question stands on the server, which knows more than the run's own events: the decisions that are kept for it,
// the rules and tools in force, and what its sub-agents did.
import { useContext, useRef, useState } from "preact/hooks";
import type { Question } from "../../src/log/steps.ts";
import type { QuestionState, RunSummary } from "../../src/server/api.ts";
import { Agent } from "../api/agent.ts";
import { request, runPath } from "../api/client.ts";
import { useRepeat, useRevision } from "../api/poll.ts";

export type Standing = QuestionState & {
  /** Until then, all that is known is what the page has of the run. */
  isRead: boolean;
  hasFailed?: boolean;
  reread(): Promise<QuestionState>;
};

export type StandingProps = {
  run: RunSummary;
  question: Question;
  /** How the inbox last read the question to stand. It reads many in one request, and again when their runs change. */
  given?: QuestionState;
  /** On a page that follows the run's events: changes with each event of the call. */
  version?: unknown;
};

/**
 * The end of a call changes no summary, so the inbox would not hear of it until the run stops. It therefore follows a
 * call that has just started for this many polls.
 */
const MOST_POLLS = 3;

export function useStanding({ run, question, given, version }: StandingProps): Standing {
  // `over` is the given state that the read came after.
  const [read, setRead] = useState<{ state?: QuestionState; over?: QuestionState; hasFailed?: true }>({});
  const isGivenNewer = given && given !== read.over && (!given.isOpen || read.state?.isOpen !== false);
  const state = isGivenNewer ? given : read.state;
  const reads = useRef(0);
  const polls = useRef(0);
  const isAtWork = run.status === "running";
  // The run's own events lack the decisions that are kept for it, and what its sub-agents do.
  const revision = useRevision();
  const changed = given ? given.outcome?.status : isAtWork && revision;

  async function reread(signal?: AbortSignal): Promise<QuestionState> {
    const number = ++reads.current;
    const path = `${runPath(run.id)}/questions/${encodeURIComponent(question.id)}`;
    const state = await request<QuestionState>(path, { signal });
    if (number === reads.current) setRead({ state, over: given });
    return state;
  }

  useRepeat(
    async (signal) => {
      if (state?.outcome && !isUnderWay(state)) return "done";
      if (!given) return reread(signal).then(() => "done");
      if (!isAtWork || !hasItsTurn(state) || ++polls.current > MOST_POLLS) return "done";
      return hasItsTurn(await reread(signal)) ? "again" : "done";
    },
    () => setRead((before) => ({ ...before, hasFailed: true })),
    [run.status, run.updatedAt, question.isOpen, question.latest?.signed?.length, useContext(Agent), version, changed],
  );

  const { isOpen, decision, latest: pending = question.pending } = question;
  const known = state && (isOpen || !state.isOpen) ? state : { isOpen, decision, pending };
  return { ...known, isRead: state !== undefined, hasFailed: read.hasFailed, reread };
}

export function isUnderWay({ outcome }: QuestionState): boolean {
  return outcome?.status === "kept" || outcome?.status === "waiting" || outcome?.status === "running";
}

function hasItsTurn(state?: QuestionState): boolean {
  return state?.outcome?.status === "waiting" || state?.outcome?.status === "running";
}
