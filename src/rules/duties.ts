// Works out which calls a duty owes for one trigger.
import type { JsonObject } from "../base/json.ts";
import type { CallRecord, History } from "../log/history.ts";
import { Frame, type Moment, type Program, type Setting } from "./frame.ts";
import { type Condition, holds } from "./guards.ts";
import { asJson, expect, Meter, type ValueMap } from "./values.ts";

export type Duty = {
  id: string;
  setting: Setting;
  tool: string;
  /** Empty for a duty that is owed from the start of each run. */
  after: readonly string[];
  when?: Condition;
  each?: Program;
  /** Literal and computed arguments alike. */
  args: readonly (readonly [name: string, value: Program])[];
  /** Whether the duty has `args` or `with`, and they give every required argument, so that the runtime can call. */
  complete: boolean;
  message?: string;
};

/**
 * The arguments of each owed call, from the history and the clock as they were when `trigger` ended, or else when
 * the run began. Throws if one of the duty's expressions fails.
 */
export function callsOwed(duty: Duty, history: History, trigger?: CallRecord): JsonObject[] {
  const { run } = history;
  if (!trigger) return evaluate(duty, { history, before: run.firstCall, now: run.at });
  const { args, result = null, outcome, position, endedAt = run.at } = trigger;
  const fields: ValueMap = outcome === "ok" ? { args, result } : { args };
  return evaluate(duty, { history, before: position + 1, now: endedAt, trigger: fields });
}

function evaluate({ when, each, args, setting }: Duty, moment: Moment): JsonObject[] {
  const meter = new Meter();
  const whole = new Frame(moment, setting, meter);
  const argsIn = (frame: Frame) => Object.fromEntries(args.map(([name, value]) => [name, asJson(value(frame), meter)]));
  if (!each) return !when || holds(when, whole) ? [argsIn(whole)] : [];
  const applies = !when || tryWithoutItem(when, whole);
  if (applies === false) return [];
  return expect("list", each(whole), '"each"').flatMap((item) => {
    meter.spend(100);
    const frame = new Frame({ ...moment, item }, setting, meter);
    return applies || (when && holds(when, frame)) ? [argsIn(frame)] : [];
  });
}

/** `when` is evaluated before `each`, which it may protect. If it needs `item`, it fails here and is tried for each. */
function tryWithoutItem(when: Condition, frame: Frame): boolean | undefined {
  try {
    return holds(when, frame);
  } catch {
    return undefined;
  }
}
