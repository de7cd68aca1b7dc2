import type { LogEvent } from "../log/events.ts";
import type { RunSummary } from "../log/summary.ts";
import { indexOf } from "./scan.ts";
import type { Store } from "./store.ts";

export { eachRun } from "./scan.ts";

/** One run's events, without reading the rest of its thread. */
export function readRun(store: Store, run: RunSummary): Promise<LogEvent[]> {
  return indexOf(store).read(run);
}
