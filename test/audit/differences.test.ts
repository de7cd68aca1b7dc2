import { expect, test } from "vitest";
import { auditConversation } from "../../src/audit/auditor.ts";
import { compare } from "../../src/audit/differences.ts";
import { compilePolicy } from "../../src/check/policy.ts";

const tools = { pay: { description: "", run: null }, peek: { description: "", readOnly: true, run: null } };
const messages = [
  { role: "user", text: "Pay." },
  { role: "assistant", parts: [{ type: "call", id: "c", name: "pay", args: {} }] },
  { role: "tool", call: "c", name: "pay", text: "Paid." },
  { role: "assistant", parts: [{ type: "text", text: "Done." }] },
];

const onPay = (id: string, more: object) => ({ id, on: "pay", ...more });
const BAN = onPay("ban", { require: false });
const FACT = onPay("fact", { require: 'fresh("peek") == 1' });
const JUDGE = onPay("judge", { judge: "It is fair." });
const SURE = onPay("sure", { confirm: "Sure?" });
const ask = (approve: unknown = true) => onPay("ask", { approve });

async function checksUnder(rules: object[]) {
  const policy = compilePolicy({ tools, rules });
  return (await auditConversation({ id: 1, messages, repeated: 0 }, { policy, now: 0 })).checks;
}

test.each<[string, object[], object[]]>([
  ["allowed: denied ban, warned ban", [BAN, JUDGE], [{ ...BAN, mode: "warn" }, JUDGE]],
  ["allowed: unjudged judge, allowed", [JUDGE], []],
  ["allowed: unjudged judge, allowed", [JUDGE], [{ ...JUDGE, mode: "warn" }]],
  ["allowed: undecided fact, allowed", [FACT], [{ ...FACT, mode: "warn" }]],
  ["allowed: undecided fact, allowed", [FACT], []],
  ["looser: denied ban, held ask", [BAN], [ask()]],
  ["looser: denied ban, undecided fact", [BAN], [FACT]],
  ["looser: held ask, held sure", [SURE, ask()], [SURE]],
  ["looser: held ask, undecided fact", [FACT, ask()], [FACT]],
  ["looser: unjudged judge, held ask", [JUDGE, ask()], [ask()]],
  ["looser: held ask, held ask", [ask({ count: 2 })], [ask()]],
  ["looser: held ask, held ask", [ask({ role: "finance" })], [ask({ count: 2 })]],
  ["held: allowed, held ask", [JUDGE], [ask()]],
  ["denied: held ask, denied ban", [ask()], [BAN]],
  ["denied: allowed, denied then", [], [{ id: "then", after: "pay", call: "peek" }]],
  ["other: held ask, held ask", [ask()], [ask({ role: "finance", count: 2 })]],
  ["other: held ask, held renamed", [ask()], [{ ...ask(), id: "renamed" }]],
  ["other: held ask, undecided fact", [ask()], [FACT, ask()]],
  ["other: unjudged judge, unjudged judge", [JUDGE], [{ ...JUDGE, judge: "It is due." }]],
  ["other: denied ban, denied renamed", [BAN], [{ ...BAN, id: "renamed" }]],
])("a change is filed as %s", async (expected, old, current) => {
  const [before, after] = [await checksUnder(old), await checksUnder(current)];
  const changes = before.flatMap((check, i) => compare(check, after[i]) ?? []);
  const named = ({ verdict, rule = "" }) => `${verdict} ${rule}`.trim();
  expect(changes.map(({ direction, was, now }) => `${direction}: ${named(was)}, ${named(now)}`)).toEqual([expected]);
});
