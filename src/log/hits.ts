// What the rules did in a run, and which tools it called. Stores index these, to count them and to find runs by them.
import type { LogEvent } from "./events.ts";
import { rulesOf } from "./steps.ts";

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

/** Each event is read alone, since a store sees only the events that are being added. */
export function hitsOf(event: LogEvent): Hit[] {
  const { run, seq, at } = event;
  const policy = "policy" in event ? event.policy : undefined;
  const hit = (action: Hit["action"], name: string, subject: string): Hit => ({
    run,
    seq,
    at,
    action,
    name,
    subject,
    policy,
  });
  switch (event.type) {
    case "call.proposed":
      return [hit("called", event.tool, "")];
    case "call.paused":
      return event.pending
        .filter(({ call }) => call === event.call)
        .flatMap(rulesOf)
        .map((rule) => hit("held", rule, event.call));
    case "call.ended":
      return event.breach ? [hit("denied", event.breach.rule, event.call)] : [];
    case "warning":
      return event.breach ? [hit("warned", event.breach.rule, event.call ?? `${seq}`)] : [];
    case "duty.owed":
      return event.calls.map((_args, i) => hit("owed", event.rule, `${event.trigger ?? ""} ${i}`));
    default:
      return [];
  }
}
