// The one loop. Each pass reads what to do next from the thread, so a resumed run enters it like any other.

import { type Ending, failure } from "../log/result.ts";
import { weighAnswer } from "./answer.ts";
import { ask } from "./ask.ts";
import { cannotWait } from "./client.ts";
import { makeOwedCalls, owedCalls, tellOfDuties } from "./duties.ts";
import { callLimit, requestLimit } from "./limits.ts";
import type { Run } from "./run.ts";
import { Schedule } from "./schedule.ts";

export const ABORTED = failure("aborted", "aborted", "The run was aborted.");
const DRAINED = failure("failed", "interrupted", "The process is shutting down. Resume the run to go on.");

export async function loop(run: Run): Promise<Ending> {
  const { journal } = run;
  let schedule = Schedule.ofOpenCalls(run);

  while (true) {
    const waiting = await schedule.finish();
    if (journal.signal.aborted) return ABORTED;
    if (waiting) return waiting.status === "paused" && run.agent.client ? cannotWait(waiting.pending) : waiting;

    await journal.commit();
    if (run.drain?.aborted) journal.halt(DRAINED);
    if (journal.signal.aborted) return ABORTED;

    const owed = owedCalls(run);
    if ("error" in owed) return owed;
    const overCalls = callLimit(run, owed.byRuntime.length);
    if (overCalls) return overCalls;
    if (owed.byRuntime.length > 0) {
      schedule = makeOwedCalls(run, owed.byRuntime);
      continue;
    }

    const ending = await weighAnswer(run, owed.byModel);
    if (journal.signal.aborted) return ABORTED;
    if (ending) return ending;

    const overRequests = await requestLimit(run);
    if (overRequests) return overRequests;
    tellOfDuties(run, owed.byModel);
    const asked = await ask(run, owed.byModel);
    if ("error" in asked) return journal.signal.aborted ? ABORTED : asked;
    schedule = asked;
  }
}
