// Every request of a conversation imports all of it again. So an imported history is stored without its attachments,
// and without the evidence for its verdicts, which is in the runs that gave them.
import { groupBy } from "../base/group.ts";
import type { LogEvent } from "../log/events.ts";
import type { Store } from "../stores/store.ts";

const NOT_STORED = ["attachments", "policy", "passed", "skipped", "held", "lookups", "warnings"];

export function storedHistory(history: readonly LogEvent[]): LogEvent[] {
  return history.map((event) => {
    if (!NOT_STORED.some((field) => field in event)) return event;
    return Object.fromEntries(Object.entries(event).filter(([field]) => !NOT_STORED.includes(field))) as LogEvent;
  });
}

/** Reads a run's thread with the attachments put back, from another import of the same conversation. */
export function withAttachments(store: Store, history: readonly LogEvent[]): Pick<Store, "acquire" | "read"> {
  // A client may have dropped its oldest messages since, so events are paired by their content, and from the end.
  const restore = (stored: readonly LogEvent[]): LogEvent[] => {
    const twins = groupBy(history, contentOf);
    const restored = stored.toReversed().map((event) => {
      const twin = twins.get(contentOf(event))?.pop();
      return twin && "attachments" in twin ? { ...event, attachments: twin.attachments } : event;
    });
    return restored.reverse();
  };
  return {
    acquire: (thread, options) => store.acquire(thread, options),
    read: async (thread) =>
      (await store.read(thread)).map((event) =>
        event.type === "history.imported" ? { ...event, events: restore(event.events) } : event,
      ),
  };
}

/** What a message or a result says. `undefined` for the events that never have attachments. */
function contentOf(event: LogEvent): string | undefined {
  if (event.type === "run.started") return event.input;
  if (event.type === "system.message" || event.type === "user.replied") return event.text;
  return event.type === "call.ended" ? JSON.stringify([event.tool, event.text, event.result]) : undefined;
}
