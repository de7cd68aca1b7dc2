// Whole runs on the embedded model.

import { dirname } from "node:path";
import { agent } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import { scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import type { Model } from "../../src/models/model.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { start } from "../local/start.ts";
import { MODEL_FILE } from "./model.ts";

const local = { model: `local:${MODEL_FILE}`, settings: { temperature: 0, maxTokens: 80 } };

function closing<T extends { close?(): Promise<void> }>(made: T): T {
  onTestFinished(() => made.close?.());
  return made;
}

test("an owed duty makes a model that knows no tools call one", async () => {
  const result = await closing(await loadAgent("examples/text-tools/agent.yaml", local)).run("Hello, world!");
  expect(result).toMatchObject({
    status: "done",
    output: { character_count: 13, reverted_text: "!dlrow ,olleH" },
    calls: [
      { tool: "word_count", by: "model", outcome: "ok" },
      { tool: "text_revert", by: "runtime", outcome: "ok" },
    ],
    usage: { requests: 1 },
  });
});

test("a typed answer fits its schema at the first try", async () => {
  const output = z.object({ capital: z.enum(["Rome", "Paris", "Oslo"]), isInEurope: z.boolean() });
  const result = await closing(agent({ ...local, output })).run("What is the capital of France?");
  expect(result).toMatchObject({ status: "done", output: { capital: "Paris" }, usage: { requests: 1 } });
});

test("as a reviewer it gives a verdict that can be read", async () => {
  const real = closing(resolveModel(local.model, []));
  // A reviewer takes no settings, and this one must answer alike every time.
  const reviewer: Model = {
    ...real,
    generate: (request, on) => real.generate({ ...request, settings: local.settings }, on),
  };
  const reviewed = agent({
    model: scripted(["It is 4."]),
    reviewer,
    principles: ["Be polite."],
    limits: { revisions: 0 },
  });
  const verdicts = [];
  for await (const event of reviewed.stream("What is 2 + 2?")) if (event.type === "review") verdicts.push(event);
  expect(verdicts.map(({ error, usage }) => [error, usage?.requests])).toEqual([[undefined, 1]]);
});

test("npm start falls back to this model, and says so", async () => {
  const { stdout, stderr } = await start({ BYLAW_MODELS_DIR: dirname(MODEL_FILE) });
  expect(stderr).toContain("Live model: HuggingFaceTB/SmolLM2-135M-Instruct, running in this process");
  expect(JSON.parse(stdout)).toEqual({ character_count: 13, reverted_text: "!dlrow ,olleH" });
});
