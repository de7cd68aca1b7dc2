import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Json } from "../../src/base/json.ts";
import type { RunStatus } from "../../src/server/api.ts";
import { useAction } from "../ui/action.ts";
import { Icon } from "../ui/icon.tsx";
import { Problem } from "../ui/parts.tsx";
import { escapedJson } from "../ui/text.tsx";
import { readTypedJson } from "../ui/typed-json.ts";
import { useDraft } from "./draft.ts";

type Props = {
  thread: string;
  /** That of the conversation's latest turn. */
  lastContext: Json | undefined;
  /** What has to end before a message can be sent: the thread's unfinished run, or the reading of its context. */
  waitsFor: RunStatus | "loading" | undefined;
  send(input: string, context: Json | undefined): Promise<void>;
  stop(): Promise<void>;
};

export function Composer({ thread, lastContext, waitsFor, send, stop }: Props): VNode {
  const [draft, change] = useDraft(thread);
  const hadContext = lastContext !== undefined;
  const { input, context = hadContext ? escapedJson(lastContext) : "", hasContext = hadContext } = draft;
  const isSendingContext = hasContext && context.trim() !== "";
  const { isBusy, error, attempt } = useAction([input, context, hasContext, waitsFor]);
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => field.current?.focus(), []);
  const isReady = input.trim() !== "" && !isBusy && !waitsFor;

  function submit(event: Event): void {
    event.preventDefault();
    if (!isReady) return;
    attempt(async () => {
      await send(input, isSendingContext ? readTypedJson(context, "The context") : undefined);
      change(({ input: typed }) => ({ input: typed.startsWith(input) ? typed.slice(input.length) : typed }));
    });
  }

  let hint = "";
  if (hadContext && !isSendingContext) hint = "The last message had a context. The next will have none.";
  if (waitsFor === "paused") hint = "Decide or cancel to go on.";
  return (
    <form class="composer" onSubmit={submit}>
      <Problem message={error} />
      <div class="composer-box">
        <textarea
          aria-label="Message"
          placeholder="Message the agent"
          rows={2}
          dir="auto"
          ref={field}
          value={input}
          onInput={({ currentTarget: { value } }) => change(() => ({ input: value }))}
          onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
        />
        {hasContext && (
          <textarea
            class="code"
            aria-label="Context, as JSON"
            placeholder='JSON for rules and tools to read, such as {"customer": 7}'
            rows={2}
            spellcheck={false}
            value={context}
            onInput={({ currentTarget: { value } }) => change(() => ({ context: value, hasContext }))}
          />
        )}
        <div class="actions">
          <button
            type="button"
            class="chip"
            aria-pressed={hasContext}
            onClick={() => change(() => ({ context, hasContext: !hasContext }))}
          >
            Context
          </button>
          <span class="muted">{hint}</span>
          {waitsFor === "running" && (
            <button type="button" class="button" aria-disabled={isBusy} onClick={() => attempt(stop)}>
              <Icon name="stopped" />
              Stop
            </button>
          )}
          <button type="submit" class="button primary square" aria-label="Send" aria-disabled={!isReady}>
            <Icon name="send" />
          </button>
        </div>
      </div>
    </form>
  );
}
