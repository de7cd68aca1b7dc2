// What a notification says.
import { isObject, type Json } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import type { Pending } from "../log/result.ts";
import type { RunState } from "../log/run-state.ts";
import { describeNeeds, listedRules, signersOf } from "../log/signatures.ts";

/** The body of a webhook. `timestamp` is when it happened, in ISO 8601. */
export type Notification = { timestamp: string } & (
  | { type: "call.waiting"; data: WaitingCall }
  | { type: "call.signed"; data: WaitingCall & { by?: string } }
  | { type: "call.decided"; data: WaitingCall & { decision: DecisionName; by?: string; reason?: string } }
  | { type: "call.lapsed"; data: WaitingCall }
  | { type: "call.withdrawn"; data: WaitingCall & { reason?: string } }
);

/** An `edit` is an approval of other arguments. Those are checked again, and may bring a new wait. */
export type DecisionName = "approve" | "edit" | "deny" | "result" | "error" | "retry";

export type WaitingCall = Pick<Pending, "call" | "tool" | "args" | "kind" | "rules" | "needs" | "message"> & {
  agent?: string;
  run: string;
  thread: string;
  owner?: string;
  /** `needs` in words, such as "1 more person with the role finance". */
  needed?: string;
  /** With `needs`: the names of those who have approved these arguments. */
  signed?: string[];
  /** `args` were too long, so some are cut short or left out. */
  argsTruncated?: true;
  /** In ISO 8601. */
  expiresAt?: string;
  /** The call's card in the inbox, if the sender knows where a server is. */
  link?: string;
  /** The run's page, likewise. */
  runLink?: string;
};

const MAX_ARGS_CHARS = 4000;
const MAX_TEXT_CHARS = 500;

export function describeCall(run: RunState, pending: Pending): WaitingCall {
  const { call, tool, kind, args, needs, message, expiresAt } = pending;
  return {
    ...{ agent: run.agent, run: run.id, thread: run.thread, owner: run.owner },
    ...{ call, tool, kind, ...boundedArgs(args) },
    rules: kind === "approval" ? ruleIdsOf(pending) : undefined,
    ...(needs && { needs, needed: describeNeeds(needs) || undefined, signed: signersOf(pending) }),
    message: boundedText(message),
    expiresAt: expiresAt === undefined ? undefined : new Date(expiresAt).toISOString(),
  };
}

/** Every rule that holds the call, whether or not it has been met. */
function ruleIdsOf(pending: Pending): string[] {
  return [...new Set(listedRules(pending).map(({ id }) => id))];
}

export function boundedText(text: string | undefined): string | undefined {
  return text ? abbreviate(text, MAX_TEXT_CHARS) : undefined;
}

/** Short arguments go first, so that one long text does not crowd out an amount or an account. */
function boundedArgs(args: Json): Pick<WaitingCall, "args" | "argsTruncated"> {
  if (sizeOf(args) <= MAX_ARGS_CHARS) return { args };
  const entries = Object.entries(isObject(args) ? args : {})
    .map(([name, value]): [string, Json] => [name, shortened(value)])
    .sort((a, b) => sizeOf(a) - sizeOf(b));
  let room = MAX_ARGS_CHARS;
  const kept = entries.filter((entry) => {
    room -= sizeOf(entry);
    return room >= 0;
  });
  return { args: Object.fromEntries(kept), argsTruncated: true };
}

function shortened(value: Json): Json {
  if (sizeOf(value) <= MAX_TEXT_CHARS) return value;
  return abbreviate(typeof value === "string" ? value : JSON.stringify(value), MAX_TEXT_CHARS);
}

function sizeOf(value: Json): number {
  return JSON.stringify(value).length;
}

/** Links are added for each attempt, since only the sender knows where a server is. */
export function withLinks(notification: Notification, serverUrl: string | undefined): Notification {
  if (serverUrl === undefined) return notification;
  const { agent, run, call } = notification.data;
  const { origin, pathname } = new URL(serverUrl);
  const query = agent === undefined ? "" : `?${new URLSearchParams({ agent })}`;
  const page = `${origin}${pathname.replace(/\/*$/, "/")}${query}`;
  const links = {
    link: `${page}#/inbox?${new URLSearchParams({ run, call })}`,
    runLink: `${page}#/runs?${new URLSearchParams({ run })}`,
  };
  return { ...notification, data: { ...notification.data, ...links } } as Notification;
}
