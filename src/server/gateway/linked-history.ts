// What a request's run logs of the conversation that it continues: its name, and what is new in it.
import type { LogEvent } from "../../log/events.ts";
import { conversationOf } from "../../log/summary.ts";
import type { StartOptions } from "../../run/begin.ts";
import { continuing, importIn } from "../../run/continuation.ts";
import type { Store } from "../../stores/store.ts";
import type { Gateway } from "./gateway.ts";
import { handedOverIn } from "./hidden-turns.ts";
import type { RecalledStep, Restored } from "./history.ts";
import type { Link, Sent } from "./links.ts";

type History = Pick<Restored, "placed"> & { events: readonly LogEvent[] };

/** `options` are for the request's run. `earlier` has the ids of the last two runs that led to it, the latest first. */
type Linked = { options?: Pick<StartOptions, "conversation" | "imported">; earlier: string[] };

const UNLINKED: Linked = { earlier: [] };

/** A link that cannot be read must not cost the client its reply, so the request then begins a conversation. */
export async function linkRequest({ links, runner, report }: Gateway, sent: Sent, history: History): Promise<Linked> {
  try {
    const link = await links.find(sent);
    if (!link) return UNLINKED;
    const news = { run: link.run.id, added: addedSince(link, history) };
    const imported = await continuing(history.events, news, basesFor(runner.store, link, sent.steps));
    const earlier = [link.run.id, importIn(link.log)?.continues?.run].filter((id) => id !== undefined);
    return { options: { conversation: conversationOf(link.run), imported }, earlier };
  } catch (error) {
    report(error);
    return UNLINKED;
  }
}

/** The client's results, under the ids that the linked run gave their calls, and then the later messages. */
function addedSince({ run, log, step, isReply }: Link, { events, placed }: History): LogEvent[] {
  const { end = events.length, results } = (step && placed.get(step)) ?? {};
  const handed = isReply && run.status === "done" ? handedOverIn({ events: log }) : [];
  const reported = handed.flatMap(({ call }, index) => {
    const ended = results?.get(index);
    return ended?.type === "call.ended" ? { ...ended, call } : [];
  });
  return [...reported, ...events.slice(end).filter(({ type }) => type !== "run.ended")];
}

/**
 * The logs of the runs whose history may be the start of this one. That is mostly the linked run. But another server may
 * know other hidden turns, and a client may rewrite its latest messages, so the runs of earlier turns follow, at
 * distances that double.
 */
async function* basesFor(store: Store, link: Link, steps: readonly RecalledStep[]): AsyncIterable<readonly LogEvent[]> {
  // Only a store with an index promises to prune a conversation as a whole.
  if (!store.index) return;
  // The memory store may forget a run when it ends.
  if (link.run.status !== "running") yield link.log;
  const runs = steps.flatMap(({ turn }) => turn?.events.at(-1)?.run ?? []).filter((id) => id !== link.run.id);
  for (let back = 1; back <= runs.length; back *= 2) {
    const run = await store.findRun(runs.at(-back) as string);
    if (run && conversationOf(run) === conversationOf(link.run)) yield await store.read(run.thread);
  }
}
