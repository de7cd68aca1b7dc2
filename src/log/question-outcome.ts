// What became of a call once a question about it had closed, with or without a decision.
import type { Json } from "../base/json.ts";
import type { ErrorKind, LogEvent } from "./events.ts";
import type { Pending } from "./result.ts";
import type { CallStep, Logged, Question } from "./steps.ts";
import type { Timeline } from "./timeline.ts";

export const QUESTION_OUTCOMES = [
  // The call may still run.
  ...(["kept", "waiting", "running", "asks_again"] as const),
  // It ran here, or is the client's to run.
  ...(["ran", "failed", "unknown", "handed_over"] as const),
  // It will not run.
  ...(["denied", "invalid", "lapsed", "cancelled"] as const),
] as const;

export type QuestionOutcome = {
  status: (typeof QUESTION_OUTCOMES)[number];
  result?: Json;
  /** Why the call failed or did not run. */
  message?: string;
  errorKind?: ErrorKind;
  /** The rule that denied it. */
  rule?: string;
  /** What it asks for now. */
  asks?: Pending["kind"];
};

/** For a closed question about one of the run's own calls. A sub-agent's call ends in the sub-agent's run. */
export function outcomeOfQuestion(timeline: Timeline, question: Question): QuestionOutcome {
  const step = stepOf(timeline, question);
  const { seq } = askedBy(timeline, question);
  const next = nextQuestion(timeline, question);
  const nextSeq = next ? askedBy(timeline, next).seq : Infinity;
  const ended = step.events.find(
    (event): event is Logged<"call.ended"> => event.type === "call.ended" && seq < event.seq && event.seq <= nextSeq,
  );
  if (ended) return outcomeOfEnding(ended, question);
  if (next) return { status: "asks_again", asks: next.pending.kind };
  if (step.state === "handedOver") return { status: "handed_over" };
  return { status: step.state === "running" ? "running" : "waiting" };
}

/** The question that the same call asked after this one. */
export function nextQuestion(timeline: Timeline, question: Question): Question | undefined {
  const { questions } = stepOf(timeline, question);
  return questions.slice(questions.indexOf(question) + 1).find(({ pending }) => pending.call === question.pending.call);
}

/** The event that raised a question. Its `seq` is the first part of the question's id. */
export function askedBy(timeline: Timeline, question: Question): LogEvent {
  return stepOf(timeline, question).events.find(({ seq }) => question.id.startsWith(`${seq}:`)) as LogEvent;
}

function stepOf({ calls }: Timeline, { pending }: Question): CallStep {
  return calls.get(pending.call.split("/")[0] as string) as CallStep;
}

function outcomeOfEnding(ended: Logged<"call.ended">, { decision, pending }: Question): QuestionOutcome {
  const { outcome, result, error: message, errorKind, breach, policy, at } = ended;
  if (outcome === "ok") return { status: "ran", result };
  if (outcome === "error") return { status: "failed", message, errorKind };
  // A denial by the checker names its version of the rules. A retry that lapses leaves the outcome unknown.
  const isLapse = !decision && policy === undefined && outcome !== "cancelled" && at >= (pending.expiresAt ?? Infinity);
  return isLapse ? { status: "lapsed" } : { status: outcome, message, rule: breach?.rule };
}
