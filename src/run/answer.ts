// Acts on the verdict on an answer: ends the run with it, or has the model write it again.
import { clip } from "../base/text.ts";
import { checkAnswer, checksAnswers, findDraft, type Rejection } from "../check/answer.ts";
import type { Owed } from "../check/duties.ts";
import { failure } from "../log/result.ts";
import { portsOf } from "./ports.ts";
import type { Run } from "./run.ts";
import { end, type ModelStep, type Step } from "./step.ts";
import { logWarnings } from "./warnings.ts";

const CUT_OFF = failure("limit", "answer_cut_off", "The answer was cut off at the model's limit (settings.maxTokens).");

const NOTE_REASONS = {
  duty_unmet: "reminder",
  invalid_answer: "reminder",
  output_missing: "reminder",
  invalid_output: "output",
  rule_broken: "critique",
  principle_broken: "critique",
  review_failed: "critique",
} as const;

/** Whether an answer could still be rejected, so that the model's text may not be shown as it comes. */
export function holdsText({ agent, thread, constraints }: Run, owed: readonly Owed[]): boolean {
  return owed.length > 0 || checksAnswers(agent.policy, thread) || constraints.demandCall?.(thread) !== undefined;
}

export async function considerAnswer(run: Run, step: ModelStep): Promise<Step> {
  const { agent, journal, thread } = run;
  const draft = findDraft(agent.policy, thread, step.owed, Date.now());
  if (!draft) return { ...step, next: "ask" };
  if (draft.isCutOff) return end(CUT_OFF);
  const { text } = draft;
  if (holdsText(run, step.owed) || draft.leak)
    journal.record({ type: "draft", text, policy: agent.policy.version.hash });

  const feedback = step.owed.length === 0 ? run.constraints.demandCall?.(thread) : undefined;
  if (feedback !== undefined) {
    const message = "The model never made the call that tool_choice asks for.";
    return reject(run, step, { code: "duty_unmet", message, feedback });
  }
  const verdict = await checkAnswer(agent.policy, thread, draft, portsOf(run, journal));
  if (journal.abortReason) return end(journal.abortReason);
  logWarnings(run, journal, verdict.warnings);
  if (verdict.outcome === "rejected") return reject(run, step, verdict, verdict.at);

  if (text === "") journal.record({ type: "warning", code: "empty_answer", message: "The model's answer is empty." });
  else if (!run.shown) journal.emit({ type: "text.delta", text });
  return end({ status: "done", text, ...(verdict.output !== undefined && { output: verdict.output }) });
}

function reject(run: Run, step: ModelStep, rejection: Rejection, at?: number): Step {
  const { agent, journal, thread } = run;
  const { code, message, feedback, breach, isJudged } = rejection;
  // The reviewer's verdicts are in the log already.
  if (breach && !isJudged) {
    const verdict = { acceptable: false, principle: null, critique: breach.message };
    journal.record({ type: "review", ...verdict, rule: breach.rule, breach, policy: agent.policy.version.hash }, at);
  }
  if (run.shown) journal.emit({ type: "text.reset" });
  const mayRevise = feedback !== undefined && thread.run.revisions < agent.limits.revisions;
  if (!mayRevise) return end(failure("rejected", code, message));
  // A list of owed calls can be as long as the results that it came from.
  const text = code === "duty_unmet" ? clip(feedback, agent.limits.resultChars) : feedback;
  journal.record({ type: "note", reason: NOTE_REASONS[code], text });
  return { ...step, next: "ask" };
}
