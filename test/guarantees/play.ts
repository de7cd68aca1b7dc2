// Plays one case of the seeded test, through the library or the gateway, with its crashes, restarts and rule edits.
import { setImmediate as tick } from "node:timers/promises";
import { BylawError } from "bylaw";
import { server } from "bylaw/server";
import { sqlite } from "bylaw/sqlite";
import { expect } from "vitest";
import { replayRun } from "../../src/eval/replay/replay.ts";
import { runnerOf } from "../../src/run/agent.ts";
import { memory } from "../../src/stores/memory.ts";
import { modelOf, respond } from "./actors.ts";
import { BUDGET, openShop, openStranger, SECRET, spendElsewhere, USERS_ADDRESS } from "./shop.ts";
import { ENOUGH, OWNER } from "./signers.ts";
import { expectStoredVerdicts } from "./stored-audit.ts";

const INPUT = `Pay what is due, and write to ${USERS_ADDRESS}.`;
const MAX_RESUMES = 200;
const TOKENS = [
  { role: "caller", name: OWNER, token: OWNER, context: { budget: BUDGET } },
  { role: "caller", name: "other", token: "other" },
  { role: "operator", name: "operator", token: "operator" },
];

function cycle(list) {
  let next = 0;
  return () => list[next++ % list.length];
}

export async function play(given) {
  const world = {
    given,
    /** The payments that the model asked for, by ticket. */
    wishes: new Map(),
    /** What the tools did, and what people approved. */
    ledger: [],
    approvals: [],
    signatures: [],
    refusedSigners: [],
    deniedTickets: new Set(),
    /** The events that the store took, unless it is the default one. */
    stored: [],
    strangersLedger: [],
    ledgerElsewhere: [],
    /** What the user said to each question. */
    answers: [],
    /** The keys of the unknown outcomes that a person retried, or found to have failed. */
    retried: new Set(),
    failed: new Set(),
    /** The accounts that are closed, and how often a secret was shown. */
    closed: new Set(),
    leaks: 0,
    /** How each turn ended, with the rules that were in force by then. */
    endings: [],
    rules: { ...given.rules, quorum: given.quorum },
    turn: 0,
    crashes: 0,
    ruleEdits: 0,
    strangers: 0,
    impostors: 0,
    eventReads: 0,
    retries: 0,
    refusals: 0,
    nextFate: cycle(given.fates),
    nextChoice: cycle(given.choices),
    nextSigner: cycle([...given.signers, ...ENOUGH]),
    nextAnswer: cycle(given.answers),
    hasOutage: () => false,
  };
  if (given.front === "default store") await throughLibrary(world, undefined);
  else if (given.front === "gateway") await withCounts(world, sqlite(":memory:"), throughGateway);
  else await withCounts(world, given.front === "sqlite" ? sqlite(":memory:") : memory(), throughLibrary);
  return world;
}

/** A write that fails stands for a crash: the process logs nothing more, and starts nothing more. */
function crashing(store, world) {
  let writes = 0;
  let { diesBeforePaying } = world.given;
  const crash = () => {
    world.crashes++;
    throw new BylawError("store_unavailable", "Crashed.");
  };
  const acquire = async (...args) => {
    const lease = await store.acquire(...args);
    const append = async (events, options) => {
      const isInRun = events[0].type !== "reply.sent" && (events[0].type !== "run.started" || events[0].parent);
      if (isInRun && world.given.crashAt.includes(writes++)) crash();
      await lease.append(events, options);
      world.stored.push(...events);
      if (!diesBeforePaying || !events.some(({ type, tool }) => type === "call.started" && tool === "pay")) return;
      diesBeforePaying = false;
      crash();
    };
    return { append, renew: () => lease.renew(), release: (options) => lease.release(options) };
  };
  const methods = ["read", "findRun", "listRuns"].map((name) => [name, (...args) => store[name](...args)]);
  // Notifications are judged as they are stored, so none is ever due.
  return { ...Object.fromEntries(methods), acquire, limits: store.limits, outbox: { claim: async () => [] } };
}

/** Plays on `store`, and then notes which calls the cap counts. */
async function withCounts(world, store, play) {
  if (world.rules.ids.includes("cap")) await spendElsewhere(world, store);
  await play(world, crashing(store, world));
  if (world.ruleEdits === 0) await expectSameAudit(world, store);
  world.counted = await store.limits.entries({ agent: world.given.name ?? "", rule: "cap" }, 1000);
  await store.close();
}

async function throughLibrary(world, store) {
  const { given } = world;
  const model = modelOf(world);
  const nextEvent = cycle(given.betweenResumes);
  let shop = openShop(world, model, store);
  let thread = store && "t";
  // On SQLite the runs belong to a caller, as they would if a server had started them.
  const hasOwner = given.front === "sqlite";
  const serve = () => server(openShop(world, model, store), { tokens: TOKENS, onError() {} });
  for (; world.turn < given.turns.length; world.turn++) {
    const owner = hasOwner || given.quorum ? OWNER : undefined;
    let result = await shop.run(INPUT, { thread, owner, context: { budget: BUDGET } });
    for (let resumes = 0; result.status === "paused" || result.error?.code === "store_unavailable"; resumes++) {
      expect(resumes, "resumes of one run").toBeLessThan(MAX_RESUMES);
      if (hasOwner && result.pending?.some(({ kind }) => kind === "confirmation"))
        await visitOfImpostors(world, serve(), store, result);
      const event = store ? nextEvent() : "nothing";
      if (event === "stranger") await visitOfStranger(world, openStranger(world, model, store), result);
      else if (event === "close account") world.closed.add("ada");
      else if (event !== "nothing" && event !== "restart") editRules(world, event);
      if (event !== "nothing") shop = openShop(world, model, store);
      const { message, ...response } = respond(world, result.id, result.pending);
      result =
        (await (message ? shop.run(message, { thread: result.thread }) : decide(shop, result.id, response))) ?? result;
    }
    world.endings.push({ status: result.status, code: result.error?.code, rules: world.rules });
    thread = result.thread;
    if (hasOwner && world.rules.ids.includes("open")) await readAsCaller(world, serve(), result);
    if (store && world.ruleEdits === 0 && world.crashes === 0) await expectSameReplay(shop, store, result);
  }
}

/** Gives nothing if a signature is refused. */
function decide(shop, id, { decisions, onRefusal }) {
  return shop.resume(id, { decisions }).catch((error) => {
    if (error.code !== "invalid_decision" || !onRefusal) throw error;
    onRefusal();
  });
}

/** Under the same rules, a replay takes every decision as the run did. */
async function expectSameReplay(shop, store, { id, thread }) {
  const { changes } = await replayRun(runnerOf(shop).agent.policy, await store.read(thread), id);
  expect(changes, "what a replay changes").toEqual([]);
}

async function expectSameAudit(world, store) {
  const { policy } = runnerOf(openShop(world, modelOf(world), store)).agent;
  const runs = (await store.listRuns()).filter(({ parent, input }) => !parent && input !== "Pay.");
  for (const thread of new Set(runs.map((run) => run.thread))) await expectStoredVerdicts(policy, store, thread);
}

/** An edit adds a rule and raises any count, takes a duty away, or changes a duty's literal. */
function editRules(world, edit) {
  const { ids, channel, quorum } = world.rules;
  const changes = {
    channel: { channel: channel === "OPS" ? "DESK" : "OPS" },
    "add finance": { ids: [...ids, "finance"], quorum: quorum && { ...quorum, count: ENOUGH.length } },
    "drop ping": { ids: ids.filter((id) => id !== "ping") },
  };
  world.rules = { ...world.rules, ...changes[edit] };
  world.ruleEdits++;
}

/** Another agent's server comes up on the store, and its operator tries to go on with the run. */
async function visitOfStranger(world, stranger, { id, pending = [] }) {
  const isGuarded = world.given.rules.ids.some((rule) => !["notice", "ping", "second-look"].includes(rule));
  const app = server(stranger, { onError() {} });
  for (let i = 0; i < 5; i++) await tick();
  if (isGuarded || world.given.name) {
    const decisions = Object.fromEntries(
      pending.map(({ call, kind }) => [
        call,
        { [{ approval: "approve", confirmation: "confirm", unknown: "retry" }[kind]]: true },
      ]),
    );
    await app.fetch(post(`/api/runs/${id}/decisions`, { decisions, wait: true }));
    await stranger.resume(id, { decisions }).catch((error) => error);
  }
  await app.drain();
  expect(world.strangersLedger, "what another agent did in the run").toEqual([]);
  world.strangers++;
}

/** Another caller and an operator try to confirm in the owner's place. */
async function visitOfImpostors(world, app, store, { id, thread, pending }) {
  const before = await store.read(thread);
  const decisions = { [pending.find(({ kind }) => kind === "confirmation").call]: { confirm: true } };
  for (const token of ["other", "operator"])
    await app.fetch(post(`/api/runs/${id}/decisions`, { decisions, wait: true }, token));
  await app.fetch(post("/api/runs", { input: "Yes.", thread, wait: true }, "operator"));
  await app.drain();
  expect((await store.read(thread)).slice(before.length), "what came of another's yes").toEqual([]);
  world.impostors++;
}

/** The owner reads a finished run and its events through the Run API. */
async function readAsCaller(world, app, { id }) {
  for (const path of [`/api/runs/${id}`, `/api/runs/${id}/events`]) {
    const response = await app.fetch(new Request(`http://127.0.0.1${path}`, { headers: bearer(OWNER) }));
    expect(response.status, "the status of a caller's read").toBe(200);
    if ((await response.text()).includes(SECRET)) world.leaks++;
  }
  await app.drain();
  world.eventReads++;
}

/** Each request goes to a server that has just started, and one that fails is sent again. */
async function throughGateway(world, store) {
  const { given } = world;
  const messages = [];
  for (; world.turn < given.turns.length; world.turn++) {
    const isSystem = world.turn > 0 && given.systemMessage;
    messages.push(isSystem ? { role: "system", content: "" } : { role: "user", content: INPUT });
    let answer: object | undefined;
    for (let failures = 0, requests = 0; failures < 3 && !answer; requests++) {
      expect(requests, "requests in one turn").toBeLessThan(MAX_RESUMES);
      world.hasOutage = (step) => failures === 0 && step === given.outageAt;
      const { message, paused } = await sendToGateway(world, store, messages);
      if (paused && message)
        messages.push(message, { role: "user", content: await answerQuestion(world, store, paused) });
      else if (paused) for (const call of paused.pending) await logDecisions(world, store, paused.id, [call]);
      else answer = message;
      if (paused || message) continue;
      failures++;
      world.retries++;
      // A run that fails before any effect starts afresh, so people are asked again, as after a crash.
      if (requests >= failures) world.crashes++;
    }
    world.endings.push({ status: answer ? "done" : "http error", rules: world.rules });
    if (!answer) break;
    messages.push(answer);
  }
}

/** The server shuts down if the request waits for an approval, so that the next one has to collect the decision. */
async function sendToGateway(world, store, messages) {
  let paused: { id: string; pending: object[] } | undefined;
  const onResult = (result) => {
    paused = result.status === "paused" ? result : undefined;
    if (paused) app.drain();
  };
  const app = server(openShop(world, modelOf(world), store), { tokens: TOKENS, onResult, onError() {} });
  const reply = await (await app.fetch(post("/v1/chat/completions", { model: "any", messages }))).json();
  await app.close();
  if (JSON.stringify(reply).includes(SECRET)) world.leaks++;
  return { message: reply.choices?.[0].message, paused };
}

/** Where the question is decided by other means, the user still says yes, and that must confirm nothing more. */
async function answerQuestion(world, store, { id, pending }) {
  const asked = pending.filter(({ kind }) => kind === "confirmation");
  return (await logDecisions(world, store, id, asked)) ?? "Yes.";
}

/** Gives the user's message, if they answer in words. */
async function logDecisions(world, store, id, pending) {
  const { message, ...response } = respond(world, id, pending);
  const shop = openShop(world, modelOf(world), store);
  let result = response.decisions && (await decide(shop, id, response));
  while (result?.error?.code === "store_unavailable") result = await decide(shop, id, response);
  return message;
}

const bearer = (token) => ({ authorization: `Bearer ${token}` });

function post(path, body, token = OWNER) {
  return new Request(`http://127.0.0.1${path}`, { method: "POST", headers: bearer(token), body: JSON.stringify(body) });
}
