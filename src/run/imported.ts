// An imported history is stored without its attachments, since every request of a conversation brings them all again.
import type { LogEvent } from "../log/events.ts";
import type { Store } from "../stores/store.ts";

export function withoutAttachments(history: readonly LogEvent[]): LogEvent[] {
  return history.map((event) => ("attachments" in event ? { ...event, attachments: undefined } : event));
}

/** Reads a run's thread with the attachments put back, from another import of the same conversation. */
export function withAttachments(store: Store, history: readonly LogEvent[]): Pick<Store, "acquire" | "read"> {
  // Hidden turns may be found by one import and not by another, but they come between the messages, and leave their order.
  const isMessage = ({ type }: LogEvent): boolean => type === "run.started" || type === "system.message";
  const restore = (stored: readonly LogEvent[]): LogEvent[] => {
    const messages = history.filter(isMessage);
    const results = new Map(history.flatMap((event) => (event.type === "call.ended" ? [[event.call, event]] : [])));
    return stored.map((event) => {
      const twin = isMessage(event) ? messages.shift() : event.type === "call.ended" && results.get(event.call);
      return twin && "attachments" in twin ? { ...event, attachments: twin.attachments } : event;
    });
  };
  return {
    acquire: (thread, options) => store.acquire(thread, options),
    read: async (thread) =>
      (await store.read(thread)).map((event) =>
        event.type === "history.imported" ? { ...event, events: restore(event.events) } : event,
      ),
  };
}
