import type { Result, Rule } from "bylaw";
import { describe, expect, test } from "vitest";
import { calls, play, TOOLS } from "./support.ts";

const made = ({ calls }: Result<unknown>) => calls.map(({ by, tool, args }) => `${by} ${tool} ${JSON.stringify(args)}`);
const fetchEach: Rule = { id: "each", after: "get", each: "trigger.result", call: "put", with: { id: "item" } };

describe("duties", () => {
  test("identical calls merge, whatever the order of their keys, and the model's own call settles one", async () => {
    const twin: Rule = { id: "twin", after: "get", call: "put", args: { id: { b: 2, a: 1 } } };
    const script = [calls(["get", { give: [1, { a: 1, b: 2 }, 1, 3] }], ["put", { id: 3, more: true }]), "Done."];
    const result = await play({ rules: [fetchEach, twin] }, script).agent.run("Go.");
    expect(made(result).slice(2)).toEqual(['runtime put {"id":1}', 'runtime put {"id":{"a":1,"b":2}}']);
  });

  test("a call before the trigger, a failed read and one of an earlier run settle nothing", async () => {
    const script = [
      calls(["put", { id: 1 }]),
      "One.",
      calls(["put", { id: 2 }], ["get", { give: [1, 2, 3] }], ["put", { id: 3, fail: true }]),
      "Two.",
    ];
    const { agent } = play({ rules: [fetchEach], tools: { ...TOOLS, put: TOOLS.get } }, script);
    await agent.run("Go.", { thread: "t" });
    const result = await agent.run("Again.", { thread: "t" });
    expect(made(result).slice(3)).toEqual([1, 2, 3].map((id) => `runtime put {"id":${id}}`));
  });

  test("a failed trigger owes nothing", async () => {
    const result = await play({ rules: [fetchEach] }, [calls(["get", { fail: true }]), "Done."]).agent.run("Go.");
    expect(result).toMatchObject({ status: "done", calls: [{ outcome: "error" }] });
  });

  test("with no after, a call is owed at the start of every run", async () => {
    const rules = [{ id: "greet", call: "get", args: { v: 1 }, with: { who: "context.user", text: "input" } }];
    const { agent } = play({ rules }, ["One.", "Two."]);
    for (const user of ["ada", "bo"]) {
      const result = await agent.run("Hi", { thread: "t", context: { user } });
      expect(made(result)).toEqual([`runtime get {"v":1,"who":"${user}","text":"Hi"}`]);
    }
  });

  test("what is owed is worked out once, as of the trigger", async () => {
    let asked = 0;
    const when = ({ count }: { count(tool: string): number }) => ++asked > 0 && count("act") === 0;
    const rules = [{ id: "log", after: "get", when, call: "put", with: { acts: 'count("act")' } }];
    const result = await play({ rules }, [calls(["get"], ["act"]), calls(["act"]), "Done."]).agent.run("Go.");
    expect(made(result)).toContain('runtime put {"acts":0}');
    expect(asked).toBe(1);
  });

  test("when may protect each, or choose among its items", async () => {
    const run = async (when: string, give: number[] | null) =>
      made(await play({ rules: [{ ...fetchEach, when }] }, [calls(["get", { give }]), "Done."]).agent.run("Go.")).slice(
        1,
      );
    expect(await run("trigger.result != null", null)).toEqual([]);
    expect(await run("item > 1", [1, 2])).toEqual(['runtime put {"id":2}']);
  });

  test.each([{ when: "trigger.result.absent" }, { each: "trigger.args" }, { with: { id: "item.absent" } }])(
    "a duty that cannot be worked out rejects the run: %j",
    async (fault) => {
      const tools = { ...TOOLS, get: { ...TOOLS.get, input: {} } };
      const { agent } = play({ tools, rules: [{ ...fetchEach, ...fault }] }, [calls(["get", { give: [1] }])]);
      expect(await agent.run("Go.")).toMatchObject({
        status: "rejected",
        error: { message: expect.stringContaining('"each"') },
      });
    },
  );

  test("a duty that lacks a required argument is left to the model", async () => {
    const tools = { ...TOOLS, put: { ...TOOLS.put, input: { type: "object", required: ["id", "text"] } } };
    const script = [calls(["get", { give: [1] }]), "Too soon.", calls(["put", { id: 1, text: "Hi" }]), "Done."];
    const result = await play({ tools, rules: [fetchEach] }, script).agent.run("Go.");
    expect(result).toMatchObject({ text: "Done.", calls: [{}, { by: "model" }] });
  });

  test("a duty may follow itself while its when holds, to page through a list", async () => {
    const rules = [
      { id: "page", after: "get", when: "trigger.result < 3", call: "get", with: { give: "trigger.result + 1" } },
    ];
    const result = await play({ rules }, [calls(["get", { give: 1 }]), "Done."]).agent.run("Go.");
    expect(result.calls.map((call) => call.result)).toEqual([1, 2, 3]);
  });
});

describe("outputFrom", () => {
  test("answers from this run's calls, with no further request", async () => {
    const outputFrom = { total: 'sum(results("get"))', last: 'last("get")', at: 'timestamp("2024-05-15")' };
    const { agent, model } = play({ outputFrom }, [
      calls(["get", { give: 5 }]),
      calls(["get", { give: 1 }], ["get", { give: 2 }]),
    ]);
    await agent.run("Go.", { thread: "t" });
    const output = { total: 3, last: 2, at: "2024-05-15T00:00:00Z" };
    expect(await agent.run("Again.", { thread: "t" })).toMatchObject({ output, text: JSON.stringify(output) });
    model.assertDone();
  });

  test("does not show the model the context when a result is missing", async () => {
    const outputFrom = { mine: 'last("get", {"user": context.user})' };
    const { agent, model } = play({ outputFrom, limits: { revisions: 1 } }, ["No.", "Still no."]);
    expect((await agent.run("Go.", { context: { user: "secret" } })).status).toBe("rejected");
    expect(JSON.stringify(model.requests)).not.toContain("secret");
  });
});
