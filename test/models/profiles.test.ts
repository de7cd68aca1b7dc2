// Holds what is sent to each model to the catalogs that the AI SDK keeps of what it accepts.
import { anthropicModelCatalog, getModelCapabilities } from "@ai-sdk/anthropic/internal";
import { openaiModelCatalog } from "@ai-sdk/openai/internal";
import { agent } from "bylaw";
import { expect, test } from "vitest";
import { resolveModel } from "../../src/models/resolve.ts";
import { EFFORTS } from "../../src/models/wire/profile.ts";
import { ask, serve, stock } from "../testing/support.ts";
import { type Body, chat, claude, responses } from "./server.ts";

const REPLIES = { anthropic: claude, openai: responses };

async function sent(id: string, request: object, profile = {}): Promise<Body> {
  let body: Body;
  const fetch = async (_, init) => {
    body = JSON.parse(init.body);
    return new Response((REPLIES[id.split(":")[0]] ?? chat).says("Hi"));
  };
  await ask(resolveModel({ id, apiKey: "key", fetch, profile }, []), request);
  return body;
}

/** Every effort that is sent for some setting, with `undefined` if one is left out. */
async function effortsSent(id: string, effortIn: (body: Body) => string | undefined) {
  const bodies = await Promise.all(EFFORTS.map((reasoning) => sent(id, { settings: { reasoning } })));
  return [...new Set(bodies.map(effortIn))];
}

const OPENAI = Object.entries(openaiModelCatalog).flatMap(([name, { capabilities }]) =>
  capabilities.language ? [[name, capabilities.language]] : [],
);
const CLAUDE = Object.entries(anthropicModelCatalog).map(([name, { capabilities }]) => [name, capabilities.language]);

test("the catalogs list models", () => {
  expect(Math.min(OPENAI.length, CLAUDE.length)).toBeGreaterThan(10);
});

test.each(OPENAI)("%s is sent each effort that it takes, and a temperature where it can", async (name, model) => {
  const id = `openai:${name}`;
  const efforts = model.reasoning.efforts?.length ? model.reasoning.efforts : [undefined];
  expect(await effortsSent(id, (body) => body.reasoning?.effort)).toEqual(efforts);
  const { temperature } = await sent(id, { settings: { reasoning: "none", temperature: 0.5 } });
  expect(temperature).toBe(model.sampling.temperature ? 0.5 : undefined);
});

test.each(CLAUDE.filter(([, { reasoning }]) => reasoning.adaptive))(
  "%s is sent each effort that it takes",
  async (name, { reasoning }) => {
    const efforts = await effortsSent(`anthropic:${name}`, (body) => body.output_config?.effort ?? body.thinking.type);
    expect(efforts).toEqual([...(reasoning.canDisable ? ["disabled"] : []), ...reasoning.efforts]);
  },
);

const SNAPSHOTS = ["claude-opus-4-1-20250805", "claude-opus-4-20250514", "claude-sonnet-4-20250514"];

test.each([...CLAUDE.map(([name]) => name), ...SNAPSHOTS])("%s is asked for all that it can do", async (name) => {
  const body = await sent(`anthropic:${name}`, {
    tools: [stock],
    toolChoice: "required",
    output: { type: "object", properties: { count: { type: "integer" } }, required: ["count"] },
    settings: { maxTokens: 1_000_000, temperature: 0.5 },
  });
  expect(getModelCapabilities(name)).toMatchObject({
    maxOutputTokens: body.max_tokens,
    rejectsForcedToolUse: !body.tool_choice,
    rejectsSamplingParameters: !body.temperature,
    supportsStructuredOutput: Boolean(body.output_config?.format),
  });
});

test("the loopback server agrees on which models may be forced, and may stop thinking", async () => {
  const server = await serve("anthropic", () => "Hi");
  for (const [name] of CLAUDE) {
    const model = resolveModel({ ...server.model, id: `anthropic:${name}` }, []);
    await ask(model, { tools: [stock], toolChoice: "required", settings: { reasoning: "none" } });
  }
  server.assertDone();
});

test.each([
  ["gpt-5.2-pro-2025-12-11", "low", "medium"],
  ["gpt-5.1-codex-max", "max", "xhigh"],
  ["gpt-5.2-codex", "none", "low"],
  ["gpt-5.3-codex", "none", "none"],
  ["gpt-5.3-codex", "xhigh", "xhigh"],
])("%s, which the catalog knows but does not export, takes %s as %s", async (name, reasoning, effort) => {
  expect((await sent(`openai:${name}`, { settings: { reasoning } })).reasoning).toEqual({ effort });
});

test("reasoning can be switched off beside tools on Chat Completions", async () => {
  const body = await sent("openai-chat:gpt-5.5", { tools: [stock], settings: { reasoning: "none" } });
  expect(body.reasoning_effort).toBe("none");
});

test.each([
  ["openrouter:anthropic/claude-sonnet-4.6", {}, { type: "ephemeral" }],
  ["openrouter:~anthropic/claude-opus-latest", { cache: "1h" }, { type: "ephemeral", ttl: "1h" }],
  ["openrouter:anthropic/claude-sonnet-4.6", { cache: "off" }, undefined],
  ["openrouter:openai/gpt-5.5", {}, undefined],
  ["openai-chat:gpt-4.1", {}, undefined],
])("%s with the profile %j has the cache mark %j", async (id, profile, mark) => {
  const { cache_control, messages } = await sent(id, { instructions: "Count." }, profile);
  expect(cache_control).toEqual(mark);
  expect(messages[0].content).toEqual(mark ? [{ type: "text", text: "Count.", cache_control: mark }] : "Count.");
});

test("a model that refuses system messages gets its instructions from the user", async () => {
  const server = await serve("openai-chat:o1-mini", ["Hi"]);
  await agent({ model: server.model, instructions: "Count." }).run("Go.");
  server.assertDone();
  expect(server.requests[0].body.messages[0]).toEqual({ role: "user", content: "Count." });
});
