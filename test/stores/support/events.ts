// Logs written directly, for testing stores without an agent.
import type { EventBody, LogEvent, Reservation, RunStarted } from "../../../src/log/events.ts";
import { type Ending, NO_USAGE } from "../../../src/log/result.ts";
import type { Store } from "../../../src/stores/store.ts";

export const DONE: Ending = { status: "done", text: "Done." };
export const PAUSED: Ending = {
  status: "paused",
  pending: [{ call: "c1", tool: "pay", args: { to: "A" }, kind: "approval" }],
};

export function started(thread: string, more: Partial<RunStarted> = {}): EventBody {
  return { type: "run.started", thread, input: "Hello", ...more };
}

export function ended(ending: Ending): EventBody {
  return { type: "run.ended", ending, usage: NO_USAGE };
}

export function draft(text: string): EventBody {
  return { type: "draft", text };
}

export function calling(tool: string): EventBody {
  return { type: "call.proposed", call: "c1", tool, args: {}, by: "model" };
}

export function denying(rule: string, more: { call?: string; policy?: string } = {}): EventBody {
  const breach = { rule, message: "No." };
  return { type: "call.ended", call: "c1", tool: "pay", outcome: "denied", breach, policy: "v1", ...more };
}

export function reserving(key: string, ...limits: Reservation[]): EventBody {
  return { type: "call.started", call: "c1", tool: "pay", args: {}, reserves: { key, limits } };
}

export function notifying(id: string, receiver = "clerk"): EventBody {
  return { type: "notification.queued", id, receiver, payload: { about: `${id}\0` } };
}

export function releasing(key: string): EventBody {
  return { type: "call.ended", call: "c1", tool: "pay", outcome: "cancelled", error: "Not paid.", releases: key };
}

export function stamp(facts: readonly EventBody[], { run = "r1", from = 0, at = 1000 } = {}): LogEvent[] {
  return facts.map((fact, i) => ({ ...fact, run, at, seq: from + i }));
}

/** Adds to a thread as a run would: takes the lease, appends and lets go. */
export async function write(store: Store, thread: string, run: string, facts: readonly EventBody[], at = 1000) {
  const lease = await store.acquire(thread);
  const events = stamp(facts, { run, at, from: (await store.read(thread)).length });
  await lease.append(events);
  await lease.release();
  return events;
}
