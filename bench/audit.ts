// Audits and diffs JSON Lines logs of 1 GB within a heap of 256 MiB. It exits with 1 if a command runs out of memory, or
// miscounts. Run with: npm run bench:audit -- [MEGABYTES]
import { spawnSync } from "node:child_process";
import { createReadStream, createWriteStream, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";

const HEAP_MIB = 256;
const BYTES = Number(process.argv[2] ?? 1000) * 1e6;
const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

const object = (properties: object) => ({ type: "object", properties });
const TOOLS = [
  { name: "get_order", parameters: object({ id: { type: "string" } }) },
  { name: "refund", parameters: object({ order: { type: "string" }, amount: { type: "number" } }) },
];
const agentWith = (most: number) => ({
  tools: [{ schemas: "./tools.json" }],
  rules: [
    { id: "paid", on: "refund", require: 'args.amount <= last("get_order", {"id": args.order}).total' },
    { id: "small", on: "refund", require: `args.amount <= ${most}` },
    { id: "once", on: "refund", limit: { per: "args.order", max: 1 } },
    { id: "rate", on: "refund", limit: { within: "1m", max: 100 } },
  ],
});

/** Each conversation has an order of its own and a time, and one in a hundred refunds 100, which only the old file allows. */
function messagesOf(n: number, padding: number): object[] {
  const [order, timestamp] = [`order-${n}`, new Date(1.7e12 + n * 1000).toISOString()];
  const made = (name: string, args: object, result: object): object[] => [
    { role: "assistant", tool_calls: [{ id: name, function: { name, arguments: JSON.stringify(args) } }] },
    { role: "tool", tool_call_id: name, content: JSON.stringify(result) },
  ];
  return [
    { role: "user", content: `Refund ${order}.`, timestamp },
    ...made("get_order", { id: order }, { total: 100, notes: "word ".repeat(padding / 5) }),
    ...made("refund", { order, amount: (n % 100) + 1 }, { done: true }),
    { role: "assistant", content: "It is refunded." },
  ];
}

const SHAPES: Record<string, (n: number) => object[]> = {
  "A conversation of 0.6 kB a line": (n) => [{ messages: messagesOf(n, 0) }],
  "A conversation of 20 kB a line": (n) => [{ messages: messagesOf(n, 20_000) }],
  "A request a line, with the history so far": (n) => {
    const all = messagesOf(n, 2000);
    return [1, 3, 5].map((length) => ({ messages: all.slice(0, length), output: all[length] }));
  },
};

const folder = mkdtempSync(join(tmpdir(), "bylaw-bench-"));
const log = join(folder, "log.jsonl");
try {
  const files = { "tools.json": TOOLS, "old.json": agentWith(100), "new.json": agentWith(99) };
  for (const [name, value] of Object.entries(files)) writeFileSync(join(folder, name), JSON.stringify(value));
  console.log("| Log | Conversations | Parsing alone (s) | `audit` (s) | `diff` (s) |\n|---|--:|--:|--:|--:|");
  for (const [label, shape] of Object.entries(SHAPES)) {
    const conversations = await writeLog(shape);
    const floor = await timeParsing();
    const cells = [["audit"], ["diff", "old.json"]].map((command) => {
      const seconds = timeCommand([...command, "new.json", log], conversations);
      return `${seconds.toFixed(0)} (${(seconds / floor).toFixed(0)}×)`;
    });
    console.log(`| ${[label, conversations.toLocaleString("en"), floor.toFixed(1), ...cells].join(" | ")} |`);
  }
} finally {
  rmSync(folder, { recursive: true });
}

async function writeLog(shape: (n: number) => object[]): Promise<number> {
  let conversations = 0;
  function* lines(): Generator<string> {
    for (let bytes = 0; bytes < BYTES; conversations++) {
      const text = shape(conversations).reduce((all, record) => `${all}${JSON.stringify(record)}\n`, "");
      bytes += text.length;
      yield text;
    }
  }
  await pipeline(lines, createWriteStream(log));
  return conversations;
}

async function timeParsing(): Promise<number> {
  const began = performance.now();
  for await (const line of createInterface(createReadStream(log))) JSON.parse(line);
  return (performance.now() - began) / 1000;
}

function timeCommand(args: string[], conversations: number): number {
  const began = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, [`--max-old-space-size=${HEAP_MIB}`, MAIN, ...args], {
    cwd: folder,
    encoding: "utf8",
  });
  const wanted = new RegExp(`✗ ${Math.floor(conversations / 100)} \\D.* ${conversations} conversations`);
  if (!wanted.test(stdout.replaceAll(",", ""))) {
    console.error(`${args[0]} did not print ${wanted}:\n${stdout}${stderr.slice(0, 2000)}`);
    process.exitCode = 1;
  }
  return (performance.now() - began) / 1000;
}
