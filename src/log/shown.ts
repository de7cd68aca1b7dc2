// Follows the text that a run has streamed of its current reply. That is never text that is held back for a check.
import type { EventBody, LiveEvent, RunEnded } from "./events.ts";

/** What stands after `event`, given what stood before it. Text beside calls ends with its reply, which logs it. */
export function shownAfter(text: string, event: EventBody | LiveEvent | RunEnded): string {
  if (event.type === "text.delta") return text + event.text;
  if (event.type === "model.replied") return event.parts.some(({ type }) => type === "call") ? "" : text;
  return event.type === "text.reset" || event.type === "run.ended" ? "" : text;
}
