// Adds to a gateway run what other runs of its conversation hold: the history before it, and its client's results.
import { withWholeHistory } from "../../run/imported.ts";
import { reportedResults } from "../../run/reported.ts";
import type { Store } from "../../stores/store.ts";
import type { CallerRun, Run, RunDetail } from "../api.ts";
import { about, fields, oneOf, optional } from "./schema-builder.ts";

export const detailQuery = fields({
  history: optional(
    about(
      "`stored` gives a gateway run's `history.imported` as it is stored, which takes no longer in a long conversation.",
      oneOf("whole", "stored"),
    ),
  ),
});

/** Only an operator's view of a run has `events`, and only that is added to. */
export async function withConversation(
  store: Store,
  run: Run | RunDetail | CallerRun,
  history: "whole" | "stored" = "whole",
): Promise<Run | RunDetail | CallerRun> {
  if (!("events" in run) || run.kind !== "gateway") return run;
  const events = history === "whole" ? await withWholeHistory(store, run.events) : run.events;
  return { ...run, events, reported: await reportedResults(store, run, run.events) };
}
