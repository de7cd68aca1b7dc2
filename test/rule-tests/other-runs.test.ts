// Calls that another program's model made: through the gateway, the MCP proxy and a policy's check.

import { policy } from "bylaw/policy";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { compilePolicy } from "../../src/check/policy.ts";
import { tryTests } from "../../src/cli/print-test.ts";
import { testOf } from "../../src/eval/rule-tests/from-call.ts";
import { storedChecks } from "../../src/eval/rule-tests/stored.ts";
import { runnerOf } from "../../src/run/agent.ts";
import { readThread } from "../../src/run/imported.ts";
import { CLIENTS, call, declared, handLoop, serve, spec } from "../gateway/support.ts";
import { shop } from "../mcp-proxy/support.ts";

/** The test of each call in the store that has a verdict. They must all pass. */
async function testsIn(store, policy) {
  const options = { policy, now: 0 };
  const tests = [];
  for (const { id, thread } of await store.listRuns({ limit: 100 })) {
    const log = await readThread(store, thread);
    for (const { call } of log.filter(({ type, run }) => type === "call.proposed" && run === id)) {
      const [past] = storedChecks(log, id, call);
      if (!past) continue;
      const { yaml, failure } = await tryTests([await testOf(call, past, options)], options);
      expect(failure, yaml).toEqual([]);
      tests.push(parse(yaml)[0]);
    }
  }
  return tests;
}

test("the gateway's calls become tests, also those of a client's own tools", async () => {
  const [look, shell] = [spec("look"), spec("shell")];
  const store = sqlite(":memory:");
  const rules = [{ id: "look-first", on: "$effects", require: 'fresh("look").ok' }];
  const tools = { look: { ...declared(look).look, readOnly: true } };
  const model = scripted([...["shell", "look", "shell", "shell"].map((tool) => ({ calls: [call(tool)] })), "Done."]);
  const { url } = await serve({ model, store, tools, rules });
  await handLoop(CLIENTS.chat({ url, tools: [look, shell] }), "Go", {
    look: () => ({ ok: true }),
    shell: () => "Ran.",
  });
  const tests = await testsIn(store, compilePolicy({ tools, rules }));
  expect(tests).toHaveLength(4);
  expect(tests).toContainEqual(
    expect.objectContaining({ call: { tool: "shell", fromClient: true }, expect: { denied: "look-first" } }),
  );
});

test("an MCP client's calls become tests", async () => {
  const { agent, open } = await shop([{ id: "once", on: "refund", require: '!called("refund")' }]);
  const { client } = await open();
  for (const order of ["A", "B"]) await client.callTool({ name: "refund", arguments: { order } });
  const { store, agent: compiled } = runnerOf(agent);
  const tests = await testsIn(store, compiled.policy);
  expect(tests.map((each) => each.expect)).toEqual(expect.arrayContaining(["allowed", { denied: "once" }]));
});

test("a policy's checks become tests, but not the calls that only stood beside them", async () => {
  const store = sqlite(":memory:");
  const options = {
    tools: { pay: { description: "", input: { type: "object" }, run: null } },
    rules: [{ id: "big", on: "pay", when: "args.n > 1", approve: true }],
  };
  const checker = policy({ ...options, store });
  onTestFinished(() => checker.close());
  const tool_calls = [1, 2].map((n) => ({ id: `c${n}`, function: { name: "pay", arguments: `{"n":${n}}` } }));
  const messages = [
    { role: "user", content: "Pay." },
    { role: "assistant", tool_calls },
  ];
  await checker.check({ tool: "pay", args: { n: 1 }, id: "c1" }, { messages, dryRun: true });
  await checker.check({ tool: "pay", args: { n: 2 }, id: "c2" }, { messages });
  const tests = await testsIn(store, compilePolicy(options));
  expect(tests.map((each) => JSON.stringify(each.expect)).sort()).toEqual(['"allowed"', '{"held":"big"}']);
});
