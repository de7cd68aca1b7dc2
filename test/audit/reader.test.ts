import { Readable } from "node:stream";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { auditConversation } from "../../src/audit/auditor.ts";
import { readLogs } from "../../src/audit/read-log.ts";
import { compilePolicy } from "../../src/check/policy.ts";
import { anthropic, chat, jsonLines, responses } from "./logs.ts";

const NO_RULES = compilePolicy({});
const readLog = (open: () => AsyncIterable<Uint8Array>) => readLogs([{ name: "log", open }], NO_RULES);

async function read(...chunks: (string | Uint8Array)[]) {
  const entries = [];
  const bytes = chunks.map((chunk) => (typeof chunk === "string" ? Buffer.from(chunk) : chunk));
  for await (const entry of readLog(() => Readable.from(bytes))) entries.push(entry);
  return entries;
}

/** Where each problem is, and then each conversation's id. */
const outline = async (...chunks: (string | Uint8Array)[]) =>
  (await read(...chunks))
    .sort((a, b) => Number("problem" in b) - Number("problem" in a))
    .map((entry) => ("problem" in entry ? `${entry.place} is bad` : entry.id));

const LOG = jsonLines(chat, responses, anthropic);
const IDS = ["chat", "responses", 3];
const pretty = (value: unknown) => JSON.stringify(value, null, 2);

describe("a log", () => {
  test.each<[string, string, unknown[]]>([
    ["JSON Lines", LOG, IDS],
    ["with a BOM, CRLF and blank lines", `\ufeff\r\n${LOG.replaceAll("\n", "\r\n \r\n")}`, IDS],
    ["with no last newline", LOG.trim(), IDS],
    ["a list on one line", JSON.stringify([chat, responses, anthropic]), IDS],
    ["an indented list", pretty([chat, responses, anthropic]), IDS],
    ["a list with an item a line", `[\n${LOG.trim().replaceAll("\n", ",\n")}\n]`, IDS],
    ["one indented conversation", pretty(chat), ["chat"]],
    ["bare messages", pretty(chat.messages), ["log:1"]],
    ["bare messages on each line", jsonLines(chat.messages, responses.input), ["log:1", "log:2"]],
    ["a list of bare messages", pretty([chat.messages, 7]), ["log:1[1] is bad", "log:1[0]"]],
    ["with an unknown role", LOG.replace('"Done."}', '"Done."},{"role":"judge"}'), ["log:1 is bad", ...IDS]],
    ["a bad first line", `{\n${LOG}`, ["log:1 is bad", ...IDS]],
    ["a first line that opens a list", `[{"role"\n${LOG}`, ["log:1 is bad", ...IDS]],
    ["a cut last line", `${LOG}\n{"id": "cut`, ["log:5 is bad", ...IDS]],
    [
      "lines that are no conversations",
      `null\n{}\n{"messages": [1]}\n${LOG}`,
      [1, 2, 3].map((n) => `log:${n} is bad`).concat(IDS as string[]),
    ],
    ["indented, with a slip", '{\n  "messages": [\n\n    {"role": "user" "content": "Hi"}\n  ]\n}', ["log:4 is bad"]],
    ["nested without end", `${"[".repeat(100_000)}${"]".repeat(100_000)}\n${LOG}`, ["log:1[0] is bad", ...IDS]],
  ])("%s", async (_, text, expected) => expect(await outline(text)).toEqual(expected));

  test("bytes that are not UTF-8 spoil only their line, and UTF-16 is one problem", async () => {
    expect(await outline(LOG, Buffer.from('"caf\xe9"\n', "latin1"), LOG)).toEqual(["log:4 is bad", ...IDS, ...IDS]);
    expect(await read(Buffer.from(`\ufeff${LOG}`, "utf16le"))).toEqual([
      { place: "log:1", problem: "This is not UTF-8. Save the log as UTF-8." },
    ]);
  });

  test("a line past the limit is refused, and the next is read", async () => {
    const megabytes = Array<Uint8Array>(65).fill(Buffer.alloc(2 ** 20, "x"));
    expect(await outline(...megabytes, `\n${LOG}`)).toEqual(["log:1 is bad", ...IDS]);
  });

  test("the first conversation comes before the rest has been read", async () => {
    async function* chunks() {
      yield Buffer.from(LOG);
      throw new Error("Read too far.");
    }
    expect((await readLog(chunks).next()).value).toMatchObject({ id: "chat" });
  });
});

describe("fuzzing", () => {
  const bytes = Buffer.from(LOG);

  test("it makes no difference where chunks end", async () => {
    const whole = await read(LOG);
    const cuts = fc.array(fc.nat(bytes.length), { maxLength: 60, size: "max" });
    const property = fc.asyncProperty(cuts, async (drawn) => {
      const ends = [...drawn.toSorted((a, b) => a - b), bytes.length];
      expect(await read(...ends.map((end, i) => bytes.subarray(ends[i - 1] ?? 0, end)))).toEqual(whole);
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test("noise costs no conversation around it", async () => {
    const noise = fc.oneof(
      fc.uint8Array(),
      fc.json(),
      fc.nat(bytes.length).map((end) => LOG.slice(0, end).split("\n").at(-1) ?? ""),
    );
    const property = fc.asyncProperty(noise, noise, async (before, between) => {
      const ids = await outline(before, `\n${LOG}`, between, `\n${LOG}`);
      expect(ids.filter((id) => IDS.includes(id)).length).toBeGreaterThanOrEqual(6);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("a conversation with any part replaced or removed is audited or refused, and never throws", async () => {
    const rules = [
      { id: "guard", on: "*", require: 'seen(args.order) && said("both") && last("get_order").total > 0' },
      { id: "duty", after: "get_order", call: "refund", with: { order: "trigger.args.id" } },
    ];
    const declared = { description: "", input: {}, run: null };
    const policy = compilePolicy({ rules, tools: { get_order: declared, refund: declared } });
    const words = [
      "tool",
      "user",
      "assistant",
      "system",
      "function",
      "tool_use",
      "tool_result",
      "function_call",
      "__proto__",
      "{",
    ];
    const replacement = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(undefined, ...words));
    const edits = fc.array(fc.tuple(fc.nat(60), replacement), { minLength: 1, maxLength: 4 });
    let audited = 0;
    const property = fc.asyncProperty(
      fc.constantFrom<object>(chat, responses, anthropic),
      edits,
      async (log, drawn) => {
        const changes = new Map(drawn);
        let visited = 0;
        const text = JSON.stringify(log, (_, value) => (changes.has(++visited) ? changes.get(visited) : value));
        for (const entry of await read(text ?? "")) {
          if ("problem" in entry) continue;
          await auditConversation(entry, { policy, now: 0 });
          audited++;
        }
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 1500 });
    expect(audited).toBeGreaterThan(300);
  });
});
