// Rows written in format 1 lack some fields, and said the same in other ways. Those ways are known only here.
import type { ErrorKind, LogEvent } from "../../log/events.ts";
import type { RunSummary } from "../../log/summary.ts";

export function upgradeEvents(events: readonly LogEvent[]): LogEvent[] {
  const effects = new Set<string>();
  return events.map((event) => {
    if (event.type === "run.started" && isGatewayRun(event.run)) return { ...event, kind: "gateway" };
    if (event.type === "call.started" && event.fingerprint !== undefined) effects.add(event.call);
    if (event.type !== "call.ended" || event.outcome !== "error" || event.errorKind) return event;
    return { ...event, errorKind: effects.has(event.call) ? kindOfError(event.error) : "failed" };
  });
}

function kindOfError(error = ""): ErrorKind {
  if (error.startsWith("The tool ran, but its result cannot be used:")) return "unusable_result";
  return /^The agent ended .* Before that it had called: /s.test(error) ? "partial" : "failed";
}

export function upgradeSummary(summary: RunSummary): RunSummary {
  return isGatewayRun(summary.id) ? { ...summary, kind: "gateway" } : summary;
}

/** A sub-agent's run has its parent's id, a dot, and the call's. */
function isGatewayRun(id: string): boolean {
  return /^gw_[^.]+$/.test(id);
}
