import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { loopback } from "bylaw/testing";
import { onTestFinished } from "vitest";

export const DIALECTS = ["openai", "openai-chat", "anthropic", "qianfan", "qianfan-v1"] as const;

export const call = (tool, args = {}) => ({ tool, args });
export const calls = (...list) => ({ calls: list });
export const outcomes = (result) => result.calls.map((each) => each.outcome);
export const ofType = (events, type) => events.filter((event) => event.type === type);
export const lastMessage = (model) => model.requests.at(-1).messages.at(-1);

export const ACCEPT = JSON.stringify({ acceptable: true, principle: null, critique: null });
export const reject = (critique) => JSON.stringify({ acceptable: false, principle: null, critique });

export async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return { events, result: events.at(-1).result };
}

export function shownText(events) {
  return ofType(events, "text.delta")
    .map((event) => event.text)
    .join("");
}

/** A tool that takes any object, and remembers the arguments of each time that it ran. */
export function spy(run = (_args, _ctx) => "ok", options = {}) {
  const ran = [];
  const tool = {
    description: "A tool",
    input: { type: "object" },
    ...options,
    run(args, ctx) {
      ran.push(args);
      return run(args, ctx);
    },
  };
  return Object.defineProperty(tool, "ran", { value: ran });
}

export const read = (run, options = {}) => spy(run, { readOnly: true, ...options });

/** A promise that the test settles, so that order never rests on timing. */
export function gate() {
  let open = (_value?: unknown) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const never = () => new Promise(() => {});

export async function serve(model, script) {
  const server = await loopback(model, script);
  onTestFinished(() => server.close());
  return server;
}

export function temporaryDb() {
  const folder = mkdtempSync(join(tmpdir(), "bylaw-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, "runs.db");
}

/** Each `open()` is a new agent on one database, as after a restart. */
export function restartable(options) {
  const path = temporaryDb();
  return (changes = {}) => {
    const bot = agent({ ...options, ...changes, store: sqlite(path) });
    onTestFinished(() => bot.close());
    return bot;
  };
}

/** Decides the first call that a paused run waits for. */
export const decide = (bot, { id, pending }, decision = { approve: true }) =>
  bot.resume(id, { decisions: { [pending[0].call]: decision } });
