// The verdict of the guards on one call or answer.
import { messageOf } from "../base/errors.ts";
import { abbreviate } from "../base/text.ts";
import type { Breach } from "../log/events.ts";
import { UnknownResult } from "./evidence.ts";
import { describeMiss, Frame, type Miss, MissingLookup, type Moment, type Program, type Setting } from "./frame.ts";
import type { Verdict } from "./rulebook.ts";
import { expect } from "./values.ts";

/** `text` is the expression, and is absent for a function. */
export type Condition = { run: Program; text?: string };

export type Guard = {
  id: string;
  setting: Setting;
  when?: Condition;
  require?: Condition;
  judge?: string;
  approve?: true;
  expiresMs?: number;
  message?: string;
  warnOnly: boolean;
};

export function holds({ run }: Condition, frame: Frame): boolean {
  return expect("boolean", run(frame), "A condition");
}

/** `guards` has the `require` rules first, then `judge`, then `approve`. */
export function verdictOf(guards: readonly Guard[], moment: Moment): Verdict {
  const verdict: Verdict = { warnings: [], judges: [] };
  for (const guard of guards) {
    if (verdict.denial && !guard.approve && !(guard.require && guard.warnOnly)) continue;
    const found = examine(guard, moment);
    const { id: rule, message, warnOnly } = guard;
    if (found === "passes") continue;
    if (found !== "applies") {
      if (warnOnly) verdict.warnings.push(found);
      else verdict.denial ??= found;
    } else if (guard.judge !== undefined) verdict.judges.push({ rule, sentence: guard.judge, message, warnOnly });
    else if (warnOnly) verdict.warnings.push({ rule, message: message ?? "This call would need a person's approval." });
    else {
      verdict.approval ??= { rule, message };
      const expiresMs = Math.min(guard.expiresMs ?? Infinity, verdict.approval.expiresMs ?? Infinity);
      if (expiresMs < Infinity) verdict.approval.expiresMs = expiresMs;
    }
  }
  if (verdict.denial) verdict.judges = [];
  return verdict;
}

/** A guard that "applies" needs a judge or a person. */
function examine(guard: Guard, moment: Moment): Breach | "passes" | "applies" {
  const frame = new Frame(moment, guard.setting);
  let condition = guard.when;
  try {
    if (condition && !holds(condition, frame)) return "passes";
    condition = guard.require;
    if (!condition) return "applies";
    frame.misses.length = 0;
    return holds(condition, frame)
      ? "passes"
      : breach(guard, condition, frame, advise(helpfulMiss(condition, frame), frame));
  } catch (error) {
    const advice =
      error instanceof MissingLookup ? advise(error.miss, frame) : error instanceof UnknownResult && error.message;
    return { ...breach(guard, condition, frame, advice), error: abbreviate(messageOf(error), 500) };
  }
}

function breach(guard: Guard, condition: Condition | undefined, frame: Frame, advice?: string | false): Breach {
  const required = guard.require?.text;
  const stated =
    guard.message ?? `The rule "${guard.id}" ${required ? `requires: ${required}` : "does not allow this"}.`;
  const message = advice ? `${stated.trimEnd()} ${advice}` : stated;
  return { rule: guard.id, message, test: condition?.text ?? "(a function)", saw: frame.saw() };
}

/** The model must not see `context`, so a look-up that may hold part of it is named only by its tools. */
function advise(miss: Miss | undefined, frame: Frame): string | undefined {
  if (!miss || miss.tools.length === 0) return undefined;
  if (frame.readContext) return `Call ${miss.tools.join(" or ")} first.`;
  return miss.fields ? `First make a call of ${describeMiss(miss)}.` : `Call ${describeMiss(miss)} first.`;
}

/**
 * The call whose absence made the condition false, found by supposing in turn that each was made. The rule may
 * equally forbid a call, as `!called("refund")` does, and the model must not be told to make that one.
 */
function helpfulMiss(condition: Condition, failed: Frame): Miss | undefined {
  const { misses, moment, setting, meter } = failed;
  const suspects = new Set([misses.length - 1, 0, 1, 2].filter((i) => i in misses));
  const helps = (index: number): boolean => {
    const frame = new Frame(moment, setting, meter);
    frame.supposed = index;
    try {
      return holds(condition, frame) || frame.misses.length > misses.length;
    } catch (error) {
      return error instanceof MissingLookup;
    }
  };
  return misses[[...suspects].find(helps) ?? -1];
}
