// What is typed in a conversation and not yet sent. Like the token, it lasts as long as the tab.
import { useLayoutEffect, useState } from "preact/hooks";
import { chosenAgent } from "../route.ts";

/** Until `context` or `hasContext` is set here, the conversation goes on with the context that it had. */
export type Draft = { input: string; context?: string; hasContext?: boolean };

/** `thread` must not change, so key the component by it. */
export function useDraft(thread: string): [Draft, (change: (draft: Draft) => Partial<Draft>) => void] {
  const key = `bylaw.draft.${JSON.stringify([chosenAgent(), thread])}`;
  const [draft, setDraft] = useState<Draft>(() => JSON.parse(sessionStorage.getItem(key) ?? '{"input":""}'));
  useLayoutEffect(() => {
    try {
      sessionStorage.setItem(key, JSON.stringify(draft));
    } catch {
      // A draft that is too large to keep can still be sent. An older one must not come back in its place.
      sessionStorage.removeItem(key);
    }
  }, [draft]);
  return [draft, (change) => setDraft((before) => ({ ...before, ...change(before) }))];
}
