// Works out which calls a duty owes for one trigger.
import { messageOf } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import type { DutyOwed } from "../log/events.ts";
import type { CallRecord, History } from "../log/history.ts";
import { type Facts, Undecided } from "./facts.ts";
import { Frame, type Moment, type Program, type Setting } from "./frame.ts";
import { type Condition, holds } from "./guards.ts";
import type { Template } from "./template.ts";
import { asJson, expect, Meter, type ValueMap } from "./values.ts";

export type Duty = {
  id: string;
  setting: Setting;
  tool: string;
  /** Absent for a duty that is owed from the start of each run. */
  isTrigger?: (tool: string) => boolean;
  when?: Condition;
  each?: Program;
  /** Literal and computed arguments alike. */
  args: readonly (readonly [name: string, value: Program])[];
  /** Whether the duty has `args` or `with`, and they give every required argument, so that the runtime can call. */
  complete: boolean;
  message?: Template;
};

export type DutyOutcome = Pick<DutyOwed, "calls" | "messages" | "fresh"> | { error: string } | { undecided: string };

/** Reads the history and the clock as they were when `trigger` ended, or else when the run began. */
export function callsOwed(duty: Duty, history: History, facts: Facts, trigger?: CallRecord): DutyOutcome {
  const { run } = history;
  try {
    if (!trigger) return evaluate(duty, { history, facts, before: run.firstCall, now: run.at });
    const { args, result = null, outcome, position, endedAt = run.at } = trigger;
    const fields: ValueMap = outcome === "ok" ? { args, result } : { args };
    return evaluate(duty, { history, facts, before: position + 1, now: endedAt, trigger: fields });
  } catch (error) {
    return error instanceof Undecided ? { undecided: error.message } : { error: messageOf(error) };
  }
}

function evaluate({ when, each, args, message, setting }: Duty, moment: Moment): DutyOutcome {
  const meter = new Meter();
  // Each part has a frame of its own, to tell whether `fresh()` had a part in the arguments.
  const frameAt = (at: Moment): Frame => new Frame(at, setting, meter);
  const applies = !when || (each ? tryWithoutItem(when, frameAt(moment)) : holds(when, frameAt(moment)));
  const listing = frameAt(moment);
  const items = applies === false ? [] : each ? expect("list", each(listing), '"each"') : [undefined];

  const calls: JsonObject[] = [];
  const messages: string[] = [];
  let fromFresh = listing.readFresh;
  for (const item of items) {
    meter.spend(100);
    const at = item === undefined ? moment : { ...moment, item };
    if (!applies && when && !holds(when, frameAt(at))) continue;
    const frame = frameAt(at);
    calls.push(Object.fromEntries(args.map(([name, value]) => [name, asJson(value(frame), meter)])));
    fromFresh ||= frame.readFresh;
    if (message && message.text === undefined) messages.push(message.render(frameAt(at)));
  }
  const fresh = fromFresh ? "args" : moment.facts?.reads.length ? "when" : undefined;
  return { calls, ...(messages.length > 0 && { messages }), ...(fresh && { fresh }) };
}

/** `when` is evaluated before `each`, which it may protect. If it needs `item`, it fails here and is tried for each. */
function tryWithoutItem(when: Condition, frame: Frame): boolean | undefined {
  try {
    return holds(when, frame);
  } catch {
    return undefined;
  }
}
