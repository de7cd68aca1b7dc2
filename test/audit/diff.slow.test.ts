import { describe, expect, test } from "vitest";
import { project } from "../cli/support.ts";
import { chat, jsonLines } from "./logs.ts";
import { files, breaches as lines } from "./support.ts";

const guard = (id: string, more: object) => ({ id, on: "refund", ...more });
const SMALL = guard("small", { require: "args.amount < 50", message: "Too much." });

async function diff(old: object[], current: object[], log: string, ...flags: string[]) {
  const given = { ...files(old, log), "new.yaml": files(current, "")["agent.yaml"] };
  return (await project([], given)).bylaw("diff", "agent.yaml", "new.yaml", "log.jsonl", ...flags);
}

describe.concurrent("bylaw diff on logs", () => {
  test("groups by rule, with what is newly allowed first", async () => {
    const current = [
      guard("not-a", { require: 'args.order != "A"', message: "Not A." }),
      { id: "ask", on: "get_order", when: 'args.id == "B"', approve: { role: "finance" } },
    ];
    const ended = await diff([SMALL], current, jsonLines({ ...chat, id: "\x1b[2Jchat" }));
    expect([ended.code, ended.stdout]).toEqual([
      1,
      `Newly allowed: 1

denied by small → allowed (1)
  chat, call 3: refund {"order":"B","amount":80}
    Too much.
    args.amount = 80

Newly held: 1

allowed → held by ask (1)
  chat, call 1: get_order {"id":"B"}
    It needs the approval of 1 person with the role finance.

Newly denied: 1

allowed → denied by not-a (1)
  chat, call 2: refund {"order":"A","amount":5}
    Not A.
    args.order = "A"

✗ 3 verdicts differ in 1 conversation (4 calls).
`,
    ]);
  });

  test("--json has a line for each difference, and a file with no rules is a fair side", async () => {
    expect(lines(await diff([], [SMALL], jsonLines(chat), "--json"))).toEqual([
      {
        conversation: "chat",
        call: 3,
        tool: "refund",
        was: { verdict: "allowed" },
        now: { verdict: "denied", rule: "small", message: "Too much." },
      },
    ]);
  });

  test("a reworded message is no difference, and each file has counts of its own", async () => {
    const once = guard("once", { limit: { per: "args.order", max: 1 } });
    const ended = await diff([SMALL, once], [once, { ...SMALL, message: "No." }], jsonLines(chat, chat));
    expect(ended).toMatchObject({ code: 0, stdout: "✓ No verdict differs in 2 conversations (8 calls).\n" });
  });

  test("shows what a dropped approval asked for, and both sentences of a reworded judge", async () => {
    const [sure, kind] = [guard("sure", { confirm: "Sure?" }), guard("kind", { judge: "It is fair." })];
    const ask = guard("ask", { when: "args.amount > 50", approve: { count: 2 } });
    const { stdout } = await diff([sure, kind, ask], [sure, { ...kind, judge: "It is due." }], jsonLines(chat));
    expect(stdout).toMatch(/^Less strict: 1\n\nheld by ask → .*\n.*\n +It needs the approval of 2 people/);
    expect(stdout).toMatch(/Other changes: 1\n.*was: It is fair.\s+now: It is due/s);
  });

  test("does not call two files alike on a log that it could not read", async () => {
    const ended = await diff([SMALL], [SMALL], `${jsonLines(chat)}{\n`);
    expect(ended).toMatchObject({ code: 2, stdout: expect.stringMatching(/^\? No difference found .* but 1 problem/) });
  });
});
