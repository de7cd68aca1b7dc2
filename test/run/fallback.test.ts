import { agent, ToolResult } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { call, calls, collect, DIALECTS, ofType, read, serve, spy } from "./support.ts";

const pairs = DIALECTS.flatMap((from) => [...DIALECTS, "mistral", "deepseek", "gemini"].map((to) => [from, to]));

test.each(pairs)("from %s to %s in mid-run, keeping the finished call and none of the reasoning", async (from, to) => {
  const refunding = {
    reasoning: "private thought",
    calls: [{ tool: "refund", args: { order: 8 }, id: "fn.refund:7" }],
  };
  const first = await serve(from, [refunding, { error: { status: 503 } }]);
  const second = await serve(to, [{ reasoning: "More.", calls: [call("look")] }, "Refunded."]);
  const refund = spy();
  const model = [{ ...first.model, retries: 0 }, second.model];
  const { events, result } = await collect(
    agent({ model, tools: { refund, look: read() }, settings: { reasoning: "low" } }).stream("Go"),
  );

  first.assertDone();
  second.assertDone();
  expect([result.text, refund.ran.length]).toEqual(["Refunded.", 1]);
  expect(JSON.stringify(second.requests)).not.toContain("private thought");
  expect(ofType(events, "warning").map(({ code }) => code)).toEqual(
    expect.arrayContaining(["fallback", "prefix_changed"]),
  );
});

test("when every model fails the error tells of each, and the next run starts from the first", async () => {
  const model = [
    scripted([{ error: "No credit." }, "Back."]),
    scripted([{ error: { status: 503, message: "Busy." } }]),
  ];
  const bot = agent({ model });
  expect((await bot.run("Go")).error).toEqual({ code: "unavailable", message: "No credit. Then: Busy." });
  expect((await bot.run("Go")).text).toBe("Back.");
});

test.each(["openai", "openai-chat", "anthropic"])(
  "%s: images and PDFs reach the model from the user and from tools",
  async (dialect) => {
    const [photo, paper] = [
      { mediaType: "image/png", data: "aW1hZ2U=" },
      { mediaType: "application/pdf", data: "cGFwZXI=", name: "a.pdf" },
    ];
    let received: unknown;
    const server = await serve(dialect, [
      calls(call("scan")),
      ({ messages }) => {
        received = messages.flatMap((message) => message.attachments ?? []);
        return "Seen.";
      },
    ]);
    const scan = read(() => new ToolResult({ text: "Scanned", attachments: [paper] }));
    await agent({ model: server.model, tools: { scan } }).run("Look", { attachments: [photo] });
    server.assertDone();
    expect(received).toMatchObject([photo, { mediaType: paper.mediaType, data: paper.data }]);
  },
);

test("a model that takes no images says so, or gives way to one that does", async () => {
  const attachments = [{ mediaType: "image/png", data: "aW1hZ2U=" }];
  const blind = await serve("qianfan-v1", []);
  expect((await agent({ model: blind.model }).run("Look", { attachments })).error.code).toBe("unsupported_input");
  expect((await agent({ model: [blind.model, scripted(["Seen."])] }).run("Look", { attachments })).text).toBe("Seen.");
});

test("an image that the model cannot read is an error even when a note about a duty follows it", async () => {
  const blind = await serve("qianfan-v1", []);
  const look = { description: "Look", input: { type: "object", required: ["at"] }, run: () => null };
  const bot = agent({ model: blind.model, tools: { look }, rules: [{ id: "look-first", call: "look" }] });
  const result = await bot.run("Look", { attachments: [{ mediaType: "image/png", data: "aW1hZ2U=" }] });
  expect(result.error.code).toBe("unsupported_input");
});
