import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { CLIENTS, call, declared, handLoop, post, serve, spec, upstream } from "../gateway/support.ts";
import { object } from "./support.ts";

const declaring = (name: string, parameters: object) => ({ name, description: name, parameters });

test.each(Object.entries(CLIENTS))(
  "a %s client's record, odd names and faulty tool reach Anthropic",
  async (_, connect) => {
    const search = z.object({ $filter: z.string(), labels: z.record(z.string(), z.string()) });
    const alias = ({ tools }) => Object.keys(tools.find(({ name }) => name === "search").input.properties)[0];
    const claude = await upstream("anthropic", [
      (request) => ({ calls: [{ tool: "search", args: { [alias(request)]: "all", labels: {} } }] }),
      (request) => ({ calls: [{ tool: "search", args: { [alias(request)]: "mine", labels: { a: "b" } } }] }),
      "Found.",
    ]);
    const { url, events } = await serve({
      model: claude.model,
      tools: declared(spec("search", { $filter: { type: "string" } })),
      rules: [{ id: "not-all", on: "search", require: 'args["$filter"] != "all"' }],
    });
    const tools = [
      declaring("search", z.toJSONSchema(search)),
      declaring("odd", object({ a: { type: "objekt" }, b: { $ref: "#/%" } })),
    ];
    const searches = [];
    await handLoop(connect({ url, tools }), "Find mine.", { search: (args) => searches.push(args) });

    expect(searches).toEqual([{ $filter: "mine", labels: { a: "b" } }]);
    expect(events).toContainEqual(
      expect.objectContaining({ code: "schema_loosened", message: expect.stringContaining("tools.odd") }),
    );
    claude.assertDone();
  },
);

// Each of these would take years if it were not stopped.
const STALLS = {
  "a pattern that backtracks": [{ pattern: "^(a+)+$" }, `${"a".repeat(80)}!`, "aa"],
  "one with look-ahead, on names": [
    { patternProperties: { "^(?=(a|aa)+$)": {} } },
    { [`${"a".repeat(99)}!`]: 1 },
    { aa: 1 },
  ],
  "references that multiply with the value": [
    { anyOf: Array(2).fill({ items: { $ref: "#/properties/v" } }) },
    JSON.parse("[".repeat(80) + "]".repeat(80)),
    [[]],
  ],
};

test.each(Object.entries(STALLS))("%s is stopped, in the history and in a new call", async (_, [v, slow, quick]) => {
  const model = scripted([slow, quick].map((value) => ({ calls: [call("probe", { v: value })] })));
  const { url, results } = await serve({ model });
  const earlier = { id: "a", type: "function", function: { name: "probe", arguments: JSON.stringify({ v: slow }) } };
  const response = await post(`${url}/v1/chat/completions`, {
    model: "any",
    tools: [{ type: "function", function: declaring("probe", object({ v })) }],
    messages: [
      { role: "user", content: "Go." },
      { role: "assistant", tool_calls: [earlier] },
      { role: "tool", tool_call_id: "a", content: "1" },
    ],
  });

  const [handed] = (await response.json()).choices[0].message.tool_calls;
  expect(JSON.parse(handed.function.arguments)).toEqual({ v: quick });
  expect(results()[0].calls).toContainEqual(
    expect.objectContaining({ outcome: "invalid", error: expect.stringContaining("too long") }),
  );
});

test("schemas that would take long to read are refused", async () => {
  const anchors = Array.from({ length: 30_000 }, (_, i) => [`p${i}`, { $dynamicAnchor: `a${i}` }]);
  const response = await post(`${(await serve({ model: scripted([]) })).url}/v1/chat/completions`, {
    model: "any",
    tools: [{ type: "function", function: declaring("probe", object(Object.fromEntries(anchors))) }],
    messages: [{ role: "user", content: "Go." }],
  });
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining("too long")]);
});
