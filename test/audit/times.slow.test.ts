import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openCounts } from "../../src/audit/counts.ts";
import { chatCalls, jsonLines, user } from "./logs.ts";
import { audit, breaches } from "./support.ts";

const at = (minute: number) => new Date(Date.UTC(2025, 0, 1, 0, minute)).toISOString();
const made = (minute: number, name: string) =>
  chatCalls({ name, args: {}, result: "ok" }).map((message) => ({ ...message, timestamp: at(minute) }));
const stopped = async (...args: Parameters<typeof audit>) =>
  breaches(await audit(...args, "--json")).map(({ conversation, rule }) => `${conversation} ${rule}`);

describe.concurrent("a log's own times", () => {
  const RECENT = { id: "recent", on: "refund", require: 'age("get_order") < duration("5m")' };
  const RATE = { id: "rate", on: "refund", limit: { within: "10m", max: 1 } };
  const waiting = (minutes: number) => ({
    id: `${minutes}m`,
    messages: [user("Go."), ...made(0, "get_order"), ...made(minutes, "refund")],
  });

  test("give age and now, and --now replaces only now", async () => {
    const rules = [RECENT, { id: "that-day", on: "refund", require: 'now < timestamp("2025-01-02T00:00:00Z")' }];
    const log = jsonLines(waiting(4), waiting(6));
    expect(await stopped(rules, log)).toEqual(["6m recent"]);
    expect(await stopped(rules, log, "--now", "2026-01-01")).toEqual(["4m that-day", "6m recent"]);
  });

  test("give windows, in an export that has the newest first too", async () => {
    const log = [0, 9, 20, 30].map(waiting);
    expect(await stopped([RATE], jsonLines(...log))).toEqual(["9m rate"]);
    expect(await stopped([RATE], jsonLines(...log.toReversed()))).toEqual(["0m rate"]);
  });

  test("are missed aloud where a rule needs them", async () => {
    const untimed = jsonLines(waiting(9).messages.map(({ timestamp: _, ...message }) => message));
    expect((await audit([RECENT, RATE], untimed)).stdout).toMatch(
      /no times for 1 conversation\..*: recent, rate\.\n\n\? /,
    );
    expect((await audit([RECENT, RATE], jsonLines(waiting(1)))).stdout).not.toContain("no times");
  });
});

test("a count is that of the fullest window around a call, in any order of time", async () => {
  const counts = await openCounts();
  let cases = 0;
  const anyCall = fc.record({ at: fc.nat(40), amount: fc.integer({ min: 1, max: 9 }) });
  const property = fc.property(fc.array(anyCall), fc.integer({ min: 1, max: 15 }), (calls, windowMs) => {
    const counter = { agent: "", rule: String(cases++), windowMs };
    for (const [i, { at, amount }] of calls.entries()) {
      const sums = Array.from({ length: windowMs }, (_, later) =>
        calls
          .slice(0, i)
          .filter((call) => call.at <= at + later && call.at > at + later - windowMs)
          .reduce((sum, call) => sum + call.amount, 0),
      );
      expect(counts.used({ ...counter, amount }, at)).toBe(Math.max(...sums));
      counts.add([{ ...counter, amount }], at);
    }
  });
  fc.assert(property, { seed: 20261231 });
});
