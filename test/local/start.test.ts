import { loopback } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { start } from "./start.ts";

test("with a key, it runs on that provider and says so", async () => {
  const cool = { tool: "control_appliance", args: { appliance: "fan", status: "on" } };
  const server = await loopback("openai", [{ calls: [cool] }, "It is only 24 °C."]);
  onTestFinished(() => server.close());
  const { stdout, stderr } = await start(server.env, "Fan on.");
  expect(stderr).toContain("Live model: openai:gpt-5.5, because OPENAI_API_KEY is set");
  expect([stderr, stdout]).toEqual([expect.stringContaining("denied by cool-only-when-hot"), "It is only 24 °C.\n"]);
  server.assertDone();
});

test("with no key and no model, it says that it replays, and the rules still run", async () => {
  const { stdout, stderr } = await start({});
  expect(stderr).toContain("This is a replay: no model is running.");
  expect(stderr).toContain("For a live model, set a key");
  expect(stderr).not.toContain("Live model:");
  expect([stderr, stdout]).toEqual([
    expect.stringContaining("denied by cool-only-when-hot"),
    expect.stringContaining("24"),
  ]);
});

test("a replay never answers another input", async () => {
  await expect(start({}, "Goodbye")).rejects.toMatchObject({
    stdout: "",
    stderr: expect.stringContaining("No model."),
  });
});
