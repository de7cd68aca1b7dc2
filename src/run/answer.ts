// Decides whether the run has an answer, and holds it to duties, the output schema, guards and principles.
import { deeperThan, type Json, MAX_NESTING, parseExact, tryToJson } from "../base/json.ts";
import { unfence } from "../base/text.ts";
import { textOf } from "../log/messages.ts";
import { type Ending, failure } from "../log/result.ts";
import { reviewAnswer } from "../review/reviewer.ts";
import type { Owed } from "../rules/rulebook.ts";
import type { CompiledSchema } from "../tools/schema.ts";
import { askForCall, mustCall } from "./client.ts";
import { describeDuties } from "./duties.ts";
import { applyJudges, logWarnings } from "./guards.ts";
import { checksAnswers, principlesOf, type Run, type Standing } from "./run.ts";

/** Why a draft is not the answer. `feedback` is for the model; without it, a rewrite would not help. */
type Objection = { code: string; message: string; reason: "reminder" | "output" | "critique"; feedback?: string };

const REWRITE =
  "The user has not seen that draft. Write the whole answer again, with no apology and no word of this note. " +
  "The calls that you have made stand: do not repeat them.";

/** Gives the ending, or nothing if the model is to be asked (again). */
export async function weighAnswer(run: Run, owed: readonly Owed[]): Promise<Ending | undefined> {
  const { agent, journal, thread } = run;
  const { reply, turnedDown } = thread.run;
  if (turnedDown) return undefined;
  const built = owed.length === 0 ? agent.rules.output?.(thread, Date.now()) : undefined;
  const written = reply && !reply.parts.some((part) => part.type === "call") ? reply : undefined;

  let text: string;
  if (built && "value" in built) text = JSON.stringify(built.value);
  else if (!written) return undefined;
  else if (written.stop === "length") return CUT_OFF;
  else text = textOf(written.parts);

  if (owed.length > 0 || checksAnswers(run) || mustCall(run)) journal.record({ type: "draft", text });
  const verdict = owed.length > 0 ? unmet(run, owed) : await examine(run, text, built);
  if (journal.signal.aborted) return undefined;
  if ("code" in verdict) return turnDown(run, verdict);

  if (text === "") journal.record({ type: "warning", code: "empty_answer", message: "The model's answer is empty." });
  else if (!run.shown) journal.pass({ type: "text.delta", text });
  return { status: "done", text, ...verdict };
}

const CUT_OFF = failure("limit", "answer_cut_off", "The answer was cut off at the model's limit (settings.maxTokens).");

function turnDown(run: Run, { code, message, reason, feedback }: Objection): Ending | undefined {
  const { agent, journal, thread } = run;
  if (run.shown) journal.pass({ type: "text.reset" });
  if (feedback === undefined || thread.run.revisions >= agent.limits.revisions)
    return failure("rejected", code, message);
  journal.record({ type: "note", reason, text: feedback });
  return undefined;
}

function unmet(run: Run, owed: readonly Owed[]): Objection {
  const duties = [...new Set(owed.map(({ rule, tool }) => `"${rule}" (a call of ${tool})`))].join(", ");
  const feedback = `That answer was not accepted. ${describeDuties(run, owed)}`;
  return { code: "duty_unmet", message: `The model did not meet the duty ${duties}.`, reason: "reminder", feedback };
}

async function examine(
  run: Run,
  text: string,
  built: { value: Json } | { missing: string } | undefined,
): Promise<{ output?: Json } | Objection> {
  if (mustCall(run)) {
    const message = "The model never made the call that tool_choice asks for.";
    return { code: "duty_unmet", message, reason: "reminder", feedback: askForCall(run) };
  }
  if (built && "missing" in built) {
    const feedback = `That answer was not accepted, since the answer is built from tools' results. ${built.missing}`;
    return {
      code: "output_missing",
      message: `outputFrom is incomplete. ${built.missing}`,
      reason: "reminder",
      feedback,
    };
  }
  const read = await readOutput(run, text, built?.value);
  if ("code" in read) return read;
  // Guards read what they were written for, whatever form a client of the gateway asks for.
  const answer = built?.value ?? (run.agent.options.output ? read.json : undefined) ?? text;
  const objection = (await applyGuards(run, answer, text)) ?? (await applyPrinciples(run, text));
  return objection ?? (read.output === undefined ? {} : { output: read.output });
}

/** `output` is the schema's own value, which a transform may have made into more than JSON. */
export async function readOutput(
  run: Standing,
  text: string,
  built?: Json,
): Promise<{ json?: Json; output?: Json } | Objection> {
  if (!run.agent.output) return { output: built };
  const json = built ?? parseExact(unfence(text));
  const checked = await fit(run.agent.output, json);
  if ("value" in checked) return { json, output: checked.value as Json };
  const message = `The answer does not fit the output schema. ${checked.problem}`;
  const feedback = built ? undefined : `${message} Reply with the JSON alone.`;
  return { code: "invalid_output", message, reason: "output", feedback };
}

async function fit(schema: CompiledSchema, json: Json | undefined): ReturnType<CompiledSchema["validate"]> {
  if (json === undefined) return { problem: "It is not JSON." };
  if (deeperThan(json, MAX_NESTING)) return { problem: `It nests more than ${MAX_NESTING} levels deep.` };
  const checked = await schema.validate(json);
  const isStorable = "problem" in checked || tryToJson(checked.value) !== undefined;
  return isStorable ? checked : { problem: "The schema made a value with no JSON form." };
}

async function applyGuards(run: Run, answer: Json, text: string): Promise<Objection | undefined> {
  const { agent, journal, thread, reviewer } = run;
  if (!agent.rules.guardsAnswers) return undefined;
  const now = Date.now();
  const { denial, warnings, judges } = agent.rules.checkAnswer(thread, answer, now);
  logWarnings(journal, warnings);
  if (denial) {
    const verdict = { acceptable: false, principle: null, critique: denial.message };
    journal.record({ type: "review", ...verdict, rule: denial.rule, breach: denial }, now);
  }
  const breach =
    denial ?? (await applyJudges(journal, judges, (sentence) => reviewAnswer(reviewer, thread, [sentence], text)));
  if (!breach) return undefined;
  const message = `The answer breaks the rule "${breach.rule}": ${breach.message}`;
  if (!denial && breach.error)
    return { code: "review_failed", message: `${message} ${breach.error}`, reason: "critique" };
  const feedback = `Your draft was rejected: ${breach.message}\n${REWRITE}`;
  return { code: "rule_broken", message, reason: "critique", feedback };
}

async function applyPrinciples(run: Run, text: string): Promise<Objection | undefined> {
  const principles = principlesOf(run);
  if (principles.length === 0) return undefined;
  const review = await reviewAnswer(run.reviewer, run.thread, principles, text);
  run.journal.record({ type: "review", ...review });
  if (review.acceptable) return undefined;
  if (review.error) return { code: "review_failed", message: review.error, reason: "critique" };
  // The critique may quote the draft, so only the model and the operator's events get it.
  const broken = principles.find((each) => each === review.principle) ?? principles.join(" / ");
  const feedback = `A reviewer rejected your draft.\nPrinciple: ${broken}\nCritique: ${review.critique ?? "It breaks the principle."}\n${REWRITE}`;
  return { code: "principle_broken", message: `No draft kept the principle: ${broken}`, reason: "critique", feedback };
}
