// What a run still owes: a fold over its calls, in which each success settles some debts and may open others.
import { messageOf } from "../base/errors.ts";
import { isObject, type Json, type JsonObject } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import type { CallRecord, History } from "../log/history.ts";
import { isOpen, succeeded } from "./evidence.ts";
import { Frame, type Moment, type Program, type Setting } from "./frame.ts";
import { type Condition, holds } from "./guards.ts";
import type { Owed } from "./rulebook.ts";
import { asJson, expect, Meter } from "./values.ts";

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
  complete: boolean;
  message?: string;
};

/** By tool and arguments, so that identical calls merge, in the order that they fell due. */
type Debts = Map<string, Owed>;

/** The debts of `run` after the calls before `next`, of which none can change and `last` is the last. */
type Ledger = { run: string; next: number; last: CallRecord | undefined; debts: Debts };

/** Each call is folded in once, so a run's duties cost time in step with its calls. */
export function trackDuties(duties: readonly Duty[]): (history: History, now: number) => Owed[] {
  if (duties.length === 0) return () => [];
  const ledgers = new WeakMap<History, Ledger>();
  return (history, now) => {
    const { calls, run } = history;
    let ledger = ledgers.get(history);
    if (ledger?.run !== run.id || calls[ledger.next - 1] !== ledger.last) {
      ledger = { run: run.id, next: run.firstCall, last: calls[run.firstCall - 1], debts: new Map() };
      const start = { history, before: run.firstCall, now: run.at };
      for (const duty of duties) if (duty.after.length === 0) incur(ledger.debts, duty, start);
      ledgers.set(history, ledger);
    }
    for (let call = calls[ledger.next]; call && !isOpen(call); call = calls[++ledger.next]) {
      account(ledger.debts, duties, call, history, now);
      ledger.last = call;
    }
    const debts = ledger.next < calls.length ? new Map(ledger.debts) : ledger.debts;
    for (const call of calls.slice(ledger.next)) account(debts, duties, call, history, now);
    return [...debts.values()];
  };
}

function account(debts: Debts, duties: readonly Duty[], call: CallRecord, history: History, now: number): void {
  if (!succeeded(call)) return;
  const { args, result = null } = call;
  for (const duty of duties) {
    if (duty.tool !== call.tool || !isObject(args)) continue;
    const fixed = Object.entries(args).filter(([key]) => duty.args.some(([name]) => name === key));
    debts.delete(keyOf(call.tool, Object.fromEntries(fixed)));
  }
  const moment = { history, before: call.position + 1, now: call.endedAt ?? now, trigger: { args, result } };
  for (const duty of duties) if (duty.after.includes(call.tool)) incur(debts, duty, moment, call.id);
}

function incur(debts: Debts, duty: Duty, moment: Moment, trigger?: string): void {
  const { id: rule, tool, complete, message } = duty;
  try {
    for (const args of argumentsOwed(duty, moment)) {
      const key = keyOf(tool, args);
      const earlier = debts.get(key);
      if (!earlier || (complete && !earlier.complete)) debts.set(key, { rule, tool, args, complete, trigger, message });
    }
  } catch (cause) {
    const error = abbreviate(messageOf(cause), 500);
    debts.set(`failed ${rule} ${trigger}`, { rule, tool, args: {}, complete: false, trigger, message, error });
  }
}

function argumentsOwed({ when, each, args, setting }: Duty, moment: Moment): JsonObject[] {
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

/** `when` is asked before `each`, which it may protect. If it cannot answer yet, it is asked for every item. */
function tryWithoutItem(when: Condition, frame: Frame): boolean | undefined {
  try {
    return holds(when, frame);
  } catch {
    return undefined;
  }
}

function keyOf(tool: string, args: JsonObject): string {
  const sorted = (_key: string, value: Json) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return JSON.stringify([tool, args], sorted);
}
