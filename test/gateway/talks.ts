// A shop behind the gateway, for the tests of whole conversations.
import type { Store } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { groupBy } from "../../src/base/group.ts";
import { call, declared, handLoop, serve, spec } from "./support.ts";

export const TOOLS = [spec("get_order", { id: { type: "string" } }), spec("refund", { id: { type: "string" } })];
export const LOOK_FIRST = { id: "look-first", on: "refund", require: 'called("get_order", {"id": args.id})' };

export const newStore = (): Store => sqlite(":memory:");

/** Calls the tools that a message names, as in "get_order A, refund A", and otherwise repeats what it was last sent. */
export function clerk({ messages }) {
  const { role, text } = messages.at(-1);
  if (text.includes("Fail")) return { error: { status: 400 } };
  const named = role === "user" ? [...text.matchAll(/(get_order|refund|stock) (\w+)/g)] : [];
  return named.length > 0 ? { calls: named.map(([, tool, id]) => call(tool, { id })) } : `Re: ${text.slice(0, 200)}`;
}

export async function talkShop(options = {}, serverOptions = {}) {
  const all = { name: "shop", model: scripted(clerk), tools: declared(...TOOLS), store: newStore(), ...options };
  return { ...(await serve(all, serverOptions)), store: all.store, model: all.model };
}

/** One turn, in which the client runs what it is sent. `extra` goes into each request. */
export function turn(client, text: string, extra = {}) {
  const handlers = { get_order: ({ id }) => ({ id, status: "paid" }), refund: ({ id }) => `refunded ${id}` };
  return handLoop({ ...client, ask: () => client.ask(extra) }, text, handlers);
}

/** The store's conversations, oldest first, each as the inputs of its runs. */
export async function conversationsIn(store: Store): Promise<string[][]> {
  const runs = (await store.listRuns({ limit: 1000 })).reverse();
  const groups = groupBy(runs, (run) => run.conversation ?? run.thread);
  return [...groups.values()].map((group) => group.map(({ input }) => input));
}

export const get = async (url: string) => (await fetch(url)).json();

/** What an operator reads, a line for each entry, on the way to the store's latest run. */
export async function transcriptOf({ url, store }): Promise<string[]> {
  const [latest] = await store.listRuns({ limit: 1 });
  const { turns } = await get(`${url}/api/conversation?run=${latest.id}`);
  return turns
    .flatMap(({ entries }) => entries)
    .map((entry) =>
      entry.kind === "call" ? `${entry.tool}: ${entry.result ?? entry.outcome}` : (entry.text ?? entry.kind),
    );
}
