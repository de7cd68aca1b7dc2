// Finds the checks of a stored call in its thread.
import type { JsonObject } from "../../base/json.ts";
import { verdictEventIn, wasRefused } from "../../check/stored-verdict.ts";
import type { LogEvent } from "../../log/events.ts";
import { rulesOf } from "../../log/steps.ts";
import { Thread } from "../../log/thread.ts";
import { type Expectation, expectationOf } from "./format.ts";
import type { PastCheck } from "./from-call.ts";

type Ruling = { event: LogEvent; expect: Expectation };

/**
 * The checks that show what the rules made of a call, in the order to try them. A call that waited for a person is
 * checked several times. If the rules denied it in the end, that is its verdict, and otherwise that they held it.
 * There are none for a call that no rule saw.
 */
export function* storedChecks(log: readonly LogEvent[], run: string, id: string): Generator<PastCheck> {
  const own = log.filter((event) => event.run === run && "call" in event && event.call === id);
  const start = log.filter((event) => event.type === "run.started").find((event) => event.run === run);
  const verdict = start && verdictEventIn(own, start);
  for (const { event, expect } of verdict ? rulingsIn(own, id, verdict) : []) {
    const before = own.filter(({ seq }) => seq < event.seq);
    const thread = threadAt(log, event);
    const reads = before.filter((each) => each.type === "fact.read");
    const reviews = before.filter((each) => each.type === "review");
    const counts = before.filter((each) => each.type === "limit.checked");
    yield {
      thread,
      call: thread.call(id),
      at: event.at,
      expect,
      fresh: reads.map((read) => ({ ...read, args: read.args as JsonObject })),
      judge: Object.fromEntries(
        reviews.flatMap(({ rule, acceptable }) => (rule ? [[rule, acceptable ? "accept" : "reject"]] : [])),
      ),
      counts,
    };
  }
}

function rulingsIn(events: readonly LogEvent[], id: string, verdict: LogEvent): Ruling[] {
  const breach = verdict.type === "call.ended" ? verdict.breach : undefined;
  if (wasRefused(verdict)) return [{ event: verdict, expect: breach ? { denied: breach.rule } : "invalid" }];

  const holds = events.flatMap((event): Ruling[] => {
    const asked =
      event.type === "call.paused" && event.pending.find(({ call, kind }) => call === id && kind !== "unknown");
    const [held] = asked ? rulesOf(asked) : [];
    return held === undefined ? [] : [{ event, expect: { held } }];
  });
  // The call needed a person who had refused it already, or who could not be asked.
  if (holds.length === 0 && breach) return [{ event: verdict, expect: { held: breach.rule } }];

  const warned = events.flatMap((event) => (event.type === "warning" && event.breach ? event.breach.rule : []));
  const expect = holds.at(-1)?.expect ?? expectationOf("allowed", [], warned);
  // A dry run of a policy's check passes the rules, and then ends the call.
  const hasPassed = verdict.type === "call.started" || (verdict.type === "call.ended" && holds.length === 0);
  // A person may be asked before the earlier calls have ended, and then only the check at the start had their results.
  return [...holds.reverse(), ...(hasPassed ? [{ event: verdict, expect }] : [])];
}

/** A read may be checked while its reply is still streaming, so the rest of that reply is added. */
function threadAt(log: readonly LogEvent[], event: LogEvent): Thread {
  const index = log.indexOf(event);
  const thread = new Thread(log.slice(0, index));
  for (const later of log.slice(index)) {
    if (!thread.midReply || later.type === "reply.dropped") break;
    thread.apply(later);
  }
  return thread;
}
