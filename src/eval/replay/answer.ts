// Puts a stored answer to today's duties, output schema, guards and principles.
import type { Json } from "../../base/json.ts";
import type { LogEvent } from "../../log/events.ts";
import { textOf } from "../../log/messages.ts";
import type { Owed } from "../../rules/rulebook.ts";
import { readOutput } from "../../run/answer.ts";
import { principlesOf, type Standing } from "../../run/run.ts";
import type { Findings, Judged, Ruling } from "./changes.ts";
import type { Step } from "./steps.ts";

type Built = { value: Json } | { missing: string } | undefined;

/** `owed` is what the model has left undone, and `built` what `outputFrom` gives. */
type Situation = { owed: readonly Owed[]; built: Built };

type Answer = Situation & { text: string; was: Ruling; events: readonly LogEvent[]; at: number };

const NONE: Ruling = { verdict: "none" };

export async function replayAnswer(run: Standing, step: Step, situation: Situation, findings: Findings): Promise<void> {
  const stored = storedAnswer(step.events);
  if (!stored) return;
  const text = textNow(run, situation.built);
  if (text === stored.text) return compare(run, { ...stored, ...situation, ...step }, findings);
  findings.add({ subject: "answer", text: stored.text }, stored.was, NONE);
  if (text === undefined) findings.stop("The model would be asked again, and no further reply is stored.");
  else await compare(run, { text, was: NONE, events: [], at: step.at, ...situation }, findings);
}

/** `outputFrom` now has an answer where the stored run asked the model. */
export function replayBuiltAnswer(
  run: Standing,
  built: { value: Json },
  at: number,
  findings: Findings,
): Promise<void> {
  return compare(run, { text: JSON.stringify(built.value), was: NONE, events: [], at, owed: [], built }, findings);
}

async function compare(run: Standing, answer: Answer, findings: Findings): Promise<void> {
  const { text, was, events } = answer;
  const subject = { subject: "answer", text } as const;
  const weighed = await weigh(run, answer, findings);
  const now: Ruling = "verdict" in weighed ? weighed : { verdict: "accepted" };
  if (now.verdict !== was.verdict) {
    findings.add(subject, was, now);
    const isAccepted = now.verdict === "accepted";
    findings.stop(isAccepted ? "The run would end with this answer." : "No rewrite of this answer is stored.");
  }
  if (!("verdict" in weighed)) findings.addRemarks(subject, now, weighed, events);
}

function textNow({ thread }: Standing, built: Built): string | undefined {
  if (built && "value" in built) return JSON.stringify(built.value);
  const parts = thread.run.reply?.parts;
  return parts?.every((part) => part.type !== "call") ? textOf(parts) : undefined;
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

/** A rejection, or the remarks on an answer that passes. */
async function weigh(
  run: Standing,
  { text, owed, built, events, at }: Answer,
  findings: Findings,
): Promise<Ruling | Judged> {
  const [duty] = owed;
  if (duty) {
    const fixed = Object.keys(duty.args).length > 0 ? ` with ${JSON.stringify(duty.args)}` : "";
    return { verdict: "rejected", rule: duty.rule, message: `A call of ${duty.tool}${fixed} is owed.` };
  }
  if (built && "missing" in built)
    return { verdict: "rejected", message: `outputFrom is incomplete. ${built.missing}` };
  const read = await readOutput(run, text, built?.value);
  if ("code" in read) return { verdict: "rejected", message: read.message };

  const judged = findings.judge(run.agent.rules.checkAnswer(run.thread, built?.value ?? read.json ?? text, at), events);
  if (judged.denial) return { verdict: "rejected", ...judged.denial };
  const principles = principlesOf(run);
  if (principles.length === 0) return judged;
  const review = findings.reuse(events);
  if (!review) judged.unjudged.push({ message: principles.join(" ") });
  return review?.acceptable === false ? { verdict: "rejected", message: review.critique ?? review.error } : judged;
}
