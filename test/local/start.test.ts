import { loopback } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { start } from "./start.ts";

test("with a key, it runs on that provider and says so", async () => {
  const server = await loopback("openai", [{ calls: [{ tool: "word_count", args: { text: "世界" } }] }]);
  onTestFinished(() => server.close());
  const { stdout, stderr } = await start(server.env, "世界");
  expect(stderr).toContain("Live model: openai:gpt-5.5, because OPENAI_API_KEY is set");
  expect(JSON.parse(stdout)).toEqual({ character_count: 2, reverted_text: "界世" });
  server.assertDone();
});

test("with no key and no model, it says that it replays, and the tools still run", async () => {
  const { stdout, stderr } = await start({});
  expect(stderr).toContain("This is a replay: no model is running.");
  expect(stderr).toContain("For a live model, set a key");
  expect(stderr).not.toContain("Live model:");
  expect(JSON.parse(stdout)).toEqual({ character_count: 13, reverted_text: "!dlrow ,olleH" });
});

test("a replay never answers another input", async () => {
  await expect(start({}, "Goodbye")).rejects.toMatchObject({
    stdout: "",
    stderr: expect.stringContaining("No model."),
  });
});
