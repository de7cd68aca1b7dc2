// AI SDK provider packages, each with a made-up key and a loopback URL.
import { agent } from "bylaw";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cloud } from "../ai-sdk/clouds.ts";
import { serve as loopback } from "../testing/support.ts";
import { inputs } from "./arbitrary.ts";
import { object, toolsOf } from "./support.ts";

const listed = fc
  .sample(inputs, { seed: 13, numRuns: 100 })
  .map(({ schema }, i) => ({ name: `t${i}`, inputSchema: schema }));

test.each(["@ai-sdk/google:gemini-3-flash-preview", "@ai-sdk/google-vertex:gemma-4"])(
  "%s can convert any schema",
  async (id) => {
    const { url, requests } = await cloud("gemini", [{ text: "Hi." }]);
    const result = await agent({ model: { id, baseUrl: url, apiKey: "made-up" }, tools: await toolsOf(listed) }).run(
      "Hi.",
    );
    expect(result).toMatchObject({ text: "Hi." });
    expect(requests).toHaveLength(1);
    expect(requests[0].body.tools[0].functionDeclarations).toHaveLength(listed.length);
  },
);

test.each([
  ["anthropic", "@ai-sdk/anthropic:claude-sonnet-4-6", "/v1"],
  ["openai", "@ai-sdk/openai:gpt-4o", ""],
])("%s accepts any schema through %s, and an alias is changed back", async (provider, id, path) => {
  const search = { name: "search", inputSchema: object({ "page[size]": { type: "number" } }) };
  const server = await loopback(provider, [
    ({ tools }) => ({ calls: [{ tool: "search", args: { [Object.keys(tools[0].input.properties)[0]]: 5 } }] }),
    "Done.",
  ]);
  const model = {
    id,
    baseUrl: server.model.baseUrl + path,
    apiKey: server.model.apiKey,
    providerOptions: { openai: { store: false } },
  };
  const { calls } = await agent({ model, tools: await toolsOf([search, ...listed], { readOnly: ["search"] }) }).run(
    "Go.",
  );
  server.assertDone();
  expect(calls.map((call) => call.result)).toEqual([{ "page[size]": 5 }]);
});

test.each(["providerOptions", "settings"])("a package that refuses its %s does not quote their keys", async (where) => {
  const { model } = await loopback("anthropic", []);
  const options = {
    anthropic: {
      mcpServers: [{ type: "http", name: "x", url: "http://127.0.0.1/", authorizationToken: "made-up-token" }],
    },
  };
  const { error } = await agent({
    model: {
      ...model,
      id: "@ai-sdk/anthropic:claude-sonnet-4-6",
      ...(where === "providerOptions" && { providerOptions: options }),
    },
    settings: where === "settings" ? { extra: options } : {},
  }).run("Hi.");
  expect(error.message).toContain("mcpServers");
  expect(error.message).not.toContain("made-up-token");
});
