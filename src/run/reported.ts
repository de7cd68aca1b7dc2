// What came of the calls that a gateway run handed over. Its client tells that in its next request, which is another run.
import type { LogEvent } from "../log/events.ts";
import type { Logged } from "../log/steps.ts";
import { conversationOf, type RunSummary } from "../log/summary.ts";
import { readRun } from "../stores/list.ts";
import { indexOf } from "../stores/scan.ts";
import type { Store } from "../stores/store.ts";
import { importIn } from "./continuation.ts";

/** How many of the conversation's later runs are looked at, since side requests may come between. */
const LATER_RUNS = 10;

/** Each has the `run` and the time of the request that reported it. None until the client has come back. */
export async function reportedResults(
  store: Store,
  run: RunSummary,
  events: readonly LogEvent[],
): Promise<Logged<"call.ended">[]> {
  const ending = events.findLast((event) => event.type === "run.ended")?.ending;
  const handed = run.kind === "gateway" && ending?.status === "done" ? ending.handedOver : undefined;
  if (!handed?.length) return [];
  const query = { conversation: conversationOf(run), after: run.id, limit: LATER_RUNS };
  for (const later of await indexOf(store).find(query)) {
    const imported = importIn(await readRun(store, later));
    if (imported?.continues?.run !== run.id) continue;
    const results = imported.events
      .filter((event) => event.type === "call.ended")
      .filter(({ call }) => handed.includes(call));
    if (results.length > 0) return results.map((result) => ({ ...result, run: later.id, at: imported.at }));
  }
  return [];
}
