// Threads that a provider would refuse from then on, if they were sent as they were saved.
import { type AgentOptions, agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { type Step, scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { serve as strict } from "../testing/support.ts";
import { claude, modelAt, refuse, responses, serve, stock, watch } from "./server.ts";

const CLAUDE = "anthropic:claude-sonnet-5-5";

describe("reasoning that is refused", () => {
  test("is left out for good, across a restart, and later reasoning still goes back", async () => {
    const counting = (reasoning: string) => ({ reasoning, calls: [{ tool: "stock" }] });
    const server = await strict(CLAUDE, [counting("Stale"), counting("Fresh"), "Seven.", "Still seven."]);
    // A proxy that begins to edit the instructions after the first request.
    const edits: typeof fetch = (url, init) =>
      fetch(url, { ...init, body: String(init?.body).replace("Count.", server.requests.length ? "Add." : "Count.") });
    const store = sqlite(":memory:");
    const options = { model: { ...server.model, fetch: edits }, instructions: "Count.", tools: { stock }, store };

    const first = await watch(options, "How many?", { thread: "t" });
    const second = await watch(options, "Sure?", { thread: "t" });
    await store.close?.();
    expect([first, second]).toMatchObject([
      { shown: "Seven.", warnings: ["reasoning_refused"] },
      { shown: "Still seven.", warnings: [] },
    ]);
    const sent = server.requests.map(({ body }) => JSON.stringify(body).match(/Stale|Fresh/g));
    expect(sent).toEqual([null, ["Stale"], null, ["Fresh"], ["Fresh"]]);
  });

  test.each([
    { code: "invalid_encrypted_content", message: "The encrypted content gAAA...= could not be verified." },
    { message: "Item 'rs_1' of type 'reasoning' was provided without its required following item." },
  ])("by Responses, with $message, goes with the ids that depend on it", async (error) => {
    const reasoning = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "sealed" };
    const reply = responses.items(reasoning, responses.call("stock", "{}"));
    const server = await serve(reply, refuse(400, error), responses.says("Seven."));
    expect((await watch({ model: modelAt(server, "openai:gpt-5.5"), tools: { stock } })).shown).toBe("Seven.");
    expect(server.requests.map(({ text }) => /rs_1|fc_1|sealed/.test(text))).toEqual([false, true, false]);
  });

  test("is recognised though the provider's words are cut from the error's message", async () => {
    const thinking = claude.block(0, { type: "thinking", thinking: "", signature: "sigA" });
    const reply = claude.start() + thinking + claude.call(1, "stock", "{}") + claude.end("tool_use");
    const message = `${"Context. ".repeat(200)}Invalid signature in thinking block`;
    const server = await serve(reply, refuse(400, { message }), claude.says("Seven."));
    const { shown, warnings } = await watch({ model: modelAt(server, CLAUDE), tools: { stock } });
    expect([shown, warnings]).toEqual(["Seven.", ["reasoning_refused"]]);
  });

  test("by a user's own model is recognised from its message", async () => {
    const refusal = { error: { status: 400, message: "Invalid signature in thinking block" } };
    const model = scripted([{ reasoning: "Count.", calls: [{ tool: "stock" }] }, refusal, "Seven."]);
    const { shown, warnings } = await watch({ model, tools: { stock } });
    expect([shown, warnings]).toEqual(["Seven.", ["reasoning_refused"]]);
  });

  test("fails the run if the refusal stands without it", async () => {
    const thinking = claude.block(0, { type: "thinking", thinking: "", signature: "sigA" });
    const reply = claude.start() + thinking + claude.call(1, "stock", "{}") + claude.end("tool_use");
    const server = await serve(reply, refuse(400, { message: "Invalid `signature` in `thinking` block" }));
    const { result } = await watch({ model: modelAt(server, CLAUDE), tools: { stock } });
    expect([result, server.requests.length]).toMatchObject([{ error: { code: "bad_request" } }, 3]);
  });
});

describe.each(["openai", "openai-chat", "anthropic", "mistral", "qianfan"] as const)("%s accepts", (provider) => {
  async function clerkOn(script: Parameters<typeof strict>[1], options: Partial<AgentOptions>, contextWindow?: number) {
    const server = await strict(provider, script);
    return { server, clerk: agent({ ...options, model: { ...server.model, contextWindow } }) };
  }

  test("a thread that was left with one of two calls unanswered", async () => {
    const goOn: Step = ({ messages }) => messages.flatMap((each) => (each.role === "tool" ? each.text : [])).join("|");
    const { server, clerk } = await clerkOn([{ calls: [{ tool: "stock" }, { tool: "order" }] }, goOn], {
      tools: { stock, order: stock },
      rules: [{ id: "ask", on: "order", approve: true }],
    });
    await clerk.cancel((await clerk.run("Go.", { thread: "t" })).id);
    expect(await clerk.run("go on", { thread: "t" })).toMatchObject({ text: expect.stringMatching(/^7\|Cancelled/) });
    server.assertDone();
  });

  test("the result of a tool that returns nothing", async () => {
    const tools = { ring: { description: "Rings", run: () => undefined } };
    const { server, clerk } = await clerkOn([{ text: "", calls: [{ tool: "ring" }] }, "Rung."], { tools });
    await clerk.run("Go.");
    server.assertDone();
    expect(JSON.stringify(server.requests[1]?.body)).toContain("✓");
  });

  test("a history of paired calls, wherever compaction cuts it", async () => {
    let pairs = 0;
    const page = (n: number) => ({ tool: "page", args: { n } });
    const respond: Step = ({ tools }) =>
      tools.length === 0 || ++pairs > 12 ? "Read." : { calls: [page(2 * pairs), page(2 * pairs + 1)] };
    const tools = { page: { description: "Reads", input: { type: "object" }, run: () => "word ".repeat(30 * pairs) } };
    let cuts = 0;
    const onEvent: AgentOptions["onEvent"] = (event) => void (event.type === "history.compacted" && cuts++);
    const { server, clerk } = await clerkOn(respond, { tools, onEvent }, 3000);
    expect(await clerk.run("Go.")).toMatchObject({ text: "Read.", calls: { length: 24 } });
    server.assertDone();
    expect(cuts).toBeGreaterThan(1);
  });
});
