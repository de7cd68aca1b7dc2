import { expect, test } from "vitest";
import { MAIN, project } from "./support.ts";

const FILES = {
  "agent.yaml": `model: openai:gpt-5.5
tools: [{ schemas: tools.json }]
rules:
  - { id: once, on: wire, require: 'attempts("wire") == 0' }
  - { id: ask, on: wire, approve: true }
`,
  "tools.json": '[{ "name": "wire" }]',
  "tools.ts": " ",
};

test("serve logs a grave warning once, and resume exits 0 when a gateway run has no decision left", async () => {
  const { start, bylaw } = await project(["Hello.", { calls: [{ tool: "wire" }] }], FILES);
  const serving = start(process.execPath, [MAIN, "serve", "agent.yaml", "--port", "0"]);
  const url = /http\S+/.exec(await new Promise((listening) => serving.child.stdout?.once("data", listening)));
  const ask = (content: string, signal?: AbortSignal) => {
    const messages = [
      { role: "user", content: "Pay." },
      { role: "assistant", content: '<tool_call>{"name": "wire", "arguments": {}}</tool_call>' },
      { role: "user", content },
    ];
    const body = JSON.stringify({ model: "any", messages, tools: [{ type: "function", function: { name: "wire" } }] });
    return fetch(`${url}/v1/chat/completions`, { method: "POST", body, signal });
  };
  await ask("Hi.");
  const leaving = new AbortController();
  void ask("Again.", leaving.signal).catch(() => {});
  await serving.until("paused");
  leaving.abort();

  const [{ id, pending }] = JSON.parse((await bylaw("runs", "--status", "paused", "--json")).stdout);
  const resumed = await bylaw("resume", id, "--approve", pending[0].call);
  expect([resumed.code, resumed.stderr]).toEqual([0, expect.stringContaining("Nothing is left to decide.")]);
  expect((await bylaw("show", id)).stdout).toContain("paused until its client collects it");
  serving.child.kill();
  expect((await serving.ended).stderr.match(/warning: .*\(calls_as_text\)/g)).toHaveLength(1);
});
