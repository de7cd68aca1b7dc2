// A stored run, cut where the loop decided what to do next.
import type { LogEvent } from "../../log/events.ts";

/**
 * `reply` is a request to the model, and `duties` a round of the runtime's own calls: each with all that came of its
 * calls, across pauses. `duty_failed` is an ending at a duty that could not be met.
 */
export type Step = { kind: "reply" | "duties" | "answer" | "duty_failed"; at: number; events: LogEvent[] };

/** `past` is the thread up to the run's first step. */
export function splitRun(log: readonly LogEvent[], run: string): { past: LogEvent[]; steps: Step[] } {
  const start = log.findIndex((event) => event.type === "run.started" && event.run === run);
  const past = log.slice(0, start + 1);
  const steps: Step[] = [];
  let midReply = false;
  for (const event of log.slice(start + 1)) {
    const kind = midReply ? undefined : stepOpenedBy(event, steps.at(-1));
    if (kind) steps.push({ kind, at: event.at, events: [] });
    (steps.at(-1)?.events ?? past).push(event);
    if (event.type === "call.proposed") midReply = event.by === "model";
    if (event.type === "model.replied" || event.type === "reply.dropped") midReply = false;
    if (event.type === "run.ended" && event.ending.status !== "paused") break;
  }
  return { past, steps };
}

function stepOpenedBy(event: LogEvent, current: Step | undefined): Step["kind"] | undefined {
  switch (event.type) {
    case "call.proposed":
      if (event.by === "model") return "reply";
      return current?.events.at(-1)?.type === "call.proposed" ? undefined : "duties";
    case "model.replied":
    case "reply.dropped":
      return "reply";
    case "draft":
      return "answer";
    case "run.ended":
      // An answer that nothing could turn down has no draft.
      if (event.ending.status === "done") return current?.kind === "answer" ? undefined : "answer";
      return "error" in event.ending && event.ending.error.code === "duty_failed" ? "duty_failed" : undefined;
    default:
      return undefined;
  }
}
