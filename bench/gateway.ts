// What `bylaw serve`, on its default SQLite store, adds to a request, and how it holds many streams.
// Run with: npm run bench:gateway -- [latency] [talks] [streams] [stalled]
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { Agent, type IncomingMessage, request } from "node:http";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import tools from "./gateway/tools.json" with { type: "json" };
import type { Plan } from "./gateway/upstream.ts";

const [WARM_UPS, SAMPLES] = [1000, 1000];
const [STREAMS, WAVES] = [500, 5];

const here = (path: string): string => join(import.meta.dirname, path);
const folder = mkdtempSync(join(tmpdir(), "bylaw-bench-"));
const upstream = fork(here("gateway/upstream.ts"));
const direct = `http://127.0.0.1:${(await once(upstream, "message"))[0]}/v1`;
const server = fork(here("../dist/cli/main.js"), ["serve", here("gateway/agent.json"), "--port", "0"], {
  cwd: folder,
  env: { OPENAI_BASE_URL: direct },
  execArgv: ["--expose-gc", "--import", here("gateway/probe.js")],
  stdio: ["ignore", "pipe", "ignore", "ipc"],
});
const gateway = `${/http\S+/.exec(String(await once(server.stdout as Readable, "data")))}/v1`;
const agent = new Agent({ keepAlive: true, maxFreeSockets: STREAMS });
let conversations = 0;

try {
  console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}`);
  const chosen = process.argv.slice(2);
  for (const part of [latency, talks, streams, stalled])
    if (chosen.length === 0 || chosen.includes(part.name)) await part();
} finally {
  agent.destroy();
  for (const child of [server, upstream]) child.disconnect();
  await once(server, "exit");
  rmSync(folder, { recursive: true });
}

/** The same requests, one at a time, direct and through the gateway by turns. */
async function latency(): Promise<void> {
  const cases: Record<string, () => string> = {
    "a whole answer": () => bodyOf({ pieces: 20 }, false),
    "a streamed answer": () => bodyOf({ pieces: 20 }, true),
    "a checked call, after 1 look-up": () => bodyOf({ pieces: 0, order: 0 }, false, 1),
    "a checked call, after 20 look-ups": () => bodyOf({ pieces: 0, order: 0 }, false, 20),
  };
  const timed = async (base: string, name: string, body: string): Promise<number> => {
    const began = performance.now();
    const reply = await text(await send(base, body));
    if (!reply.includes(name.includes("call") ? '"refund"' : "word ")) throw new Error(`Not ${name}: ${reply}`);
    return performance.now() - began;
  };
  // Code that runs once a request is optimised only after a few thousand of them.
  for (let i = 0; i < WARM_UPS; i++) {
    for (const [name, next] of Object.entries(cases))
      for (const base of [direct, gateway]) await timed(base, name, next());
  }
  const rows: Record<string, object> = {};
  for (const [name, next] of Object.entries(cases)) {
    const [plain, through]: [number[], number[]] = [[], []];
    const before = await probe();
    for (let i = 0; i < SAMPLES; i++) {
      const body = next();
      plain.push(await timed(direct, name, body));
      through.push(await timed(gateway, name, body));
    }
    rows[name] = rounded({
      direct: quantile(plain, 0.5),
      gateway: quantile(through, 0.5),
      added: quantile(through, 0.5) - quantile(plain, 0.5),
      "added at p99": quantile(through, 0.99) - quantile(plain, 0.99),
      "server CPU": ((await probe()).cpuMs - before.cpuMs) / SAMPLES,
    });
  }
  console.log(`\nMilliseconds to the last byte, the median of ${SAMPLES} requests`);
  console.table(rows);
}

/** Conversations of one length each, in which every turn is a message of 300 characters and an answer of 500. */
async function talks(): Promise<void> {
  const db = new Database(join(folder, ".bylaw/runs.db"), { readonly: true });
  const stored = (): number => db.prepare("SELECT total(length(event)) FROM bylaw_events").pluck().get() as number;
  const rows: Record<string, object> = {};
  for (const turns of [5, 50, 200]) {
    const repeats = 1000 / turns;
    const [before, cpu] = [stored(), await probe()];
    const last: number[] = [];
    for (let i = 0; i < repeats; i++) last.push(...(await talk(turns)).slice(-turns / 5));
    rows[`${turns} turns`] = rounded({
      "stored KiB": (stored() - before) / repeats / 1024,
      "added ms, in the last fifth": quantile(last, 0.5),
      "server CPU ms a request": ((await probe()).cpuMs - cpu.cpuMs) / 1000,
    });
  }
  db.close();
  console.log("\nA conversation whose client sends all of it in each request");
  console.table(rows);
}

/** Gives the milliseconds that the gateway added to each request. */
async function talk(turns: number): Promise<number[]> {
  const messages: object[] = [];
  const added: number[] = [];
  const note = `Conversation ${conversations++}.`.padEnd(275, " Please help.");
  for (let turn = 0; turn < turns; turn++) {
    messages.push({ role: "user", content: JSON.stringify({ pieces: 100, note: `${turn} ${note}` }) });
    const body = JSON.stringify({ model: "bench", tools, messages });
    const began = performance.now();
    await text(await send(direct, body));
    const between = performance.now();
    const reply = await text(await send(gateway, body));
    added.push(performance.now() - between - (between - began));
    messages.push(JSON.parse(reply).choices[0].message);
  }
  return added;
}

/** In each wave all streams are open at once, and every fifth reader takes nothing until the others have finished. */
async function streams(): Promise<void> {
  const plan = { pieces: 100, everyMs: 100 };
  const rows: Record<string, object> = {};
  for (let wave = 1; wave <= WAVES; wave++) {
    const before = await probe();
    const responses = await Promise.all(Array.from({ length: STREAMS }, () => send(gateway, bodyOf(plan, true))));
    const read = (slow: boolean): Promise<unknown> =>
      Promise.all(responses.filter((_, i) => (i % 5 === 0) === slow).map((each) => readAll(each, plan)));
    const reading = read(false);
    const during = await probe(true);
    const open = responses.filter(({ complete }) => !complete).length;
    await reading;
    await read(true);
    const after = await probe(true);
    rows[`wave ${wave}`] = rounded({
      "open at once": open,
      "live MiB, during": during.liveMiB,
      "live MiB, after": after.liveMiB,
      "resident MiB": after.rssMiB,
      "CPU ms a stream": (after.cpuMs - before.cpuMs) / STREAMS,
    });
  }
  console.log(`\n${STREAMS} streams of ${plan.pieces} pieces, one in five read late. Each arrived whole.`);
  console.table(rows);
}

/** Replies too long for the sockets' buffers, which the server must keep until their readers come back. */
async function stalled(): Promise<void> {
  const [readers, plan] = [20, { pieces: 100_000 }];
  const before = await probe(true);
  const responses = await Promise.all(Array.from({ length: readers }, () => send(gateway, bodyOf(plan, true))));
  await untilIdle();
  const held = ((await probe(true)).liveMiB - before.liveMiB) / readers;
  await Promise.all(responses.map((response) => readAll(response, plan)));
  const size = (plan.pieces * "word ".length) / 2 ** 20;
  console.log(
    `\n${readers} readers that stall on ${size.toFixed(2)} MiB of text: ${held.toFixed(2)} MiB held for each`,
  );
}

/** No two conversations are the same, so that nothing is answered from a cache. */
function bodyOf(plan: Plan, stream: boolean, lookUps = 0): string {
  const history = Array.from({ length: lookUps }, (_, order) => {
    const call = {
      id: `call_${order}`,
      type: "function",
      function: { name: "find_order", arguments: `{"order":${order}}` },
    };
    const content = JSON.stringify({ order, note: "Sent by post. ".repeat(20) });
    return [
      { role: "assistant", tool_calls: [call] },
      { role: "tool", tool_call_id: call.id, content },
    ];
  });
  const messages = [
    { role: "user", content: `Conversation ${conversations++}.` },
    ...history.flat(),
    { role: "assistant", content: "What next?" },
    { role: "user", content: JSON.stringify(plan) },
  ];
  return JSON.stringify({ model: "bench", stream, tools, messages });
}

async function send(base: string, body: string): Promise<IncomingMessage> {
  const outgoing = request(`${base}/chat/completions`, { method: "POST", agent }).end(body);
  const [response] = (await once(outgoing, "response")) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${await text(response)}`);
  return response;
}

async function readAll(response: IncomingMessage, { pieces }: Plan): Promise<void> {
  const events = await text(response);
  const words = events.split("word ").length - 1;
  if (words !== pieces || !events.endsWith("data: [DONE]\n\n")) {
    throw new Error(`A stream had ${words} of ${pieces} pieces, and ended: ${events.slice(-200)}`);
  }
}

async function probe(collect = false): Promise<Record<"cpuMs" | "liveMiB" | "rssMiB", number>> {
  server.send(collect);
  return (await once(server, "message"))[0];
}

async function untilIdle(): Promise<void> {
  let [earlier, later] = [-Infinity, (await probe()).cpuMs];
  while (later - earlier > 10) {
    await sleep(1000);
    [earlier, later] = [later, (await probe()).cpuMs];
  }
}

function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)] ?? Number.NaN;
}

function rounded(figures: Record<string, number>): Record<string, number> {
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, Number(value.toFixed(2))]));
}
