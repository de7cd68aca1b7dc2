// Works out which calls a duty owes for one trigger.
import { messageOf } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import type { DutyOwed } from "../log/events.ts";
import type { CallRecord, History } from "../log/history.ts";
import type { Uses } from "./expressions.ts";
import { type Facts, Undecided } from "./facts.ts";
import { Frame, type Moment, type Program, type Setting } from "./frame.ts";
import { type Condition, holds } from "./guards.ts";
import type { Template } from "./template.ts";
import { asJson, expect, Meter, type Value, type ValueMap } from "./values.ts";

export type Duty = Uses & {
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

export type DutyOutcome =
  | Pick<DutyOwed, "calls" | "messages" | "madeReads" | "secretArgs">
  /** `isSecret` says that the error may quote what only rules may see. */
  | { error: string; isSecret?: boolean }
  | { undecided: string };

/** Reads the history and the clock as they were when `trigger` ended, or else when the run began. */
export function callsOwed(duty: Duty, history: History, facts: Facts, trigger?: CallRecord): DutyOutcome {
  const meter = new Meter();
  const moment = { history, facts, ...momentOf(history, trigger) };
  // Each part has a frame of its own, to tell whether a secret had a part in the arguments.
  const frames: Frame[] = [];
  const frameFor = (item?: Value): Frame => {
    frames.push(new Frame(item === undefined ? moment : { ...moment, item }, duty.setting, meter));
    return frames.at(-1) as Frame;
  };
  try {
    return { ...evaluate(duty, frameFor), ...(facts.reads.length > 0 && { madeReads: true }) };
  } catch (error) {
    if (error instanceof Undecided) return { undecided: error.message };
    return { error: messageOf(error), isSecret: frames.some((frame) => frame.readSecret) };
  }
}

function momentOf({ run }: History, trigger: CallRecord | undefined): Omit<Moment, "history"> {
  if (!trigger) return { before: run.firstCall, now: run.at };
  const { args, result = null, outcome, position, endedAt = run.at, withheld } = trigger;
  const fields: ValueMap = outcome === "ok" ? { args, result } : { args };
  return { before: position + 1, now: endedAt, trigger: fields, isSecret: withheld !== undefined };
}

function evaluate({ when, each, args, message }: Duty, frameFor: (item?: Value) => Frame) {
  const applies = !when || (each ? tryWithoutItem(when, frameFor()) : holds(when, frameFor()));
  const listing = frameFor();
  const items = applies === false ? [] : each ? expect("list", each(listing), '"each"') : [undefined];

  const calls: JsonObject[] = [];
  const messages: string[] = [];
  let isSecret = listing.readSecret;
  for (const item of items) {
    listing.meter.spend(100);
    if (!applies && when && !holds(when, frameFor(item))) continue;
    const frame = frameFor(item);
    calls.push(Object.fromEntries(args.map(([name, value]) => [name, asJson(value(frame), frame.meter)])));
    isSecret ||= frame.readSecret;
    if (message && message.text === undefined) messages.push(message.render(frameFor(item)));
  }
  return { calls, ...(messages.length > 0 && { messages }), ...(isSecret && { secretArgs: true as const }) };
}

/** `when` is evaluated before `each`, which it may protect. If it needs `item`, it fails here and is tried for each. */
function tryWithoutItem(when: Condition, frame: Frame): boolean | undefined {
  try {
    return holds(when, frame);
  } catch {
    return undefined;
  }
}
