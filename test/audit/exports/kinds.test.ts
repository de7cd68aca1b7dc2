// One conversation gives the same verdicts in each kind of log, and no kind lets a part go unread in silence.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { audit, policyOf } from "./support.ts";
import { type Chat, TIMED, UNTIMED, whole } from "./writers.ts";

const RULES = [
  { id: "asked", on: "refund", require: 'said("refund")', mode: "warn" },
  {
    id: "within-total",
    on: "refund",
    require: 'called("get_order") && args.amount <= last("get_order").total',
    mode: "warn",
  },
  { id: "once", on: "refund", require: 'attempts("refund") == 0', mode: "warn" },
  { id: "no-promise", on: "$answer", require: '!answer.contains("promise")', mode: "warn" },
];
const RECENT = {
  id: "recent",
  on: "refund",
  require: 'called("get_order") && age("get_order") < duration("150s")',
  mode: "warn",
};
const [timeless, timed] = [policyOf(...RULES), policyOf(...RULES, RECENT)];

const anyCall = fc.oneof(
  fc.constantFrom(10, 90).map((total) => ({ name: "get_order", args: { id: "A" }, result: `{"total":${total}}` })),
  fc.constantFrom(5, 50).map((amount) => ({ name: "refund", args: { amount }, result: '{"done":true}' })),
);
const anyRun = fc.record({
  says: fc.constantFrom("Hello.", "Please refund it."),
  replies: fc.array(fc.array(anyCall, { minLength: 1, maxLength: 2 }), { maxLength: 2 }),
  answer: fc.constantFrom("Done.", "I promise."),
});

/** Each call gets an id of its own, and each run words of its own. */
function numbered(id: string, runs): Chat {
  let calls = 0;
  const withIds = (replies) => replies.map((reply) => reply.map((call) => ({ ...call, id: `${id}${calls++}` })));
  return {
    id,
    runs: runs.map((run, i) => ({ ...run, says: `${run.says} (${id}${i})`, replies: withIds(run.replies) })),
  };
}

const anyChat = (id: string) => fc.array(anyRun, { minLength: 1, maxLength: 3 }).map((runs) => numbered(id, runs));
const KINDS = [
  ...Object.entries(TIMED).map(([name, write]) => [name, write, timed]),
  ...Object.entries(UNTIMED).map(([name, write]) => [name, write, timeless]),
];
const IN_ORDER = /transcript|rollout|each line|log records/;

const outcome = ({ ids, calls, breaches, unread }) => ({ count: ids.length, calls, breaches: breaches.sort(), unread });

describe.each(KINDS)("%s", (name, write, policy) => {
  test("gives the verdicts of the whole conversations, also in two files, interleaved, or with the newest first", async () => {
    const property = fc.asyncProperty(anyChat("a"), anyChat("b"), fc.nat(), async (a, b, cut) => {
      const expected = outcome(await audit(policy, [whole(a), whole(b)]));
      const [first, second] = [write(a), write(b)];
      const interleaved = [...first, ...second].flatMap((_, i) => [first[i] ?? [], second[i] ?? []].flat());
      const records = [...first, ...second];
      const middle = 1 + (cut % (records.length - 1));
      const orders = IN_ORDER.test(name)
        ? [[records]]
        : [[records.slice(0, middle), records.slice(middle)], [interleaved], [interleaved.toReversed()]];
      for (const logs of orders) expect(outcome(await audit(policy, ...logs))).toEqual(expected);
    });
    await fc.assert(property, { seed: 16, numRuns: 4 });
  });

  test("is not clean with any key on the way to a call renamed, or any value there cut short", async () => {
    const policy = policyOf({ id: "cap", on: "refund", require: "args.amount <= 500" });
    const call = { name: "refund", args: { amount: 987 }, result: '{"done":true}' };
    const records = write(numbered("a", [{ says: "Refund.", replies: [[call]], answer: "Done." }]));
    expect(await audit(policy, records)).toMatchObject({ breaches: ["cap at 0"], unread: [] });
    // Where later records repeat the call, those are left out, so that it stands only in what is spoilt.
    const upToCall = records.slice(0, records.findIndex(hasCall) + 1);
    const spoilt = [...spoil(upToCall.at(-1))];
    expect(spoilt.length).toBeGreaterThan(2);
    for (const record of spoilt) {
      const { breaches, unread } = await audit(policy, [...upToCall.slice(0, -1), record]);
      expect([...breaches, ...unread], JSON.stringify(record)).not.toEqual([]);
    }
  });
});

const hasCall = (value: unknown) => JSON.stringify(value).includes("987");

function* spoil(value: unknown): Generator<unknown> {
  if (!hasCall(value)) return;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  yield text.slice(0, text.indexOf("987") + 3);
  if (typeof value !== "object") return;
  for (const [key, child] of Object.entries(value)) {
    for (const each of spoil(child))
      yield Array.isArray(value) ? value.with(Number(key), each) : { ...value, [key]: each };
    const { [key]: _, ...others } = value;
    if (!Array.isArray(value) && hasCall(child)) yield { ...others, unknown: child };
  }
}
