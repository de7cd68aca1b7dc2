// Evaluates the guards on one call or answer.
import { messageOf } from "../base/errors.ts";
import { abbreviate } from "../base/text.ts";
import type { Breach } from "../log/events.ts";
import { UnknownResult } from "./evidence.ts";
import { Frame, type Miss, MissingLookup, type Moment, type Program, type Setting } from "./frame.ts";
import { expect, preview } from "./values.ts";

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

/** What the expressions say. `check/` goes on to ask the judges, and makes a verdict of it. */
export type GuardReport = {
  /** The first guard that failed. */
  denial?: Breach;
  /** Guards with `mode: warn` that failed. */
  warnings: Breach[];
  /** The `judge` rules that apply. None after a denial. */
  judges: Guard[];
  /** The `approve` rules that apply. They are listed after a denial too, for a call that is checked ahead of its turn. */
  approvals: Guard[];
};

/** `guards` has the `require` rules first, then `judge`, then `approve`. */
export function evaluateGuards(guards: readonly Guard[], moment: Moment): GuardReport {
  const report: GuardReport = { warnings: [], judges: [], approvals: [] };
  for (const guard of guards) {
    if (report.denial && !guard.approve && !(guard.require && guard.warnOnly)) continue;
    const found = examine(guard, moment);
    const { id: rule, message, warnOnly } = guard;
    if (found === "passes") continue;
    if (found !== "applies") {
      if (warnOnly) report.warnings.push(found);
      else report.denial ??= found;
    } else if (guard.judge !== undefined) report.judges.push(guard);
    else if (warnOnly) report.warnings.push({ rule, message: message ?? "This call would need a person's approval." });
    else report.approvals.push(guard);
  }
  if (report.denial) report.judges = [];
  return report;
}

/** A guard that "applies" needs a judge or a person. */
function examine(guard: Guard, moment: Moment): Breach | "passes" | "applies" {
  const frame = new Frame(moment, guard.setting);
  let condition = guard.when;
  try {
    if (condition && !holds(condition, frame)) return "passes";
    condition = guard.require;
    if (!condition) return "applies";
    return holds(condition, frame)
      ? "passes"
      : breach(guard, condition, frame, advise(helpfulMiss(guard, frame), frame));
  } catch (error) {
    return { ...breach(guard, condition, frame, explain(error, frame)), error: abbreviate(messageOf(error), 500) };
  }
}

function breach(guard: Guard, condition: Condition | undefined, frame: Frame, advice?: string): Breach {
  const required = guard.require?.text;
  const stated =
    guard.message || `The rule "${guard.id}" ${required ? `requires: ${required}` : "does not allow this"}.`;
  const message = advice ? `${stated.trimEnd()} ${advice}` : stated;
  return { rule: guard.id, message, test: condition?.text ?? "(a function)", saw: frame.saw() };
}

/** Other errors may quote any value, so they are for the operator alone. */
function explain(error: unknown, frame: Frame): string | undefined {
  if (error instanceof MissingLookup) return advise(error.miss, frame);
  return error instanceof UnknownResult ? error.message : undefined;
}

/**
 * Only the first of several tools is named, since a list for reading state also has the effects that return it.
 * The model must not see `context`, so values are left out where they may have come from it.
 */
function advise(miss: Miss | undefined, { readContext }: Frame): string | undefined {
  const tool = miss?.tools[0];
  if (!miss || tool === undefined) return undefined;
  const { args = {}, fields } = miss;
  if (readContext || Object.keys(fields ?? args).length === 0) return `Call ${tool} first.`;
  const values = JSON.stringify(preview(fields ?? args));
  return fields ? `Call ${tool} first, for a result with ${values}.` : `Call ${tool} with ${values} first.`;
}

/**
 * The missing call that would make the rule pass. The rule is evaluated again for each look-up that found nothing,
 * as if it had found a call. A rule such as `!called("refund")` forbids the call, so that one is never suggested.
 */
function helpfulMiss({ when, require }: Guard, failed: Frame): Miss | undefined {
  const { misses, moment, setting, meter } = failed;
  const suspects = new Set([misses.length - 1, 0, 1, 2].filter((i) => i in misses));
  const helps = (index: number): boolean => {
    const frame = new Frame(moment, setting, meter);
    frame.supposed = index;
    try {
      if (when && !holds(when, frame)) return true;
      return !require || holds(require, frame) || frame.misses.length > misses.length;
    } catch (error) {
      return error instanceof MissingLookup;
    }
  };
  return misses[[...suspects].find(helps) ?? -1];
}
