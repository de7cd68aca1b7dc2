// Finds what the checker made of a call among the call's stored events.
import type { LogEvent, RunStarted } from "../log/events.ts";

/** Whether the event ends a call that a schema or a rule refused. A person's denial has no `test`, so it is not one. */
export function wasRefused(event: LogEvent): boolean {
  return event.type === "call.ended" && (event.outcome === "invalid" || event.breach?.test !== undefined);
}

/**
 * The event with the call's last verdict before it ran. There is none for a call that was cancelled before its turn, or
 * that only stood beside the one which a policy was asked to check.
 */
export function verdictEventIn(events: readonly LogEvent[], { kind }: Pick<RunStarted, "kind">): LogEvent | undefined {
  const verdicts = events.filter((event) => {
    if ("policy" in event) return true;
    // Formats 1 to 3 do not mark verdicts with a `policy`.
    return kind !== "check" && (event.type === "call.started" || event.type === "call.paused" || wasRefused(event));
  });
  return verdicts.find(({ type }) => type === "call.started") ?? verdicts.at(-1);
}
