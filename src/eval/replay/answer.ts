// Compares the stored verdict on an answer with today's.
import { type AnswerVerdict, checkAnswer, type Draft } from "../../check/answer.ts";
import { withArguments } from "../../check/duties.ts";
import type { LogEvent } from "../../log/events.ts";
import type { ReplayState, Ruling } from "./changes.ts";
import type { Step } from "./steps.ts";

const NONE: Ruling = { verdict: "none" };

/** `draft` is the answer that the run would have today, if any. */
export async function replayAnswer(state: ReplayState, step: Step, draft: Draft | undefined): Promise<void> {
  const stored = storedAnswer(step.events);
  if (!stored) return;
  if (draft?.text === stored.text) return compare(state, draft, stored.was, step);
  state.findings.add({ subject: "answer", text: stored.text }, stored.was, NONE);
  if (draft) await replayNewAnswer(state, draft, step.at);
  else state.findings.stop("The model would be asked again, and no further reply is stored.");
}

/** For an answer that the stored run never had. */
export function replayNewAnswer(state: ReplayState, draft: Draft, at: number): Promise<void> {
  return compare(state, draft, NONE, { at, events: [] });
}

async function compare(
  state: ReplayState,
  draft: Draft,
  was: Ruling,
  step: Pick<Step, "at" | "events">,
): Promise<void> {
  const { policy, thread, findings } = state;
  const subject = { subject: "answer", text: draft.text } as const;
  const verdict = await checkAnswer(policy, thread, draft, findings.ports(step.at, step.events));
  const now = rulingOf(verdict, draft);
  const isAccepted = verdict.outcome === "accepted";
  if (now.verdict !== was.verdict) {
    findings.add(subject, was, now);
    findings.stop(isAccepted ? "The run would end with this answer." : "No rewrite of this answer is stored.");
  }
  if (isAccepted) findings.addRemarks(subject, now, verdict, step.events);
}

function rulingOf(verdict: AnswerVerdict, { owed: [duty] }: Draft): Ruling {
  if (verdict.outcome === "accepted") return { verdict: "accepted" };
  if (!duty) return { verdict: "rejected", message: verdict.critique ?? verdict.message, ...verdict.breach };
  return {
    verdict: "rejected",
    rule: duty.rule,
    message: `A call of ${duty.tool}${withArguments(duty.args)} is owed.`,
  };
}

/** Nothing for a draft whose checks were cut off. */
function storedAnswer(events: readonly LogEvent[]): { text: string; was: Ruling } | undefined {
  const text = events.find((event) => event.type === "draft")?.text ?? "";
  const rule = events.filter((event) => event.type === "review").findLast((each) => !each.acceptable)?.rule;
  for (const event of events) {
    if (event.type === "note" && event.reason !== "duty") return { text, was: { verdict: "rejected", rule } };
    if (event.type !== "run.ended") continue;
    if (event.ending.status === "done") return { text: event.ending.text, was: { verdict: "accepted" } };
    if (event.ending.status === "rejected") return { text, was: { verdict: "rejected", rule } };
  }
  return undefined;
}
