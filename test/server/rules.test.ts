// From a rule to its runs: `/api/rules`, and the filters of `/api/runs`.
import { copyFileSync } from "node:fs";
import { type AgentOptions, agent, type Store } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { type Script, scripted } from "bylaw/testing";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { ruleVersion } from "../../src/check/rule-version.ts";
import type { LogEvent } from "../../src/log/events.ts";
import { hitsIn, RULE_ACTIONS } from "../../src/log/hits.ts";
import { Timeline } from "../../src/log/timeline.ts";
import type { RuleStats, RunList } from "../../src/server/api.ts";
import type { FoundRun } from "../../src/stores/store.ts";
import { connect, overHttp } from "../mcp-proxy/support.ts";
import { scratch } from "../stores/support/scratch.ts";
import { host, paying, serveBank, TOKENS } from "./support.ts";

type Get = Awaited<ReturnType<typeof host>>["get"];
type Tally = Record<string, number>;

const input = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };
const TOOLS = {
  pay: { description: "Pays", input, run: () => "paid" },
  look: { description: "Looks", readOnly: true, run: () => 100 },
  note: { description: "Notes", input, run: () => "noted" },
};
const pay = (amount: number) => ({ calls: [{ tool: "pay", args: { amount } }] });
const cap = (most: number, id = "cap") => ({ id, on: "pay", require: `args.amount <= ${most}` });
const verdict = (acceptable: boolean) =>
  JSON.stringify({ acceptable, principle: null, critique: acceptable ? null : "No." });

function teller(script: Script, options: Partial<AgentOptions>) {
  return agent({ model: scripted(script), ...options, tools: { ...TOOLS, ...options.tools } } as AgentOptions);
}

function memory(): Store {
  const store = sqlite(":memory:");
  onTestFinished(() => store.close());
  return store;
}

/** Every count that is not 0, as in `{ "desk/cap denied": 2 }`. */
async function counted(get: Get, query = "since=0"): Promise<Tally> {
  const { details } = (await get<RuleStats>(`/api/rules?${query}`)).body;
  const entries = details.flatMap((rule) =>
    RULE_ACTIONS.map((action) => [`${rule.subAgent ? `${rule.subAgent}/` : ""}${rule.id} ${action}`, rule[action]]),
  );
  return Object.fromEntries(entries.filter(([, count]) => count));
}

const listed = async (get: Get, query: string) => (await get<RunList<FoundRun>>(`/api/runs?${query}`)).body.runs;
const inputs = async (get: Get, query: string) => (await listed(get, query)).map((run) => run.input);

/** What the guards did in a run, read from its timeline as a person would read it. */
function firingsIn({ steps }: Timeline): string[] {
  const warned = new Set<string>();
  return steps.flatMap((step): string[] => {
    if (step.kind === "draft") {
      const last = step.verdict === "rejected" ? step.reviews.at(-1) : undefined;
      return last?.rule && !last.acceptable ? [`${last.rule} denied`] : [];
    }
    if (step.kind === "notice" && step.event.type === "warning" && step.event.breach) {
      const key = `${step.event.breach.rule} ${step.event.call ?? step.seq}`;
      return warned.size < warned.add(key).size ? [`${step.event.breach.rule} warned`] : [];
    }
    if (step.kind !== "call") return [];
    const asked = step.questions.filter(({ pending }) => pending.call === step.id);
    const held = new Set(asked.flatMap(({ pending }) => pending.rules ?? pending.rule ?? []));
    return [...[...held].map((rule) => `${rule} held`), ...step.deniedBy.map((rule) => `${rule} denied`)];
  });
}

test("the counts are those of the timelines, and each leads to its steps", async () => {
  const dice = fc.sample(fc.nat(999), { seed: 17, numRuns: 2000 });
  const choose = <T>(...choices: T[]): T => choices[(dice.pop() as number) % choices.length] as T;
  const somePay = () => pay(choose(5, 30, 60, 80, 200, 900));
  const helper = (most: number) =>
    teller(({ messages }) => (messages.length > 1 ? "Done." : somePay()), {
      rules: [cap(most), { id: "ask", on: "pay", when: "args.amount > 20", approve: true }],
    }).asTool({ description: "Helps" });
  const delegate = (tool: string) => ({ calls: [{ tool, args: { input: "Pay." } }] });
  const store = memory();
  const top = teller(
    ({ messages }) =>
      messages.length > 8
        ? choose("Done.", "Done!")
        : choose<string | object>(somePay(), somePay(), delegate("east"), delegate("west"), "Done!", "Done."),
    {
      store,
      tools: { east: helper(70), west: helper(40) },
      reviewer: scripted(() => verdict(choose(true, true, false))),
      rules: [
        cap(100),
        { ...cap(500, "ceiling"), inherit: true },
        { ...cap(10, "small"), mode: "warn" },
        { id: "large", on: "pay", when: "args.amount > 50", approve: true },
        { id: "larger", on: "pay", when: "args.amount > 70", approve: true },
        { id: "fair", on: "pay", judge: "It is fair." },
        { id: "calm", on: "$answer", require: '!answer.contains("!")' },
        { id: "warm", on: "$answer", judge: "It is warm.", mode: "warn" },
        { id: "kind", on: "$answer", judge: "It is kind." },
      ] as AgentOptions["rules"],
    },
  );
  for (let i = 0; i < 24; i++) {
    let result = await top.run(`Request ${i}`, { thread: `t${i}` });
    while (result.status === "paused") {
      const decided = result.pending.map(({ call }) => [call, choose<object>({ approve: true }, { deny: "No." })]);
      result = await top.resume(result.id, { decisions: Object.fromEntries(decided) });
    }
  }

  const runsBehind: Record<string, string[]> = {};
  const timelines = new Map<string, Timeline>();
  for (const { id, thread, parent } of (await store.listRuns({ limit: 1000 })).reverse()) {
    const events = await store.read(thread);
    const timeline = new Timeline(events);
    timelines.set(id, timeline);
    const tool = parent && timelines.get(parent)?.calls.get(timeline.start?.parent?.call ?? "")?.tool;
    for (const firing of firingsIn(timeline)) {
      const key = tool && !firing.startsWith("ceiling") ? `${tool}/${firing}` : firing;
      runsBehind[key] = [...(runsBehind[key] ?? []), parent ?? id];
    }
    // What older formats lack can be worked out again.
    const older = JSON.parse(JSON.stringify(events), (key, value) => {
      if (key === "breach") delete value.rules;
      return ["policy", "heldUnder", "denies"].includes(key) ? undefined : value;
    });
    const lacksHolders = [...timeline.calls.values()].some(({ ended }) => ended?.error?.includes("already denied"));
    if (!lacksHolders) expect(hitsIn(older)).toEqual(hitsIn(events).map((hit) => ({ ...hit, policy: undefined })));
  }
  const { get } = await host(top);
  expect(await counted(get)).toEqual(
    Object.fromEntries(Object.entries(runsBehind).map(([key, runs]) => [key, runs.length])),
  );
  expect(Object.keys(runsBehind)).toEqual(
    expect.arrayContaining([
      ...["cap", "east/cap", "west/cap", "ceiling", "large", "larger", "fair", "calm", "kind"].map(
        (id) => `${id} denied`,
      ),
      ...["small warned", "warm warned", "larger held", "east/ask held"],
    ]),
  );

  for (const [key, runs] of Object.entries(runsBehind)) {
    const [, subAgent = "", rule, action] = /^(?:(\w+)\/)?(\w+) (\w+)$/.exec(key) as string[];
    const found = await listed(get, `rule=${rule}&action=${action}&subAgent=${subAgent}`);
    expect(found.map(({ id }) => id).sort(), key).toEqual([...new Set(runs)].sort());
    for (const { hit } of found) {
      const step = timelines.get(hit?.run ?? "")?.stepAt(hit?.seq ?? -1);
      expect(firingsIn({ steps: [step] } as Timeline)).toContain(`${rule} ${action}`);
    }
  }
});

test("a duty counts whoever makes its call, and leads to that call", async () => {
  const rules = [
    { id: "look-first", call: "look", args: {} },
    { id: "note-it", after: "pay", call: "note" },
  ];
  const store = memory();
  const script = [{ calls: [...pay(5).calls, { tool: "note", args: { amount: 5 } }] }, "Done."];
  const { get, run } = await host(teller(script, { store, rules }));
  const { thread } = await run();
  expect(await counted(get)).toEqual({ "look-first owed": 1, "note-it owed": 1 });
  const [found] = await listed(get, "rule=note-it");
  expect(new Timeline(await store.read(thread)).stepAt(found?.hit?.seq ?? -1)).toMatchObject({
    tool: "note",
    proposal: { by: "model" },
    owedUnder: ["note-it"],
  });
});

test("a rule's version changes with its own text and its lets, and a removed rule is kept", async () => {
  const store = memory();
  const other = { id: "other", on: "note", require: "args.amount < spare" };
  const versionsOf = async (rules: object[], lets: Record<string, number | string>) => {
    const made = teller([pay(900), "No."], { name: "teller", store, rules, let: lets } as Partial<AgentOptions>);
    const served = await host(made);
    await served.run(JSON.stringify(lets));
    return { ...served, details: (await served.get<RuleStats>("/api/rules?since=0")).body.details };
  };
  const own = { id: "cap", on: "pay", require: "args.amount <= most", message: "No spare {{ args.amount }}." };
  await versionsOf([own, other], { most: "base * 2", base: 50, spare: 1 });
  const same = await versionsOf([own], { most: "base * 2", base: 50, spare: 2, amount: 3 });
  expect(same.details).toMatchObject([{ versions: [{ denied: 2, written: own }] }]);
  const edited = await versionsOf([own], { most: "base * 2", base: 60 });
  const versions = edited.details[0]?.versions ?? [];
  expect(versions.map((each) => [each.let, each.denied])).toEqual([
    [{ most: "base * 2", base: 60 }, 1],
    [{ most: "base * 2", base: 50 }, 2],
  ]);
  expect(await inputs(edited.get, `rule=cap&version=${versions[0]?.version}`)).toEqual([
    '{"most":"base * 2","base":60}',
  ]);

  const { get, details } = await versionsOf([cap(10, "new")], {});
  expect(details).toMatchObject([{ id: "new" }, { id: "cap", removed: true, denied: 3 }]);
  expect(await listed(get, "rule=cap")).toHaveLength(3);
  expect((await get<RuleStats>("/api/rules")).body).toMatchObject({ runs: 4, rules: [{ id: "new", denied: 1 }] });
  const last = versions[0]?.last as number;
  expect(await counted(get, `since=${last + 1}`)).not.toHaveProperty(["cap denied"]);
  expect(await counted(get, `until=${last + 1}`)).toHaveProperty(["cap denied"], 3);
});

test.each([
  ["a function that takes it apart", { require: "({ most }) => most > 0" }, ["most"]],
  ["a method", { require: "require(scope) { return scope.most > 0; }" }, ["most"]],
  ["a question", { confirm: "Is {{ most }} right, or is other?" }, ["most"]],
  ["a limit", { limit: { per: ["other"], max: "most" } }, ["most", "other"]],
  ["a field and a string of the same name", { require: 'args.most == "other"', description: "most" }, []],
])("the lets of a rule are found in %s", (_, written, used) => {
  expect(Object.keys(ruleVersion(written, { most: 1, other: 2 }).let)).toEqual(used);
});

test("another agent's rules are not counted, and a sub-agent that is gone keeps its own", async () => {
  const store = memory();
  await teller([pay(900), "No."], { name: "stranger", store, rules: [cap(1)] }).run("Pay.");
  const desk = teller([pay(900), "No."], { rules: [cap(2)] }).asTool({ description: "Helps" });
  const script = [{ calls: [{ tool: "desk", args: { input: "Pay." } }] }, "No."];
  await teller(script, { store, tools: { desk }, rules: [cap(3)] }).run("Ask the desk.");
  const { get } = await host(teller([], { store, rules: [cap(3)] }));
  expect(await counted(get)).toEqual({ "desk/cap denied": 1 });
  expect([await inputs(get, "rule=cap"), await inputs(get, "rule=cap&subAgent=desk")]).toEqual([[], ["Ask the desk."]]);
  expect(await inputs(get, "flagged=true")).toContain("Ask the desk.");
});

test("a lapse counts against every rule that held the call, in the version that did", async () => {
  const store = memory();
  const rules = (more: object) => ["first", "second"].map((id) => ({ id, on: "pay", approve: true, ...more }));
  const made = (script: Script, more: object) =>
    teller(script, { name: "teller", store, rules: rules(more) } as Partial<AgentOptions>);
  const { id } = await made([pay(5)], { expiresMs: 1 }).run("Pay.");
  const { get, reaches } = await host(made(["Nobody came."], {}));
  await reaches(id, "done");
  const versions = [
    { held: 0, denied: 0 },
    { held: 1, denied: 1 },
  ];
  expect((await get<RuleStats>("/api/rules")).body.details).toMatchObject([{ versions }, { versions }]);
});

test("a check counts a hold once, though its caller brings it back", async () => {
  const { get, post } = await host(
    teller([], { store: memory(), rules: [{ id: "ask", on: "pay", approve: true }, cap(9)] }),
  );
  const check = async (amount: number, granted: object[] = []) =>
    (await post<{ outcome: string }>("/api/check", { tool: "pay", args: { amount }, granted })).body;
  expect(await check(5, [await check(5)])).toMatchObject({ outcome: "allowed" });
  await check(50);
  expect(await counted(get)).toEqual({ "ask held": 1, "cap denied": 1 });
});

test("an MCP client's calls are counted", async () => {
  const { get, url } = await host(teller([], { store: memory(), rules: [cap(9)] }));
  const { call } = await connect(overHttp(`${url}/mcp`));
  for (const amount of [5, 50]) await call("pay", { amount });
  expect(await counted(get)).toEqual({ "cap denied": 1 });
  expect(await listed(get, "rule=cap")).toMatchObject([{ kind: "mcp", denials: 1 }]);
});

test("a gateway's conversation counts each thing once, also on a server that has not seen its start", async () => {
  const store = memory();
  const tools = Object.fromEntries(Object.entries(TOOLS).map(([name, tool]) => [name, { ...tool, run: null }]));
  const rules = [cap(9), { id: "note-it", after: "pay", call: "note" }, { id: "look-first", call: "look" }];
  const offered = Object.keys(TOOLS).map((name) => ({ type: "function", function: { name } }));
  const messages: object[] = [{ role: "user", content: "Pay." }];
  const ask = async (...script: Extract<Script, readonly unknown[]>) => {
    const served = await host(teller(script, { name: "teller", store, tools, rules } as Partial<AgentOptions>));
    const body = JSON.stringify({ model: "any", messages, tools: offered });
    const { choices } = await (await served.send("/v1/chat/completions", { method: "POST", body })).json();
    const { message } = choices[0];
    const results = (message.tool_calls ?? []).map(({ id }: { id: string }) => ({
      role: "tool",
      tool_call_id: id,
      content: "1",
    }));
    messages.push(message, ...results);
    return served;
  };
  await ask({ calls: [{ tool: "look" }] });
  await ask(pay(50), pay(5));
  await ask({ calls: [{ tool: "note", args: { amount: 5 } }] });
  const { get } = await ask("Done.");
  expect(messages.at(-1)).toMatchObject({ content: "Done." });
  expect(await counted(get)).toEqual({ "cap denied": 1, "note-it owed": 1, "look-first owed": 1 });
});

test("a judge that turns down an answer given as a call counts once", async () => {
  const final = { calls: [{ tool: "final", args: { text: "Done." } }] };
  const rules = [{ id: "kind", on: "$answer", judge: "It is kind." }];
  const made = teller([final, final], { store: memory(), rules, reviewer: scripted([verdict(false), verdict(true)]) });
  const { get, send } = await host(made, { gateway: { answerTools: ["final"] } });
  const tools = [{ type: "function", function: { name: "final" } }];
  const body = JSON.stringify({ model: "any", messages: [{ role: "user", content: "Hello." }], tools });
  await send("/v1/chat/completions", { method: "POST", body });
  expect(await counted(get)).toEqual({ "kind denied": 1 });
});

test("the released format's logs are counted, with the duties that they show", async () => {
  const path = scratch("runs.db");
  copyFileSync("test/stores/fixtures/format-1-office.db", path);
  const store = sqlite(path);
  onTestFinished(() => store.close());
  const expected: Tally = {};
  const runs = await store.listRuns({ limit: 1000 });
  for (const { id, thread } of runs) {
    const timeline = new Timeline((await store.read(thread)).filter((event: LogEvent) => event.run === id));
    const owed = [...timeline.calls.values()].flatMap(({ proposal }) =>
      proposal?.rule ? `${proposal.rule} owed` : [],
    );
    for (const key of [...firingsIn(timeline), ...owed]) expected[key] = (expected[key] ?? 0) + 1;
  }
  const { get } = await host(teller([], { store }));
  expect(Object.keys(expected).map((key) => key.split(" ")[1])).toEqual(expect.arrayContaining(["held", "owed"]));
  expect(await counted(get)).toEqual(expected);
});

test("a limit shows who is nearest to its cap", async () => {
  const limit = { sum: "args.amount", per: "context.who", within: "24h", max: "context.most" };
  const made = teller(({ messages }) => (messages.length > 1 ? "Done." : pay(40)), {
    name: "teller",
    store: memory(),
    rules: [{ id: "daily", on: "pay", limit }],
  });
  for (const [who, most] of [
    ["ada", 1000],
    ["bob", 50],
    ["ada", 1000],
  ])
    await made.run("Pay.", { context: { who, most } });
  const { details } = (await (await host(made)).get<RuleStats>("/api/rules")).body;
  expect(details[0]?.limit).toMatchObject({
    within: "24h",
    nearest: [
      { per: "bob", used: 40, max: 50 },
      { per: "ada", used: 80, max: 1000 },
    ],
  });
});

describe("the list of runs", () => {
  test("filters, and pages both ways to a last page that says so", async () => {
    const { get, run } = await serveBank([paying(500), "No.", "Hello.", { error: "Bad." }, paying(60)]);
    for (const input of ["Denied", "Plain", "Failed", "Held"]) await run(input);
    const filters = [
      "tool=pay",
      "tool=pay&rule=large",
      "error=bad_request",
      "flagged=true",
      "waiting=true",
      "words=pla",
    ];
    expect(await Promise.all(filters.map((filter) => inputs(get, filter)))).toEqual([
      ["Held", "Denied"],
      ["Held"],
      ["Failed"],
      ["Denied"],
      ["Held"],
      ["Plain"],
    ]);
    for (const [query, cursor, last] of [
      ["", "before", "Denied"],
      ["order=oldest", "after", "Held"],
    ]) {
      const { next } = (await get<RunList>(`/api/runs?limit=2&${query}`)).body;
      const { body } = await get<RunList>(`/api/runs?limit=2&${query}&${cursor}=${next}`);
      expect([body.runs.at(-1)?.input, body.next]).toEqual([last, undefined]);
    }
  });

  test("keeps its filters from callers, and refuses those that contradict each other", async () => {
    const { as } = await serveBank([], {}, { tokens: TOKENS });
    for (const query of ["rule=large", "tool=pay", "words=secret", "flagged=true", "user=ada"]) {
      expect((await as("ada").get(`/api/runs?${query}`)).status).toBe(403);
    }
    const refusal = async (path: string) => (await as("olga").get(path)).body.error?.message;
    expect(await refusal("/api/runs?action=held")).toBe('"action" needs "rule".');
    expect(await refusal("/api/runs?order=oldest&before=x")).toContain('page with "after"');
    expect(await refusal("/api/rules?runs=5&since=0")).toContain("not both");
  });
});
