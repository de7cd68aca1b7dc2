// What the rules did in a run, and which tools it called. Stores index these, to count them and to find runs by them.
import { groupBy } from "../base/group.ts";
import type { LogEvent } from "./events.ts";
import { NO_VERSION, upgraded } from "./older-events.ts";
import { holdersOf } from "./steps.ts";

/** What a rule can do: deny a call or an answer, warn of one, hold a call for a person, or owe a call as a duty. */
export const RULE_ACTIONS = ["denied", "warned", "held", "owed"] as const;
export type RuleAction = (typeof RULE_ACTIONS)[number];

/** One thing that a rule did or, with the action `called`, one call of a tool. `seq` and `at` are its event's. */
export type Hit = {
  run: string;
  seq: number;
  at: number;
  action: RuleAction | "called";
  /** The rule's id or, for `called`, the tool's name. */
  name: string;
  /** What it is about, such as a call's id. Of a run's hits with the same action, name and subject, only the first counts. */
  subject: string;
  /** The hash of the version of the rules. Older logs lack it. */
  policy?: string;
};

/** A model may make up a tool's name, of any length. */
const LONGEST_NAME = 200;

/**
 * The hits of an event that is being added to a log. It is read alone, since a store sees no others. An imported
 * history has none, because it happened elsewhere or was counted then. For events of older formats, see `hitsIn`.
 */
export function hitsOf(event: LogEvent): Hit[] {
  const { run, seq, at } = event;
  const version = "policy" in event ? event.policy : undefined;
  const hit = (action: Hit["action"], name: string, subject: string, policy = version): Hit => ({
    ...{ run, seq, at, action, name, subject },
    policy: policy === NO_VERSION ? undefined : policy,
  });
  switch (event.type) {
    case "call.proposed":
      return [hit("called", event.tool.slice(0, LONGEST_NAME), "")];
    case "call.paused":
      // With no version, it is a hold that the caller of a check has brought back, and the earlier check counted it.
      return version === undefined ? [] : holdersOf(event).map((rule) => hit("held", rule, event.call));
    case "call.ended": {
      const rules = event.breach ? (event.breach.rules ?? [event.breach.rule]) : [];
      return rules.map((rule) => hit("denied", rule, event.call, event.heldUnder));
    }
    case "review":
      return event.rule !== undefined && (event.breach || event.denies) ? [hit("denied", event.rule, `${seq}`)] : [];
    case "warning":
      return event.breach ? [hit("warned", event.breach.rule, event.call ?? `${seq}`)] : [];
    case "duty.owed":
      return event.dueEarlier
        ? []
        : event.calls.map((_args, i) => hit("owed", event.rule, `${event.trigger ?? ""} ${i}`));
    default:
      return [];
  }
}

/** The hits of events that a store is adding. A run that comes whole, with no version, is being copied from an older log. */
export function hitsAdded(events: readonly LogEvent[]): Hit[] {
  const [first] = events;
  const isCopied =
    first?.type === "run.started" && first.kind !== "check" && !events.some((event) => "policy" in event);
  return isCopied ? hitsIn(events) : events.flatMap(hitsOf);
}

/** The hits that count in whole runs, which may have been logged in any format. */
export function hitsIn(events: readonly LogEvent[]): Hit[] {
  const hits = [...groupBy(events, ({ run }) => run).values()].flatMap(upgraded).flatMap(hitsOf);
  const same = groupBy(hits, ({ run, action, name, subject }) => JSON.stringify([run, action, name, subject]));
  return [...same.values()].map(([first]) => first as Hit);
}
