import { agent, ToolResult, tool } from "bylaw";
import { describe, expect, test } from "vitest";
import { type Body, chat, claude, modelAt, refuse, responses, serve, stock, watch } from "./server.ts";

const CLAUDE = "anthropic:claude-sonnet-5-5";

function dialectOf(id: string): { says(text: string): string; calls(name: string, id: string): string } {
  if (id.startsWith("anthropic:")) {
    return {
      says: claude.says,
      calls: (name, id) => claude.start() + claude.call(0, name, "", id) + claude.end("tool_use"),
    };
  }
  if (!id.startsWith("openai:")) return { says: chat.says, calls: (name, id) => chat.calls(name, "", id) };
  return { says: responses.says, calls: (name, id) => responses.items(responses.call(name, "", id)) };
}

const itemsOf = (body: Body): Body[] => body.messages ?? body.input;

describe.each(["openai:gpt-5.5", "openai-chat:gpt-4.1", CLAUDE, "mistral:mistral-small-latest"])("%s", (id) => {
  const { says, calls } = dialectOf(id);

  test("sends requests that only grow, with one id for each call though the model repeats its own", async () => {
    const server = await serve(calls("stock", "abcDEF123"), calls("stock", "abcDEF123"), says("Seven."));
    const clerk = agent({ model: modelAt(server, id), instructions: "Count.", tools: { stock } });
    await clerk.run("How many?", { thread: "t" });
    await clerk.run("Sure?", { thread: "t" });
    const texts = server.requests.map(({ text }) => text);
    expect(texts.map((text, i) => text.startsWith(texts[i - 1]?.slice(0, -2) ?? ""))).toEqual([true, true, true, true]);
    expect(texts[3]?.match(/abcDEF123|call\d{5}/g)).toEqual(["abcDEF123", "abcDEF123", "call00001", "call00001"]);
  });

  test("replays an illegal name and missing arguments in a legal form", async () => {
    const server = await serve(calls("order lookup!", "abcDEF123"), says("Sorry."));
    await watch({ model: modelAt(server, id), tools: { stock } });
    expect(server.requests[1]?.text).toMatch(/"name":"order_lookup_","(arguments":"{}"|input":{})/);
  });

  test("fills an empty result, and leaves out an empty reply", async () => {
    const server = await serve(calls("nothing", "abcDEF123"), says(" \n"), says("Done."));
    const clerk = agent({ model: modelAt(server, id), tools: { nothing: tool({ description: "", run: () => "" }) } });
    await clerk.run("Go.", { thread: "t" });
    await clerk.run("Well?", { thread: "t" });
    const { text, body } = server.requests[2] ?? {};
    expect(text).toContain("(no output)");
    expect(itemsOf(body).filter((item) => item.role === "assistant" || item.type === "function_call")).toHaveLength(1);
  });

  test("replaces half a character, and nothing else", async () => {
    const server = await serve(says("Hi"));
    await watch({ model: modelAt(server, id), instructions: "\udc00" }, "ok\ud83d 🚚 \\ud83d \0");
    expect(itemsOf(server.requests[0]?.body).at(-1).content).toBe("ok\ufffd 🚚 \\ud83d \0");
    expect(server.requests[0]?.text).not.toContain("\\udc00");
  });
});

test.each([
  [CLAUDE, /^[\w-]+$/],
  ["openai-chat:gpt-4.1", /^[\w-]{1,40}$/],
  ["mistral:mistral-small-latest", /^[a-zA-Z0-9]{9}$/],
])("another provider's ids are made legal for %s", async (id, legal) => {
  const ids = ["fn.stock:7", `${"x".repeat(59)}1`, `${"x".repeat(59)}2`];
  const reply = ids.map((id, index) => chat.call({ index, id, name: "stock", args: `{"sku":${index}}` })).join("");
  const first = await serve(reply + chat.end(), refuse(503, {}));
  const second = await serve(dialectOf(id).says("Done."));
  await watch({ model: [modelAt(first), modelAt(second, id)], tools: { stock } });
  const sent = [...(second.requests[0]?.text ?? "").matchAll(/"(?:id|tool_call_id|tool_use_id)":"(.*?)"/g)].map(
    (match) => match[1],
  );
  expect(sent).toEqual(Array(6).fill(expect.stringMatching(legal)));
  expect([new Set(sent).size, sent.slice(0, 3)]).toEqual([3, sent.slice(3)]);
});

describe("the order of roles", () => {
  async function afterFailure(id: string, ...before: string[]): Promise<Body[]> {
    const server = await serve(...before, refuse(400, {}), chat.says("Hi"));
    const clerk = agent({ model: modelAt(server, id), instructions: "Count.", tools: { stock } });
    await clerk.run("One", { thread: "t" });
    await clerk.run("Two", { thread: "t" });
    return server.requests.at(-1)?.body.messages;
  }

  test("alternates for a local server", async () => {
    expect(await afterFailure("openai-chat:local")).toEqual([
      { role: "system", content: "Count." },
      { role: "user", content: "One\n\nTwo" },
    ]);
  });

  test.each(["mistral:mistral-small-latest", "openai-chat:Magistral-Small"])(
    "never has the user straight after a result for %s",
    async (id) => {
      const messages = await afterFailure(id, chat.calls("stock", "{}"));
      expect(messages.at(-1)).toMatchObject({ role: "tool", content: "7\n\n[The user adds:]\nTwo" });
    },
  );

  test("has a critique as the user's turn, and no forced choice asks for the verdict", async () => {
    const verdict = (critique: string | null): string =>
      claude.says(JSON.stringify({ acceptable: !critique, principle: null, critique }));
    const [writer, judge] = [await serve(chat.says("Seven.")), await serve(verdict("Add totals"), verdict(null))];
    const principles = ["Give totals."];
    await watch({ model: modelAt(writer), instructions: "Count.", principles, reviewer: modelAt(judge, CLAUDE) });
    expect(writer.requests[1]?.body.messages).toMatchObject([
      { role: "system" },
      { role: "user" },
      { role: "assistant" },
      { role: "user", content: expect.stringContaining("Add totals") },
    ]);
    expect(judge.requests.map(({ body }) => body.tool_choice)).toEqual([undefined, undefined]);
  });
});

describe("reasoning", () => {
  const thinking = (index: number, ...deltas: object[]): string =>
    claude.block(index, { type: "thinking", thinking: "", signature: "" }, ...deltas);
  const signed =
    claude.start() +
    thinking(0, { type: "signature_delta", signature: "sigA" }) +
    claude.block(1, { type: "redacted_thinking", data: "blobB" }) +
    thinking(2, { type: "thinking_delta", thinking: "never signed" }) +
    claude.text(3, "") +
    claude.call(4, "stock", "{}") +
    claude.end("tool_use");

  async function followUp(id: string, reply: string, options?: object): Promise<Body[]> {
    const server = await serve(reply, dialectOf(id).says("Seven."));
    await watch({ model: modelAt(server, id, options), tools: { stock } });
    return itemsOf(server.requests[1]?.body).slice(1, -1);
  }

  test("goes back to Anthropic as it was signed, even if empty", async () => {
    expect((await followUp(CLAUDE, signed))[0].content).toEqual([
      { type: "thinking", thinking: "", signature: "sigA" },
      { type: "redacted_thinking", data: "blobB" },
      { type: "tool_use", id: "toolu_1", name: "stock", input: {} },
    ]);
  });

  test("is off while a fallback finishes calls that began with another's", async () => {
    const id = "anthropic:claude-haiku-4-5";
    const [first, second] = [await serve(signed, refuse(503, {})), await serve(claude.says("Seven."))];
    await watch({ model: [modelAt(first, id), modelAt(second, id)], tools: { stock }, settings: { reasoning: "low" } });
    expect(first.requests[1]?.body.thinking).toEqual({ type: "enabled", budget_tokens: 2048 });
    expect(second.requests[0]?.text).not.toMatch(/thinking|sigA|blobB/);
  });

  test("goes back to Responses encrypted, with the ids that depend on it", async () => {
    const reasoning = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "sealed" };
    const reply = responses.items(
      reasoning,
      { ...responses.message("Looking."), phase: "commentary" },
      responses.call("stock", "{}"),
    );
    expect(await followUp("openai:gpt-5.5", reply)).toMatchObject([
      reasoning,
      { id: "msg_1", phase: "commentary" },
      { id: "fc_1" },
    ]);
  });

  test("is asked for encrypted, and never referred to by a bare id", async () => {
    const reply = responses.items({ type: "reasoning", id: "rs_1", summary: [] }, responses.call("stock", "{}"));
    const server = await serve(reply, responses.says("Seven."));
    await watch({ model: modelAt(server, "openai:gpt-5.5"), tools: { stock } });
    expect(server.requests[0]?.body).toMatchObject({ store: false, include: ["reasoning.encrypted_content"] });
    expect(server.requests[1]?.text).not.toMatch(/rs_1|fc_1/);
  });

  test.each([
    ["openai-chat:local", { reasoning_content: "depot 2" }, {}, { reasoning_content: "depot 2" }],
    ["ollama:qwen3", { reasoning: "depot 2" }, {}, { reasoning: "depot 2" }],
    ["deepseek:deepseek-v4-flash", {}, {}, { reasoning_content: "" }],
    ["groq:openai/gpt-oss-120b", { reasoning: "depot 2" }, {}, {}],
    [
      "openai-chat:local",
      { reasoning: "depot 2" },
      { sendReasoning: "reasoning_content" },
      { reasoning_content: "depot 2" },
    ],
  ])("goes back to %s from %j under %j", async (id, delta, profile, expected) => {
    const [{ role, content, tool_calls, ...rest }] = await followUp(id, chat.delta(delta) + chat.calls("stock", "{}"), {
      profile,
    });
    expect(rest).toEqual(expected);
  });

  test("goes back to OpenRouter in whole blocks", async () => {
    const detail = (piece: object): string =>
      chat.delta({ reasoning_details: [{ type: "reasoning.text", index: 0, ...piece }] });
    const reply =
      detail({ text: "dep" }) + detail({ text: "ot" }) + detail({ signature: "sig" }) + chat.calls("stock", "{}");
    const [message] = await followUp("openrouter:anthropic/claude-haiku-4.5", reply);
    expect(message.reasoning_details).toEqual([{ type: "reasoning.text", index: 0, text: "depot", signature: "sig" }]);
  });

  test.each([
    [{ google: { thought_signature: "sig" } }, "sig"],
    [undefined, "skip_thought_signature_validator"],
  ])("goes back to Gemini from %j as %s", async (extra_content, signature) => {
    const reply = chat.delta({ tool_calls: [{ id: "", function: { name: "stock", arguments: "{}" }, extra_content }] });
    const [message] = await followUp("gemini:gemini-3-flash-preview", reply + chat.end());
    expect(message.tool_calls[0].extra_content).toEqual({ google: { thought_signature: signature } });
  });
});

describe("settings", () => {
  test.each([
    ["openai:gpt-5.5", { temperature: 0.2 }, { temperature: undefined }, ["setting_dropped"]],
    [
      "openai:gpt-5.5",
      { temperature: 0.2, reasoning: "none" },
      { temperature: 0.2, reasoning: { effort: "none" } },
      [],
    ],
    [
      "openai:gpt-4.1",
      { reasoning: "high", maxTokens: 5 },
      { reasoning: undefined, max_output_tokens: 16 },
      ["setting_dropped", "setting_clamped"],
    ],
    ["openai:gpt-6-astra", { reasoning: "none" }, { reasoning: { effort: "low" } }, ["setting_clamped"]],
    [
      "openai-chat:gpt-5.4",
      { reasoning: "high", maxTokens: 99 },
      { reasoning_effort: undefined, max_completion_tokens: 99 },
      ["setting_dropped"],
    ],
    ["openai-chat:gpt-5.6-sol", {}, { reasoning_effort: "none" }, []],
    ["mistral:mistral-small-latest", { maxTokens: 99 }, { max_tokens: 99, stream_options: undefined }, []],
    ["deepseek:deepseek-v4-flash", { reasoning: "none" }, { thinking: { type: "disabled" } }, []],
    [
      CLAUDE,
      { temperature: 0, reasoning: "high" },
      { temperature: undefined, output_config: { effort: "high" } },
      ["setting_dropped"],
    ],
    ["anthropic:claude-sonnet-4-6", { reasoning: "xhigh" }, { output_config: { effort: "high" } }, ["setting_clamped"]],
    ["anthropic:claude-haiku-4-5", { temperature: 1.5 }, { temperature: 1 }, ["setting_clamped"]],
    [
      "anthropic:claude-haiku-4-5",
      { reasoning: "max", maxTokens: 4000 },
      { thinking: { type: "enabled", budget_tokens: 3000 } },
      [],
    ],
    ["anthropic:claude-haiku-4-5", { reasoning: "low", maxTokens: 500 }, { thinking: undefined }, ["setting_dropped"]],
    [CLAUDE, { stream: false }, { stream: false, cache_control: { type: "ephemeral" } }, []],
    [
      "openai:gpt-5.5",
      { reasoning: "low", extra: { reasoning: { summary: "auto" }, include: null } },
      { reasoning: { effort: "low", summary: "auto" }, include: undefined },
      [],
    ],
  ] as const)("for %s, %j are fitted", async (id, settings, expected, codes) => {
    const server = await serve(dialectOf(id).says("Hi"));
    const { warnings } = await watch({ model: modelAt(server, id), tools: { stock }, settings });
    expect(Object.keys(expected).map((key) => server.requests[0]?.body[key])).toEqual(Object.values(expected));
    expect(warnings).toEqual(codes);
  });

  test.each([
    ["openai:gpt-5.5", undefined, { type: "function", name: "stock" }],
    ["anthropic:claude-haiku-4-5", undefined, { type: "tool", name: "stock" }],
    ["anthropic:claude-haiku-4-5", "low", undefined],
    ["anthropic:claude-opus-5", "low", { type: "tool", name: "stock" }],
    ["anthropic:claude-opus-5-5", undefined, undefined],
    ["deepseek:deepseek-v4-flash", undefined, undefined],
    ["openai-chat:local", undefined, "required"],
  ] as const)("an owed call on %s with reasoning %s is forced by %j", async (id, reasoning, choice) => {
    const server = await serve(dialectOf(id).calls("stock", "k1"), dialectOf(id).says("Seven."));
    const rules = [{ id: "count", call: "stock" }];
    const { result } = await watch({ model: modelAt(server, id), tools: { stock }, rules, settings: { reasoning } });
    expect([result.status, server.requests[0]?.body.tool_choice]).toEqual(["done", choice]);
  });
});

describe("attachments", () => {
  const image = { mediaType: "image/png", data: "aW1n" };
  const pdf = { mediaType: "application/pdf", data: "cGRm", name: "bill.pdf" };
  const camera = tool({
    description: "Takes a picture",
    run: () => new ToolResult({ text: "Taken", attachments: [image] }),
  });

  test.each([
    [
      "openai:gpt-5.5",
      { type: "input_file", filename: "bill.pdf" },
      { output: [{ text: "Taken" }, { type: "input_image" }] },
    ],
    [
      "openai-chat:gpt-4.1",
      { type: "file", file: { filename: "bill.pdf" } },
      { role: "user", content: [{}, { type: "image_url" }] },
    ],
    [
      CLAUDE,
      { type: "document", source: { data: "cGRm" } },
      { content: [{ content: [{ type: "image" }, { text: "Taken" }] }] },
    ],
  ])("reach %s from the user and from tools", async (id, file, last) => {
    const server = await serve(dialectOf(id).calls("camera", "k1"), dialectOf(id).says("A cat."));
    await watch({ model: modelAt(server, id), tools: { camera } }, "Look.", { attachments: [pdf] });
    const items = itemsOf(server.requests[1]?.body);
    expect(items[0].content.find((part: Body) => !part.text)).toMatchObject(file);
    expect(items.at(-1)).toMatchObject(last);
  });

  test.each([
    ["deepseek:deepseek-v4-flash", image, "profile.images"],
    ["ollama:qwen3", pdf, "bill.pdf"],
  ])("that %s cannot read are refused before any request", async (id, attachment, words) => {
    const server = await serve(chat.says("Hi"));
    const { result } = await watch({ model: modelAt(server, id) }, "Look.", { attachments: [attachment] });
    expect(result).toMatchObject({ error: { code: "unsupported_input", message: expect.stringContaining(words) } });
    expect(server.requests).toEqual([]);
  });

  test("that were refused do not block the thread", async () => {
    const server = await serve(chat.says("Hi"));
    const warnings: string[] = [];
    const clerk = agent({
      model: modelAt(server, "ollama:qwen3"),
      onEvent: (event) => event.type === "warning" && warnings.push(event.code),
    });
    await clerk.run("Look.", { thread: "t", attachments: [pdf] });
    expect(await clerk.run("Never mind.", { thread: "t" })).toMatchObject({ text: "Hi" });
    expect(server.requests[0]?.body.messages[0].content).toMatch(/^Look.\n\[Left out.*bill.pdf.*\n\nNever mind.$/);
    expect(warnings).toEqual(["attachment_left_out"]);
  });
});
