// Older formats left out some of what `hitsOf` reads in an event. This works it out from the rest of the run.
import type { JsonObject } from "../base/json.ts";
import type { LogEvent } from "./events.ts";
import { dutyKey, owedKey } from "./run-state.ts";
import { holdersOf, type Logged } from "./steps.ts";

/** Stands for the version of the rules in logs from before there were versions. */
export const NO_VERSION = "";

/** One run's events, as they would be logged today as far as hits go. Today's own come back with the same hits. */
export function upgraded(events: readonly LogEvent[]): LogEvent[] {
  const kind = events[0]?.type === "run.started" ? events[0].kind : undefined;
  const hasVersions = events.some((event) => "policy" in event);
  const versioned = hasVersions ? withVersions(events) : events.map(withNoVersion);
  const filled = withJudgesDenials(withHolders(versioned));
  // A gateway run may make a call for a duty that is logged in its imported history.
  return kind === undefined ? withDuties(filled) : filled;
}

function withNoVersion(event: LogEvent): LogEvent {
  return event.type === "call.paused" ? { ...event, policy: NO_VERSION } : event;
}

/** A warning or a duty is under the next version that is logged, which is that of the check or the step that it led to. */
function withVersions(events: readonly LogEvent[]): LogEvent[] {
  let next: string | undefined;
  const reversed = events.toReversed().map((event) => {
    next = ("policy" in event && event.policy) || next;
    return event.type === "warning" || event.type === "duty.owed" ? { ...event, policy: next } : event;
  });
  return reversed.reverse();
}

/** A person's denial, or a lapse, named only the first of the rules that held the call. */
function withHolders(events: readonly LogEvent[]): LogEvent[] {
  const pauses = new Map<string, Logged<"call.paused">>();
  return events.map((event) => {
    if (event.type === "call.paused") pauses.set(event.call, event);
    if (event.type !== "call.ended" || !event.breach || event.policy !== undefined) return event;
    const pause = pauses.get(event.call);
    const rules = pause ? holdersOf(pause) : [];
    if (!rules.includes(event.breach.rule)) return event;
    return { ...event, breach: { ...event.breach, rules }, heldUnder: pause?.policy };
  });
}

/** The last verdict before a draft was rejected is what denied it, unless its rule then only warned. */
function withJudgesDenials(events: readonly LogEvent[]): LogEvent[] {
  let isRejected = false;
  const warned = new Set<string | undefined>();
  const reversed = events.toReversed().map((event): LogEvent => {
    if (event.type === "note" || event.type === "run.ended") {
      isRejected = event.type === "note" ? event.reason === "critique" : event.ending.status === "rejected";
      warned.clear();
    }
    if (event.type === "warning") warned.add(event.breach?.rule);
    const denies = isRejected && event.type === "review" && !event.acceptable && !warned.has(event.rule);
    // A verdict on a call, or on an answer given as one, is counted with that call's ending.
    if (event.type === "review" || event.type === "call.ended") isRejected = false;
    return denies && event.type === "review" ? { ...event, denies } : event;
  });
  return reversed.reverse();
}

/** Format 1 has no `duty.owed`. It shows a duty by the runtime's calls, and by what the model was told to call. */
function withDuties(events: readonly LogEvent[]): LogEvent[] {
  const logged = new Set<string>();
  const inferred = new Map<string, Map<string, JsonObject>>();
  return events.flatMap((event) => {
    if (event.type === "duty.owed") logged.add(dutyKey(event));
    const duties = owedKeysIn(event).flatMap((key): LogEvent[] => {
      const [rule, trigger, args]: [string, string | null, JsonObject] = JSON.parse(key);
      const origin = { rule, trigger: trigger ?? undefined };
      if (logged.has(dutyKey(origin))) return [];
      const calls = inferred.get(dutyKey(origin)) ?? new Map<string, JsonObject>();
      inferred.set(dutyKey(origin), calls.set(key, args));
      const { run, seq, at } = event;
      return [{ type: "duty.owed", ...origin, tool: "", calls: [...calls.values()], complete: false, run, seq, at }];
    });
    return [...duties, event];
  });
}

function owedKeysIn(event: LogEvent): readonly string[] {
  if (event.type === "note") return event.owed ?? [];
  return event.type === "call.proposed" && event.by === "runtime" ? [owedKey(event)] : [];
}
