// Finds runs by any mix of filters. Each filter that has an index gives a list of run ids in order, and the lists are
// intersected. So the cost is at most that of reading those lists, however rare the runs that are in all of them.
import type { RunSummary } from "../../log/summary.ts";
import { DEFAULT_LIMIT, searchable } from "../common.ts";
import type { FoundRun, HitFilter, Period, RunFilter, RunQuery } from "../store.ts";
import { termsOf } from "../words.ts";
import { type Database, type IdList, Params } from "./database.ts";
import { parseSummary } from "./rows.ts";
import { key } from "./schema.ts";

type Row = { name: string; summary: string; hit_seq?: number; hit_run?: string | null };

const IS_LATEST =
  "NOT EXISTS (SELECT 1 FROM bylaw_runs later WHERE later.conversation = r.conversation AND later.id > r.id)";

/** Works on every format. */
export async function listRuns(db: Database, query: RunQuery): Promise<RunSummary[]> {
  const { before, status, thread, owner, agent, request, reply, search, limit = DEFAULT_LIMIT } = query;
  const filter = { before, status, thread, owner, request, reply, search, limit };
  if (agent === undefined || (await db.isCurrent())) return selectRuns(db, { ...filter, agent });
  // Before format 5, the agent's name is only in the summary.
  const runs: RunSummary[] = [];
  let page: RunSummary[] = [];
  do {
    page = await selectRuns(db, { ...filter, limit: 500, before: page.at(-1)?.id ?? before });
    runs.push(...page.filter((run) => run.agent === agent));
  } while (page.length === 500 && runs.length < limit);
  return runs.slice(0, limit);
}

/** With `searchesWords`, `search` also finds what `words` would. */
export async function selectRuns(db: Database, filter: RunFilter, searchesWords = false): Promise<FoundRun[]> {
  const { hit, tool, words, search, before, after, limit = DEFAULT_LIMIT } = filter;
  const params = new Params();
  const { lists, tests } = bySummary(filter, params);
  const hitTest = hit && testOfHit(hit, params);
  if (hitTest) lists.push(hitList(hitTest));
  if (tool !== undefined) lists.push(hitList(testOfHit({ name: tool, actions: ["called"] }, params)));
  if (words !== undefined) {
    const list = wordList(db, words, params);
    if (!list) return [];
    lists.push(list);
  }
  if (search !== undefined) {
    const pattern = params.add(`%${searchable(search).replace(/[%_!]/g, "!$&")}%`);
    const list = searchesWords && wordList(db, search, params);
    const orWords = list ? `OR r.id IN (SELECT ${list.id} FROM ${list.table} WHERE ${list.test})` : "";
    tests.push(`(search LIKE ${pattern} ESCAPE '!' ${orWords})`);
  }

  const idOf = (run: string) => `(SELECT id FROM bylaw_runs WHERE name = ${params.add(key(run))})`;
  const bounds = [...(before === undefined ? [] : [`< ${idOf(before)}`]), ...(after ? [`> ${idOf(after)}`] : [])];
  const bounded = (lists.length > 0 ? lists : [runList("TRUE")]).map((list) => ({
    ...list,
    test: [list.test, ...bounds.map((bound) => `${list.id} ${bound}`)].join(" AND "),
  }));
  const rows = await db.query<Row>(
    `SELECT name, summary ${hitTest ? firstHitColumns(hitTest) : ""}
     ${db.dialect.runsIn(bounded, tests, after === undefined ? "DESC" : "ASC")} LIMIT ${params.add(limit)}`,
    params.values,
  );
  return rows.map((row) => {
    const run = parseSummary(db, row);
    if (row.hit_seq === undefined) return run;
    const by = row.hit_run ? parseSummary(db, { name: row.name, summary: row.hit_run }) : run;
    return { ...run, hit: { run: by.id, seq: row.hit_seq } };
  });
}

export function testsOfPeriod({ since, until }: Period, params: Params): string[] {
  return [
    ...(since === undefined ? [] : [`at >= ${params.add(since)}`]),
    ...(until === undefined ? [] : [`at < ${params.add(until)}`]),
  ];
}

/** If one filter leaves only a few runs, it is quicker to test each of those than to read the other lists. */
function bySummary(filter: RunFilter, params: Params): { lists: IdList[]; tests: string[] } {
  const is = (column: string, value: string | undefined) =>
    value === undefined ? [] : [`${column} = ${params.add(key(value))}`];
  const narrow = [
    ...is("request", filter.request),
    ...is("reply", filter.reply),
    ...is("name", filter.thread).map((test) => `thread = (SELECT id FROM bylaw_threads WHERE ${test})`),
    ...is("conversation", filter.conversation),
    ...is("user_name", filter.user),
  ];
  const wide = [
    ...is("status", filter.status),
    ...is("owner", filter.owner),
    ...is("agent", filter.agent),
    ...is("error", filter.error),
    ...(filter.flagged ? ["flagged = 1"] : []),
    ...(filter.waiting ? ["awaited > 0"] : []),
    ...(filter.latest ? ["latest = 1"] : []),
  ];
  const [first, ...others] = narrow;
  const tests = first === undefined ? [] : [...others, ...wide];
  // The column knows only of the run's own thread, and a gateway's conversation has a thread for each request.
  if (filter.latest) tests.push(IS_LATEST);
  return { lists: (first === undefined ? wide : [first]).map(runList), tests };
}

function runList(test: string): IdList {
  return { table: "bylaw_runs", id: "id", test };
}

function hitList(test: string): IdList {
  return { table: "bylaw_hits", id: "run", test };
}

function wordList(db: Database, query: string, params: Params): IdList | undefined {
  const terms = termsOf(query);
  return terms.length === 0 ? undefined : db.dialect.runsWith(terms, params);
}

function testOfHit({ name, actions, policies, ...period }: HitFilter, params: Params): string {
  const among = (column: string, values: readonly string[]) =>
    values.length === 0 ? "FALSE" : `${column} IN (${values.map((value) => params.add(key(value))).join(", ")})`;
  const versions = policies?.map((policy) => policy ?? "");
  return [
    `bylaw_hits.name = ${params.add(key(name))}`,
    among("action", actions),
    ...(versions ? [among("policy", versions)] : []),
    ...testsOfPeriod(period, params),
  ].join(" AND ");
}

function firstHitColumns(test: string): string {
  const first = (column: string) =>
    `(SELECT ${column} FROM bylaw_hits WHERE run = r.id AND ${test} ORDER BY at, COALESCE(sub_run, 0), seq LIMIT 1)`;
  return `, ${first("seq")} AS hit_seq, (SELECT summary FROM bylaw_runs WHERE id = ${first("sub_run")}) AS hit_run`;
}
