import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { Script } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { MAIN } from "../cli/support.ts";
import { agentFile, balance, bank, calling, LARGE, pay, WITHIN } from "./support.ts";

/** Stores a run under `file`, and then takes away the key and the model's address. */
async function stored(script: Script, file: string, ...resume: string[]) {
  const made = await bank(script, { "agent.yaml": file });
  const { id } = JSON.parse((await made.bylaw("run", "agent.yaml", "Go.", "--json")).stdout);
  if (resume.length > 0) await made.bylaw("resume", id, ...resume);
  for (const name of Object.keys(made.server.env)) delete made.env[name];
  let files = 0;
  async function replay(rules: string[], more?: string) {
    const name = `today-${++files}.yaml`;
    writeFileSync(join(made.folder, name), agentFile(rules, more));
    const { code, stdout, stderr } = await made.bylaw("replay", id, name, "--json");
    expect(stderr).toBe("");
    const found = JSON.parse(stdout);
    expect(code).toBe(found.changes.length > 0 ? 1 : 0);
    const word = ({ verdict, rule }) => (rule ? `${verdict} ${rule}` : verdict);
    const told = found.changes.map((each) => `${each.call ?? each.subject}: ${word(each.was)} > ${word(each.now)}`);
    return { ...found, told };
  }
  return { ...made, id, replay };
}

const SMALL = "{ id: small, on: pay, require: args.amount < 10 }";
const ONCE = `{ id: once, on: pay, require: 'attempts("pay") == 0' }`;
const RECHECK = "{ id: recheck, after: pay, call: balance, args: {} }";
const REJECT = JSON.stringify({ acceptable: false, principle: null, critique: "Rude." });
const ACCEPT = JSON.stringify({ acceptable: true, principle: null, critique: null });

describe.concurrent("bylaw replay", () => {
  test("reads the run's own file as it is today, with no key, request or effect", async () => {
    const { bylaw, id, folder, server } = await stored([calling(balance, pay(20)), "Paid."], agentFile([WITHIN]));
    expect(await bylaw("replay", id)).toMatchObject({ code: 0, stdout: "✓ Nothing changes in 2 of 2 replies.\n" });

    writeFileSync(join(folder, "agent.yaml"), agentFile([SMALL]));
    const { code, stdout } = await bylaw("replay", id);
    expect(stdout).toBe(`call_2  pay {"amount":20}
  allowed → denied by small
  The rule "small" requires: args.amount < 10.
  test  args.amount < 10
  saw   args.amount = 20

The replay stops here. The model would be told that call_2 did not run, and reply otherwise.
✗ 1 change in 1 of 2 replies.
`);
    expect([code, server.requests.length, readFileSync(join(folder, "paid.txt"), "utf8")]).toEqual([1, 2, "20\n"]);
  });

  test("judges the rest of a reply without the call that is now denied", async () => {
    const { replay } = await stored([calling(pay(20), pay(5), pay(6)), "Paid."], agentFile([]));
    expect((await replay([SMALL, ONCE])).told).toEqual([
      "call_1: allowed > denied small",
      "call_3: allowed > denied once",
    ]);
  });

  test("goes on past approvals, warnings and judges, which change no result", async () => {
    const { replay } = await stored([calling(balance), calling(pay(60)), "Paid."], agentFile([]));
    const found = await replay(
      [LARGE, SMALL.replace("}", ", mode: warn }"), "{ id: asked, on: balance, judge: The user asked. }"],
      "principles: [Be kind.]",
    );
    expect(found.told).toEqual([
      "call_1: allowed > unjudged asked",
      "call_2: allowed > held large",
      "call_2: held large > warned small",
      "answer: accepted > unjudged",
    ]);
    expect([found.replies, found.stopped]).toEqual([{ replayed: 3, stored: 3 }, undefined]);
  });

  test("stops at a call that would now run, since no result is stored", async () => {
    const { replay } = await stored([calling(pay(20), balance), "No."], agentFile([SMALL]));
    expect(await replay([])).toMatchObject({
      told: ["call_1: denied small > allowed"],
      stopped: "call_1 never ran, so no result is stored.",
    });
    const other = await replay([WITHIN]);
    expect([other.told, other.stopped]).toEqual([["call_1: denied small > denied within"], undefined]);
  });

  test("reuses what a person decided, and checks both the proposed and the edited arguments", async () => {
    const { replay } = await stored([calling(pay(60)), "Paid."], agentFile([LARGE]), "--edit", 'call_1={"amount": 5}');
    expect((await replay([LARGE])).told).toEqual([]);
    expect((await replay([LARGE, SMALL])).told).toEqual(["call_1: held large > denied small"]);
    expect(await replay([])).toMatchObject({
      told: ["call_1: held large > allowed"],
      stopped: expect.stringContaining("model's arguments"),
    });
  });

  test("shows the duties that came and went", async () => {
    const script = [calling(pay(5)), "Paid."];
    const [without, withDuty] = await Promise.all([
      stored(script, agentFile([])),
      stored(script, agentFile([RECHECK])),
    ]);
    expect((await without.replay([RECHECK])).told).toEqual(["duty: none > owed recheck"]);
    expect((await without.replay(["{ id: look, call: balance }"])).told).toEqual(["answer: accepted > rejected look"]);
    expect((await withDuty.replay([])).told).toEqual(["duty: owed recheck > none"]);
    expect((await withDuty.replay([RECHECK, "{ id: never, on: balance, require: false }"])).told).toEqual([
      "call_2: allowed > denied never",
      "duty: none > failed",
    ]);
  });

  test("holds answers to today's guards, schema and outputFrom", async () => {
    const polite = `{ id: polite, on: $answer, require: 'answer.contains("please")' }`;
    const { replay } = await stored([calling(balance), "Go away.", "Wait, please."], agentFile([polite]));
    expect((await replay([polite])).told).toEqual([]);
    expect(await replay([])).toMatchObject({ told: ["answer: rejected polite > accepted"], replies: { replayed: 2 } });
    expect((await replay([], "output: { type: object }")).changes).toMatchObject([
      { text: "Wait, please.", now: { verdict: "rejected", message: expect.stringContaining("output schema") } },
    ]);
    expect((await replay([], 'outputFrom: { left: last("balance") }')).changes).toEqual([
      { subject: "answer", text: '{"left":70}', was: { verdict: "none" }, now: { verdict: "accepted" } },
    ]);
  });

  test("reuses the reviewer's stored verdicts, and says so", async () => {
    const judge = "{ id: asked, on: pay, judge: The user asked. }";
    const principles = "principles: [Be kind.]";
    const script = [calling(pay(5)), REJECT, "Go away.", REJECT, "Sorry.", ACCEPT];
    const { replay, bylaw, id } = await stored(script, agentFile([judge], principles));
    expect((await bylaw("replay", id)).stdout).toMatch(/^It reused 3 verdicts .*\n✓ Nothing changes in 3 of 3/);
    expect((await replay([], principles)).told).toEqual(["call_1: denied asked > allowed"]);
    expect((await replay([judge])).told).toEqual(["answer: rejected > accepted"]);
  });

  test("reads the clock as it was", async () => {
    const before = new Date().toISOString();
    const { replay } = await stored([calling(pay(5)), "Paid."], agentFile([]));
    const until = (time: string) => `{ id: open, on: pay, require: 'now <= timestamp("${time}")' }`;
    expect((await replay([until(new Date().toISOString())])).told).toEqual([]);
    expect((await replay([until(before)])).told).toEqual(["call_1: allowed > denied open"]);
  });

  test("reads a thread's earlier runs and its context, and none of the later runs", async () => {
    const { bylaw, folder } = await bank([calling(pay(1)), "A", calling(pay(2)), "B"], { "agent.yaml": agentFile([]) });
    const run = async () =>
      JSON.parse(
        (await bylaw("run", "agent.yaml", "Go.", "--thread", "t", "--context", '{"vip": true}', "--json")).stdout,
      ).id;
    const [first, second] = [await run(), await run()];
    writeFileSync(join(folder, "agent.yaml"), agentFile(["{ id: vip, on: pay, require: context.vip }", ONCE]));
    expect((await bylaw("replay", first)).code).toBe(0);
    expect((await bylaw("replay", second)).stdout).toContain("allowed → denied by once");
  });

  test("refuses a request to the gateway, whose tools were its client's", async () => {
    const { bylaw, start } = await bank(["Hi."]);
    const { child, ended } = start(process.execPath, [MAIN, "serve", "agent.yaml", "--port", "0"]);
    const [line] = await once(child.stdout as Readable, "data");
    const body = JSON.stringify({ model: "bank", messages: [{ role: "user", content: "Hi" }] });
    const headers = { "content-type": "application/json" };
    await (await fetch(`${/http\S+/.exec(line)}/v1/chat/completions`, { method: "POST", headers, body })).text();
    child.kill("SIGTERM");
    await ended;
    const [{ id }] = JSON.parse((await bylaw("runs", "--json")).stdout);
    const refused = await bylaw("replay", id, "agent.yaml");
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Give the conversation to "bylaw audit"'),
    });
  });

  test("exits 2 for an unknown run and for a faulty file", async () => {
    const { bylaw, id, folder } = await stored(["Hi."], agentFile([]));
    expect(await bylaw("replay", "run_0")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no run "run_0"'),
    });
    writeFileSync(join(folder, "agent.yaml"), agentFile(["{ id: a, on: pey, require: true }"]));
    expect(await bylaw("replay", id)).toMatchObject({ code: 2, stderr: expect.stringContaining("agent.yaml:5:") });
  });
});
