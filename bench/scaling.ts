// What ten times the size costs, in CPU time. It exits with 1 if any cost grows more than twice as fast as its size.
import { agent, type Model, type Reply } from "../dist/index.js";
import { cpuMicroseconds, median } from "./measure.ts";

const MAX_RATIO = 20;
const USAGE = { input: 1, output: 1, cached: 0 };

const sse = (delta: object, finish_reason: string | null = null): string =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
const fragment = (index: number, text: string, name?: string): string =>
  sse({ tool_calls: [{ index, id: name && `call_${index}`, function: { name, arguments: text } }] });
const rows = (count: number): object[] => Array.from({ length: count }, (_, id) => ({ id, name: `row ${id}` }));

type Scene = { reply: string; result?: unknown; rule?: string };

/** One reply, decoded from a stream in pieces of 64 KB, and its calls. */
function streamed({ reply, result = null, rule = "true" }: Scene): () => Promise<boolean> {
  const bodies = [reply + sse({}, "stop"), sse({ content: "Done." }, "stop")].map((body) => Buffer.from(body));
  return async () => {
    const left = bodies.values();
    const fetch = async (): Promise<Response> => new Response(ReadableStream.from(pieces(left.next().value)));
    const { status, calls } = await agent({
      model: { id: "openai-chat:bench", baseUrl: "http://127.0.0.1/v1", fetch },
      tools: { work: { description: "Work", input: { type: "object" }, readOnly: true, run: () => result } },
      rules: [{ id: "rule", on: "work", require: rule }],
      limits: { calls: 10_000 },
    }).run("Go.");
    return status === "done" && calls.every(({ outcome }) => outcome === "ok");
  };
}

function* pieces(body = Buffer.alloc(0)): Generator<Uint8Array> {
  for (let at = 0; at < body.length; at += 65_536) yield body.subarray(at, at + 65_536);
}

/** With no HTTP, since a request has to carry the whole conversation. */
function steps(count: number): () => Promise<boolean> {
  const model: Model = {
    id: "bench:steps",
    async generate({ messages }): Promise<Reply> {
      const call = { type: "call", name: "work", arguments: `{"n":${messages.length}}` } as const;
      return {
        parts: [messages.length < 2 * count ? call : { type: "text", text: "Done." }],
        stop: "end",
        usage: USAGE,
      };
    },
  };
  const bot = agent({
    model,
    tools: { work: { description: "Work", input: { type: "object" }, run: () => "x".repeat(1024) } },
    rules: [{ id: "rule", on: "work", require: "args.n > 0" }],
    limits: { steps: count + 1, calls: count },
  });
  return async () => (await bot.run("Go.")).status === "done";
}

const inPieces = (text: string): string => (text.match(/.{1,20}/g) ?? []).map((piece) => fragment(0, piece)).join("");
const withList = (size: number): string => fragment(0, JSON.stringify({ list: rows(size) }), "work");

const CASES: [string, number, (size: number) => () => Promise<boolean>][] = [
  ["chunks of text", 10_000, (size) => streamed({ reply: sse({ content: "some text " }).repeat(size) })],
  [
    "rows of arguments, in 20-byte pieces",
    5000,
    (size) => streamed({ reply: fragment(0, "", "work") + inPieces(JSON.stringify({ list: rows(size) })) }),
  ],
  ["rows in a result", 10_000, (size) => streamed({ reply: withList(0), result: rows(size) })],
  ["rows that a rule reads", 5000, (size) => streamed({ reply: withList(size), rule: "args.list.all(r, r.id >= 0)" })],
  [
    "calls in one reply",
    200,
    (size) => streamed({ reply: Array.from({ length: size }, (_, n) => fragment(n, `{"n":${n}}`, "work")).join("") }),
  ],
  ["steps in one run", 200, steps],
];

/** The median of seven runs, after two to warm up. */
async function cpuMs(run: () => Promise<boolean>): Promise<number> {
  const work = async (): Promise<void> => {
    if (!(await run())) throw new Error("A run did not do its work.");
  };
  const times: number[] = [];
  while (times.length < 9) times.push(await cpuMicroseconds(work));
  return median(times.slice(2)) / 1000;
}

console.log("| Size | CPU (ms) | At ten times the size | Ratio |\n|---|--:|--:|--:|");
for (const [label, size, prepare] of CASES) {
  const large = await cpuMs(prepare(10 * size));
  const small = await cpuMs(prepare(size));
  const figures = [small, large, large / small].map((figure) => figure.toFixed(1));
  console.log(`| ${size.toLocaleString("en")} ${label} | ${figures.join(" | ")} |`);
  if (large / small > MAX_RATIO) process.exitCode = 1;
}
