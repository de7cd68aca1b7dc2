// An imported history is stored without its attachments, since every request of a conversation brings them all again.
import { groupBy } from "../base/group.ts";
import type { LogEvent } from "../log/events.ts";
import type { Store } from "../stores/store.ts";

export function withoutAttachments(history: readonly LogEvent[]): LogEvent[] {
  return history.map((event) => ("attachments" in event ? { ...event, attachments: undefined } : event));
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
