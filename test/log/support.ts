// Logs that are written by hand, for the views that read them.
import type { EventBody, LogEvent } from "../../src/log/events.ts";
import { type Ending, NO_USAGE, type Pending } from "../../src/log/result.ts";
import type { Store } from "../../src/stores/store.ts";

export const RUN = "run_1";

/** The events come 10 ms apart. `from` is the first one's `seq`. */
export function logOf(bodies: EventBody[], from = 0): LogEvent[] {
  return bodies.map((body, i) => ({ ...body, run: RUN, seq: from + i, at: 1_000_000 + 10 * (from + i) }));
}

/** Adds to the run's log in a store. */
export async function append(store: Store, bodies: EventBody[]): Promise<void> {
  const lease = await store.acquire(RUN, {});
  await lease.append(logOf(bodies, (await store.read(RUN)).length), { sync: false });
  await lease.release();
}

const PAY = { call: "call_1", tool: "pay" } as const;

export const start = { type: "run.started", thread: RUN, input: "Pay.", agent: "support" } as const;
export const resume = { type: "run.resumed" } as const;
export const propose = { type: "call.proposed", ...PAY, args: { amount: 60 }, by: "model" } as const;
export const begin = { type: "call.started", ...PAY, args: { amount: 60 } } as const;
export const finish = { type: "call.ended", ...PAY, outcome: "ok" } as const;
export const reply: EventBody = {
  ...{ type: "model.replied", model: "openai:m", stop: "end", usage: NO_USAGE, ms: 20, prefix: "" },
  parts: [{ type: "call", id: "call_1", name: "pay", args: { amount: 60 } }],
};

export const end = (ending: Ending): EventBody => ({ type: "run.ended", ending, usage: NO_USAGE });
export const decide = (decision, call = "call_1"): EventBody => ({ type: "call.decided", call, decision });

export const approval = (amount: number, ...rules: string[]): Pending => {
  return { ...PAY, args: { amount }, kind: "approval", rule: rules[0], rules };
};

export const pause = (...pending: Pending[]): EventBody[] => [
  { type: "call.paused", ...PAY, pending, fingerprint: "" },
  end({ status: "paused", pending }),
];

export const HELD = [start, propose, reply, ...pause(approval(60, "large"))];
/** Follows `HELD`: the call is approved, and then held by more rules, with other arguments. */
export const HELD_AGAIN = [resume, decide({ approve: true }), ...pause(approval(70, "large", "foreign"))];
/** Follows either. */
export const REFUSED: EventBody[] = [
  resume,
  decide({ deny: "No." }),
  { ...finish, outcome: "denied", error: "No.", breach: { rule: "large", message: "No." } },
  end({ status: "done", text: "Unpaid." }),
];

export const HANDED_OVER: EventBody[] = [
  { ...start, kind: "gateway" },
  {
    type: "history.imported",
    events: logOf([start, ...["a", "b"].map((call) => ({ ...propose, call, tool: "earlier" })), reply]),
  },
  propose,
  reply,
  { type: "duty.owed", rule: "receipt", tool: "mail", calls: [{}], complete: true },
  begin,
  end({ status: "done", text: "", handedOver: ["call_1"] }),
];

export const failAfterEffect = (errorKind: "unusable_result" | "partial"): EventBody[] => [
  ...[start, propose, reply, begin],
  { ...finish, outcome: "error", error: "Oops.", errorKind },
  end({ status: "done", text: "Sorry." }),
];
/** Follows a call that has ended. */
export const RESULT_GIVEN: EventBody[] = [decide({ result: "paid", by: "ada" }), { ...finish, result: "paid" }];
