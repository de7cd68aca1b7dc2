// Rows written in format 1 lack some fields, and said the same in other ways. Those ways are known only here.
import type { LogEvent } from "../../log/events.ts";
import type { RunSummary } from "../../log/summary.ts";

export function upgradeEvent(event: LogEvent): LogEvent {
  if (event.type === "run.started") return isGatewayRun(event.run) ? { ...event, kind: "gateway" } : event;
  if (event.type !== "call.ended" || event.outcome !== "error" || event.errorKind) return event;
  const { error = "" } = event;
  if (error.startsWith("The tool ran, but its result cannot be used:"))
    return { ...event, errorKind: "unusable_result" };
  return { ...event, errorKind: /^The agent ended .* Before that it had called: /s.test(error) ? "partial" : "failed" };
}

export function upgradeSummary(summary: RunSummary): RunSummary {
  return isGatewayRun(summary.id) ? { ...summary, kind: "gateway" } : summary;
}

/** A sub-agent's run has its parent's id, a dot, and the call's. */
function isGatewayRun(id: string): boolean {
  return /^gw_[^.]+$/.test(id);
}
