// Reads a thread as rules need it. The store has an imported history only in part, and without its attachments.
import { groupBy } from "../base/group.ts";
import type { LogEvent } from "../log/events.ts";
import type { Store } from "../stores/store.ts";
import { wholeHistory } from "./continuation.ts";

export { storedHistory } from "./continuation.ts";

/** A thread's events, with the whole of any history that it imported. Throws `store_corrupt` if a part is missing. */
export async function readThread(store: Pick<Store, "read">, thread: string): Promise<LogEvent[]> {
  return withWholeHistory(store, await store.read(thread));
}

/** As `readThread`, for events that have been read already. */
export async function withWholeHistory(store: Pick<Store, "read">, log: LogEvent[]): Promise<LogEvent[]> {
  // Only a thread's first run can import a history.
  const imported = log[1];
  if (imported?.type !== "history.imported" || !imported.continues) return log;
  const { continues: _continues, ...event } = imported;
  return log.with(1, { ...event, events: await wholeHistory(store, log) });
}

/** The store as a journal reads it. `history` is another import of the same conversation, and gives the attachments. */
export function withHistories(store: Store, history?: readonly LogEvent[]): Pick<Store, "acquire" | "read"> {
  return {
    acquire: (thread, options) => store.acquire(thread, options),
    async read(thread) {
      const log = await readThread(store, thread);
      if (!history) return log;
      return log.map((event) =>
        event.type === "history.imported" ? { ...event, events: withAttachments(event.events, history) } : event,
      );
    },
  };
}

/** A client may have dropped its oldest messages since, so events are paired by their content, and from the end. */
function withAttachments(stored: readonly LogEvent[], history: readonly LogEvent[]): LogEvent[] {
  const twins = groupBy(history, contentOf);
  const restored = stored.toReversed().map((event) => {
    const twin = twins.get(contentOf(event))?.pop();
    return twin && "attachments" in twin ? { ...event, attachments: twin.attachments } : event;
  });
  return restored.reverse();
}

/** What a message or a result says. `undefined` for the events that never have attachments. */
function contentOf(event: LogEvent): string | undefined {
  if (event.type === "run.started") return event.input;
  if (event.type === "system.message" || event.type === "user.replied") return event.text;
  return event.type === "call.ended" ? JSON.stringify([event.tool, event.text, event.result]) : undefined;
}
