import { agent, ModelError } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { call, calls, collect, DIALECTS, lastMessage, ofType, outcomes, read, serve, spy } from "./support.ts";

const isSummary = (request) => request.tools.length === 0;
const sizeOf = (request) => Buffer.byteLength(JSON.stringify(request.messages));

/** Looks at pages in pairs, then pays and answers. */
function reader(pages, summarise = () => "Pages were read.") {
  let step = 0;
  return (request) => {
    if (isSummary(request)) return summarise();
    const n = step++;
    return n < pages ? calls(call("page", { n })) : n === pages ? calls(call("pay")) : "Done.";
  };
}

const tools = () => ({ page: read(({ n }) => ({ n, text: "word ".repeat(400) })), pay: spy() });
const rules = [{ id: "first-page", on: "pay", require: 'last("page", {"n": 0}).text.size() == 2000' }];

test("a huge result is clipped for the model, on a whole character, while rules read all of it", async () => {
  const text = `x${"🚚".repeat(450_000)}`;
  const model = scripted([calls(call("dump")), calls(call("pay")), "ok"], { contextWindow: 16_000 });
  const all = [{ id: "whole", on: "pay", require: ({ last }) => last("dump") === text }];
  const result = await agent({ model, tools: { dump: read(() => text), pay: spy() }, rules: all }).run("Go");
  expect(outcomes(result)).toEqual(["ok", "ok"]);
  const shown = model.requests[1].messages[2].text;
  expect(shown).toMatch(/🚚\n\[clipped: \d+ more characters are not shown\]$/u);
  expect(Buffer.byteLength(shown)).toBeLessThan(33_000);
});

test.each(DIALECTS)("%s: history is compacted before it overflows, and rules still read what went", async (dialect) => {
  const sizes = [];
  const respond = reader(16);
  const server = await serve(dialect, (request) => {
    sizes.push(sizeOf(request));
    const reply = respond(request);
    return typeof reply === "string"
      ? reply
      : { ...reply, reasoning: "Next.", usage: { input: Math.round(sizes.at(-1) / 4) } };
  });
  const bot = agent({ model: { ...server.model, contextWindow: 4000 }, tools: tools(), rules });
  const { events, result } = await collect(bot.stream("Read it all, then pay."));

  server.assertDone();
  expect([result.text, outcomes(result).at(-1)]).toEqual(["Done.", "ok"]);
  expect(Math.max(...sizes) / 4).toBeLessThan(4000);
  expect(ofType(events, "history.compacted").at(-1).summary).toMatch(/Pages were read\..*Read it all, then pay\./s);
});

test("compaction needs no model", async () => {
  const model = scripted(
    reader(16, () => ({ error: "Down" })),
    { contextWindow: 4000 },
  );
  const { events, result } = await collect(agent({ model, tools: tools() }).stream("Read"));
  expect(result.text).toBe("Done.");
  expect(ofType(events, "warning")[0].code).toBe("summary_failed");
  expect(ofType(events, "history.compacted")[0].summary).toContain('page({"n":0})');
});

test("a window that is not known is found by the provider's refusal", async () => {
  const respond = reader(10);
  const tooLong = { error: new ModelError("context_overflow", "prompt is too long") };
  const model = scripted((request) => (sizeOf(request) > 12_000 ? tooLong : respond(request)));
  expect((await agent({ model, tools: tools(), rules }).run("Read")).text).toBe("Done.");
});

test("many results of one reply that overflow together go into the summary together", async () => {
  const many = calls(...Array.from({ length: 30 }, (_, n) => call("page", { n })));
  const model = scripted([many, "Summary.", "Done."], { contextWindow: 4000 });
  expect((await agent({ model, tools: tools() }).run("Read")).text).toBe("Done.");
  expect(model.requests[2].messages).toHaveLength(1);
  expect(lastMessage(model).text).toMatch(/Summary\..*Read$/s);
});

test("a question that alone is too long fails by name, and is not summarised", async () => {
  const model = scripted([{ error: new ModelError("context_overflow", "prompt is too long") }], {
    contextWindow: 1000,
  });
  expect((await agent({ model }).run("word ".repeat(5000))).error.code).toBe("context_overflow");
  model.assertDone();
});
