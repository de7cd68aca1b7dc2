// `GET /api/conversation`: one conversation, a page of turns at a time.
import type { Json } from "../../base/json.ts";
import { conversationOf, type RunSummary } from "../../log/summary.ts";
import { Timeline } from "../../log/timeline.ts";
import { readRun } from "../../stores/list.ts";
import { indexOf } from "../../stores/scan.ts";
import type { Store } from "../../stores/store.ts";
import type { Conversation } from "../api.ts";
import { refusal } from "../errors.ts";
import type { Service } from "../service.ts";
import { givenThread, isRunOf, storedThread } from "../threads.ts";
import { conversationQuery, DEFAULT_TURNS } from "./conversation-schemas.ts";
import { addAbandoned, placeOf, readTurns, runAfter } from "./conversations.ts";
import { checked } from "./requests.ts";
import type { RunService } from "./run-service.ts";

/** A name that no run has gives no turns, since a chat has its name before its first message. */
export async function readConversation(service: Service, runs: RunService, query: unknown): Promise<Conversation> {
  const { store } = service.runner;
  const { name, run, before, limit = DEFAULT_TURNS } = checked(conversationQuery, query);
  const pageUpTo = async (last: RunSummary, part?: number): Promise<Conversation> => {
    const page = await readTurns(store, last, Number(limit), part);
    if (last.kind === "gateway") await addAbandoned(store, last, page.turns);
    for (const shown of page.turns.flatMap((turn) => turn.runs))
      shown.thread = givenThread(service.runner, shown.thread);
    return page;
  };

  if (before) {
    const place = placeOf(before);
    return pageUpTo(await runs.find(place.run), place.part);
  }
  if (run) {
    const linked = await runs.find(run);
    let last = await runAfter(store, linked);
    let page = await pageUpTo(last);
    // The turns after it may have filled the page.
    if (!page.turns.some((turn) => turn.runs.some(({ id }) => id === run)))
      [last, page] = [linked, await pageUpTo(linked)];
    return { ...page, later: await laterThan(store, last), context: await contextOf(store, last) };
  }
  if (!name) throw refusal(400, "invalid_argument", 'Give a conversation\'s "name", or one of its runs as "run".');
  const latest = await latestIn(service, name);
  return latest ? { ...(await pageUpTo(latest)), context: await contextOf(store, latest) } : { turns: [] };
}

/** A gateway conversation's name is stored as it is, whichever agents are served. */
async function latestIn(service: Service, name: string): Promise<RunSummary | undefined> {
  const { runner, scope } = service;
  for (const conversation of new Set([await storedThread(service, name), name])) {
    const [run] = await indexOf(runner.store).find({ conversation, limit: 1 });
    if (run && (scope === undefined || (await isRunOf(runner, run)))) return run;
  }
  return undefined;
}

async function laterThan(store: Store, run: RunSummary): Promise<string | undefined> {
  const [next] = await indexOf(store).find({ conversation: conversationOf(run), after: run.id, limit: 1 });
  return next?.id;
}

async function contextOf(store: Store, run: RunSummary): Promise<Json | undefined> {
  return new Timeline(await readRun(store, run)).context;
}
