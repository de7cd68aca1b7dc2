import type { LogEvent } from "../log/events.ts";
import type { RunSummary } from "../log/summary.ts";
import type { RunQuery, Store } from "./store.ts";

const PAGE = 500;

/** Every run that matches, newest first. */
export async function* eachRun(store: Store, query: Omit<RunQuery, "limit" | "before">): AsyncGenerator<RunSummary> {
  let page: RunSummary[] = [];
  do {
    page = await store.listRuns({ ...query, limit: PAGE, before: page.at(-1)?.id });
    yield* page;
  } while (page.length === PAGE);
}

/** One run's events. */
export async function readRun(store: Store, { id, thread }: RunSummary): Promise<LogEvent[]> {
  return (await store.read(thread)).filter((event) => event.run === id);
}
