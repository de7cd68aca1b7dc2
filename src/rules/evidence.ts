// The look-ups that rules make in the history. The caches here only save time, and never change an answer.
import { equal, type Json, type JsonObject } from "../base/json.ts";
import { type CallRecord, failedAfterActing, type History, isOpen, succeeded } from "../log/history.ts";
import { fold, hasDigits, hasToken, spellingsOf } from "./tokens.ts";
import { type Meter, matcher, type ValueMap } from "./values.ts";

/** Whether the call may have changed something, and there is no result to say what. */
function lacksResult(call: CallRecord): boolean {
  return isOpen(call) || failedAfterActing(call);
}

/** How many of the calls that rules have found are kept as evidence: the latest. */
export const MAX_LOOKUPS = 16;

/** The calls before the position `before`: all the thread's, or only the latest run's. */
export class Evidence {
  /** Whether a look-up has found a call of a hidden tool. */
  matchedHidden = false;
  /** The calls that look-ups have found, for whoever is asked to decide. */
  readonly found: CallRecord[] = [];
  readonly #history: History;
  readonly #from: number;
  readonly #before: number;
  readonly #runOnly: boolean;
  readonly #meter: Meter;

  constructor(history: History, before: number, runOnly: boolean, meter: Meter) {
    this.#history = history;
    this.#from = runOnly ? history.run.firstCall : 0;
    this.#before = before;
    this.#runOnly = runOnly;
    this.#meter = meter;
  }

  /** The latest successful call with these arguments. */
  latest(tools: readonly string[], args: ValueMap): CallRecord | undefined {
    const matches = matcher(args, this.#meter);
    return this.#latest(tools, (call) => matches(call.args));
  }

  /** The latest call with exactly these arguments that was started, whatever came of it. */
  latestTry(tool: string, args: Json): CallRecord | undefined {
    return this.#note(this.#findLast(this.#history.callsTo(tool), (call) => call.started && equal(call.args, args)));
  }

  /** Every successful call with these arguments, oldest first. */
  successes(tools: readonly string[], args: ValueMap): CallRecord[] {
    this.#requireKnown(tools);
    return this.#all(tools, args, succeeded);
  }

  /** A call that is still pending may yet start, so it counts. */
  attempts(tools: readonly string[], args: ValueMap): number {
    return this.#all(tools, args, (call) => call.repeats === undefined && (call.started || isOpen(call))).length;
  }

  find(tools: readonly string[], fields: ValueMap): JsonObject | undefined {
    const matches = matcher(fields, this.#meter);
    const call = this.#latest(tools, (each) => contentsOf(each).objects.some(matches));
    return call && contentsOf(call).objects.find(matches);
  }

  /** An unknown outcome can only add to what was seen, so it is an error only where the answer would be no. */
  seen(leaf: Json): boolean {
    const { calls } = this.#history;
    const wasShown = (call: CallRecord): boolean => succeeded(call) && call.withheld !== "call";
    if (this.#note(this.#findLast(calls, (call) => wasShown(call) && contentsOf(call).leaves.has(leaf)))) return true;
    this.#refuse(this.#findLast(calls, lacksResult));
    return false;
  }

  said(value: string | number): boolean {
    this.#meter.spendOnText(String(value).length);
    const inputs = this.#inputs();
    return spellingsOf(value).some((token) => inputs.some((input) => hasToken(input, token, this.#meter)));
  }

  saidDigits(value: string | number): boolean {
    this.#meter.spendOnText(String(value).length);
    return this.#inputs().some((input) => hasDigits(input, fold(String(value)), this.#meter));
  }

  #inputs(): string[] {
    const { said, run } = this.#history;
    return foldedInputs(said).slice(this.#runOnly ? run.firstSaid : 0);
  }

  #latest(tools: readonly string[], test: (call: CallRecord) => boolean): CallRecord | undefined {
    this.#requireKnown(tools);
    let latest: CallRecord | undefined;
    for (const tool of tools) {
      const call = this.#findLast(this.#history.callsTo(tool), (each) => succeeded(each) && test(each));
      if (call && call.position > (latest?.position ?? -1)) latest = call;
    }
    this.matchedHidden ||= latest?.withheld === "call";
    return this.#note(latest);
  }

  #all(tools: readonly string[], args: ValueMap, test: (call: CallRecord) => boolean): CallRecord[] {
    const matches = matcher(args, this.#meter);
    const found: CallRecord[] = [];
    for (const tool of new Set(tools)) {
      this.#findLast(this.#history.callsTo(tool), (call) => {
        if (test(call) && matches(call.args)) found.push(call);
        return false;
      });
    }
    this.matchedHidden ||= found.some(({ withheld }) => withheld === "call");
    found.sort((a, b) => a.position - b.position);
    this.found.push(...found.slice(-MAX_LOOKUPS));
    return found;
  }

  #note(call: CallRecord | undefined): CallRecord | undefined {
    if (call) this.found.push(call);
    return call;
  }

  /** Searches backwards through those of `calls` that are in view, down to the index `least`. */
  #findLast(calls: readonly CallRecord[], test: (call: CallRecord) => boolean, least = 0): CallRecord | undefined {
    for (let i = countBefore(calls, this.#before) - 1; i >= least; i--) {
      const call = calls[i] as CallRecord;
      if (call.position < this.#from) break;
      this.#meter.spend(1);
      if (test(call)) return call;
    }
    return undefined;
  }

  #requireKnown(tools: readonly string[]): void {
    for (const tool of tools) {
      const calls = this.#history.callsTo(tool);
      this.#refuse(this.#findLast(calls, lacksResult, countKnown(calls)));
    }
  }

  #refuse(call: CallRecord | undefined): void {
    if (!call) return;
    if (isOpen(call)) throw new UnknownResult(`The outcome of an earlier call of ${call.tool} is not known.`);
    throw new UnknownResult(`An earlier call of ${call.tool} had an effect, but its result is not known.`);
  }
}

/** The message names only a tool, so the model may be told. */
export class UnknownResult extends Error {}

function countBefore(calls: readonly CallRecord[], position: number): number {
  let [low, high] = [0, calls.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((calls[middle] as CallRecord).position < position) low = middle + 1;
    else high = middle;
  }
  return low;
}

const knownPrefixes = new WeakMap<readonly CallRecord[], { count: number; last: CallRecord | undefined }>();

/** How many of the first `calls` have an outcome that is known, and can no longer change. */
function countKnown(calls: readonly CallRecord[]): number {
  const known = knownPrefixes.get(calls);
  let count = known && calls[known.count - 1] === known.last ? known.count : 0;
  while (count < calls.length && !lacksResult(calls[count] as CallRecord)) count++;
  knownPrefixes.set(calls, { count, last: calls[count - 1] });
  return count;
}

/** `objects` has the outermost first and, at one depth, the last written first. */
type Contents = { objects: JsonObject[]; leaves: Set<Json> };
const contents = new WeakMap<CallRecord, Contents>();

function contentsOf(call: CallRecord): Contents {
  let known = contents.get(call);
  if (known) return known;
  known = { objects: [], leaves: new Set() };
  const queue = [call.result ?? null];
  for (const value of queue) {
    if (typeof value !== "object" || value === null) known.leaves.add(value);
    else {
      if (!Array.isArray(value)) known.objects.push(value);
      for (const child of Object.values(value).reverse()) queue.push(child);
    }
  }
  contents.set(call, known);
  return known;
}

const inputs = new WeakMap<History["said"], string[]>();

function foldedInputs(said: History["said"]): string[] {
  const folded = inputs.get(said) ?? [];
  for (const input of said.slice(folded.length)) folded.push(fold(input));
  inputs.set(said, folded);
  return folded;
}
