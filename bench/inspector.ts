// The CPU of each request that the inspector's pages make, with 200,000 runs of which 5,000 wait. It exits with 1 if one
// takes over 100 ms. Run with: npm run bench:inspector -- [FILE | POSTGRES-URL]
// A file or a database that you name is filled if it is empty, and kept. Postgres works in other processes, so there
// the whole time of a request counts.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import type { RunSummary, Store } from "../dist/index.js";
import { server } from "../dist/server/index.js";
import { postgres } from "../dist/stores/postgres/index.js";
import { sqlite } from "../dist/stores/sqlite/index.js";
import { DAY_MS, fill, LONG_TURNS, shop } from "./inspector-store.ts";
import { cpuMicroseconds, median } from "./measure.ts";

const MAX_MS = 100;
const SAMPLES = 5;

const folder = mkdtempSync(join(tmpdir(), "bylaw-bench-"));
const [place = join(folder, "runs.db")] = process.argv.slice(2);
const isPostgres = /^postgres(ql)?:/.test(place);
const store = isPostgres ? postgres(place) : sqlite(place);
try {
  if ((await store.listRuns({ limit: 1 })).length === 0) await prepare();
  await measure(await requests(store));
} finally {
  await store.close();
  rmSync(folder, { recursive: true });
}

async function prepare(): Promise<void> {
  const began = performance.now();
  await fill(store);
  if (isPostgres) {
    // As autovacuum would have, over the months that these runs stand for.
    const client = new pg.Client(place);
    await client.connect();
    await client.query("VACUUM ANALYZE").finally(() => client.end());
  }
  console.log(`Filled the store in ${((performance.now() - began) / 1000).toFixed(0)} s.\n`);
}

/** Paths under `/api/`, by what they are for. */
async function requests(store: Store): Promise<Record<string, string>> {
  const find = async (filter: Parameters<NonNullable<Store["index"]>["find"]>[0]) =>
    (await store.index?.find({ agent: "shop", ...filter })) as [RunSummary, ...RunSummary[]];
  const long = await find({ thread: "long", limit: LONG_TURNS });
  const [last, middle] = [long[0].id, long[LONG_TURNS / 2]?.id];
  const waiting = await find({ waiting: true, after: "", limit: 20 });
  const [oldest] = await find({ thread: "oldest" });
  const [gateway] = await find({ words: "thanks" });
  const [question] = long[0].pending ?? [];
  const since = (days: number) => Date.now() - days * DAY_MS;
  const runs = (query: string) => `runs?limit=50&${query}`;
  return {
    "The poll": "status",
    "The agent": "agent",
    "Inbox: the oldest": runs("waiting=true&order=oldest"),
    "Inbox: its last page": runs(`waiting=true&after=${middle}`),
    "Inbox: 10 cards": `cards?runs=${waiting.slice(0, 10).map(({ id }) => id)}`,
    "Inbox: a card at turn 5,000": `cards?runs=${last}`,
    "Runs: the newest": runs(""),
    "Runs: far back": runs(`before=${waiting[0].id}`),
    "Runs: by status": runs("status=paused"),
    "Runs: a status that none has": runs("status=aborted"),
    "Runs: flagged": runs("flagged=true"),
    "Runs: by error": runs("error=max_steps"),
    "Runs: by user": runs(`user=${gateway.user}`),
    "Runs: a common tool": runs("tool=get_policy"),
    "Runs: a rare tool": runs("tool=close_account"),
    "Runs: a rule in every run": runs("rule=read-policy"),
    "Runs: that rule, on the first day": runs(`rule=read-policy&until=${oldest.startedAt + DAY_MS}`),
    "Runs: a common rule": runs("rule=within-total&action=denied"),
    "Runs: a rare rule": runs("rule=never-close"),
    "Runs: a sub-agent's rule": runs("rule=small-only"),
    "Runs: a small agent's": runs("agent=outlet"),
    "Runs: a small agent's, by a common rule": runs("agent=outlet&rule=within-total"),
    "Runs: two large filters that share none": runs("status=done&error=max_steps&flagged=true"),
    "Runs: every filter, and one old match": runs(
      "status=done&flagged=true&rule=never-close&tool=get_policy&words=order",
    ),
    "Runs: every filter large, and no match": runs(
      "status=done&flagged=true&rule=within-total&tool=get_order&words=the+order",
    ),
    "Runs: every filter, and few matches": runs("status=done&rule=read-policy&tool=get_policy&words=order+xylophone"),
    "Search: a rare word": runs("words=xylophone"),
    "Search: a word that none has": runs("words=zzzzzzzz"),
    "Search: a word in every run": runs("words=order"),
    "Search: one letter": runs("words=a"),
    "Search: two letters": runs("words=th"),
    "Search: a sentence of common words": runs("words=please+refund+the+order+that+i+have+with+you"),
    "Search: many short words": runs("words=a+to+the+i+you+and+th"),
    "Search: an id": runs(`words=${oldest.id}`),
    "Search: the end of an id": runs(`words=${oldest.id.slice(-8)}`),
    "A run": `runs/${oldest.id}`,
    "A run at turn 2,500": `runs/${middle}`,
    "A run at turn 5,000": `runs/${last}`,
    "A run: what its rules saw": `runs/${last}/evidence?call=${question?.call}`,
    "A gateway's run": `runs/${gateway.id}`,
    Conversations: runs("latest=true"),
    "Conversations: a small agent's": runs("latest=true&agent=outlet"),
    "Conversations: the chat's, of which there are none": runs("latest=true&words=chat"),
    "A conversation of 5,000 turns": "conversation?name=long",
    "That, at turn 2,500": `conversation?run=${middle}`,
    "A gateway's conversation": `conversation?run=${gateway.id}`,
    "Rules: a day": `rules?since=${since(1)}`,
    "Rules: 30 days": `rules?since=${since(30)}`,
    "Rules: all time": "rules?since=0",
    "Rules: a small agent's, all time": "rules?since=0&agent=outlet",
    "Rules: the latest 1,000 runs": "rules?runs=1000",
  };
}

async function measure(paths: Record<string, string>): Promise<void> {
  const api = server([shop("shop", store), shop("outlet", store)]);
  console.log(`| Request | First (ms) | Median (ms) | Reply (KB) |\n|---|--:|--:|--:|`);
  for (const [name, path] of Object.entries(paths)) {
    const url = new URL(`http://localhost/api/${path}`);
    if (!url.searchParams.has("agent") && !path.startsWith("runs/")) url.searchParams.set("agent", "shop");
    let body = "";
    const request = async () => {
      const response = await api.fetch(new Request(url));
      body = await response.text();
      if (!response.ok) throw new Error(`${path} gave ${response.status}: ${body}`);
    };
    const times: number[] = [];
    for (let i = 0; i < SAMPLES; i++) {
      const began = performance.now();
      const cpu = (await cpuMicroseconds(request)) / 1000;
      times.push(isPostgres ? performance.now() - began : cpu);
    }
    const isSlow = median(times) > MAX_MS;
    if (isSlow) process.exitCode = 1;
    const figures = [times[0] as number, median(times), body.length / 1000].map((figure) => figure.toFixed(0));
    console.log(`| ${isSlow ? `**${name}**` : name} | ${figures.join(" | ")} |`);
  }
  await api.close();
}
