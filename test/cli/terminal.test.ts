import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { table, width } from "../../src/cli/terminal.ts";
import { AGENT, MAIN, paying, project } from "./support.ts";

test("tables align wide characters and pass over colours", () => {
  const lines = table([
    ["客廳🙂", "|"],
    ["\x1b[1mhall\x1b[22m", "|"],
  ]);
  expect(lines).toEqual(["客廳🙂  |", "\x1b[1mhall\x1b[22m    |"]);
  expect(lines.map(width)).toEqual([9, 9]);
});

// util-linux's `script` gives a command a terminal. Other systems' take other arguments.
const hasScript = spawnSync("script", ["--version"]).status === 0;

describe.skipIf(!hasScript)("on a terminal", () => {
  const [DOWN, ENTER, BACKSPACE, CTRL_C, CTRL_D] = ["\x1b[B", "\r", "\x7f", "\x03", "\x04"];

  test("chat asks a confirmation in place, and run offers it as a choice", async () => {
    const files = { "agent.yaml": `${AGENT}  - { id: agrees, on: pay, confirm: "Pay {{ args.amount }}?" }\n` };
    const chat = await open([paying(20), "Paid."], "chat agent.yaml", files);
    await chat.after("›", `Pay 20.${ENTER}`);
    await chat.after("Pay 20?", "");
    await chat.after("›", `yes${ENTER}`);
    await chat.after("Paid.", "");
    await chat.after("›", CTRL_D);
    expect(await chat.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('{"paid":20}') });

    const run = await open([paying(20), "Paid."], "run agent.yaml Pay", files);
    await run.after("Decide later", ENTER);
    expect(await run.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("confirmed by") });
  });

  test("run takes one approval of two in place, and does not ask for the other", async () => {
    const files = { "agent.yaml": AGENT.replace("approve: true", "approve: { count: 2 }") };
    const run = await open([paying(60), "Paid."], "run agent.yaml Pay", files);
    await run.after("Decide later", ENTER);
    const stdout = expect.stringMatching(/has already approved.*Needs 1 more person/s);
    expect(await run.ended).toMatchObject({ code: 3, stdout });
  });

  async function open(script: Parameters<typeof project>[0], args: string, files?: Record<string, string>) {
    const place = await project(script, files);
    const line = `stty cols 100 rows 40; exec "${process.execPath}" "${MAIN}" ${args}`;
    const { child, until, ended } = place.start("script", ["-qec", line, "/dev/null"]);
    const after = async (text: string, keys: string) => {
      await until(text);
      child.stdin?.write(keys);
    };
    return { ...place, after, ended };
  }

  test.each(["audit agent.yaml", "diff agent.yaml agent.yaml"])(
    "%s shows its progress, and wipes it",
    async (command) => {
      const files = { "agent.yaml": AGENT, "log.jsonl": '[{"role": "user", "content": "Hi."}]' };
      const { stdout } = await (await open([], `${command} log.jsonl`, files)).ended;
      expect(stdout.split("\r\x1b[K").slice(1)).toEqual([
        expect.stringContaining("100% of 1 MB read"),
        expect.stringContaining("1 conversation"),
      ]);
    },
  );

  test("an approval can be edited in place", async () => {
    const { after, ended } = await open([paying(60), "Paid less."], "run agent.yaml Pay");
    await after("Decide later", DOWN + ENTER);
    await after("as JSON", `${BACKSPACE.repeat(3)}40}${ENTER}`);
    expect(await ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/\{"paid":40\}.*Paid less\./s) });
  });

  test("a stray Enter approves nothing, and Ctrl-C at an approval leaves the run paused", async () => {
    const { after, ended, bylaw } = await open([paying(60)], "run agent.yaml Pay");
    await after("", ENTER);
    await after("Decide later", CTRL_C);
    expect(await ended).toMatchObject({ code: 130, stdout: expect.stringContaining("--approve call_2") });
    expect(JSON.parse((await bylaw("runs", "--json")).stdout)).toMatchObject([{ status: "paused" }]);
  });

  test("chat asks again about a call that pauses again", async () => {
    const tools = 'export default { send: { description: "Send", timeoutMs: 1, run: () => new Promise(() => {}) } };';
    const yaml = "model: openai:gpt-5.5\ntools: [{ module: tools.ts }]\nrules: [{ id: ask, on: send, approve: true }]";
    const files = { "agent.yaml": yaml, "tools.ts": tools };
    const { after, ended } = await open([{ calls: [{ tool: "send" }] }, "It is sent."], "chat agent.yaml", files);
    await after("›", `Send it.${ENTER}`);
    await after("Decide later", ENTER);
    await after("It worked", ENTER);
    await after("as JSON", ENTER);
    await after("It is sent.", "");
    await after("›", CTRL_D);
    expect(await ended).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/call_1 approved.*call_1 reported done/s),
    });
  });

  test("chat asks for approval between messages", async () => {
    const { after, ended, server } = await open([paying(60), "Paid.", "Welcome."], "chat agent.yaml");
    await after("›", `Pay 60.${ENTER}`);
    await after("Decide later", ENTER);
    await after("Paid.", "");
    await after("›", `Thanks.${ENTER}`);
    await after("Welcome.", "");
    await after("›", CTRL_D);
    expect((await ended).code).toBe(0);
    expect(JSON.stringify(server.requests[2]?.body)).toMatch(/Pay 60\..*paid.*Thanks\./);
  });
});
