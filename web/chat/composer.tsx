import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Json } from "../../src/base/json.ts";
import type { RunStatus } from "../../src/server/api.ts";
import { useAction } from "../ui/action.ts";
import { Icon } from "../ui/icon.tsx";
import { Problem } from "../ui/parts.tsx";
import { readTypedJson } from "../ui/typed-json.ts";

type Props = {
  send(input: string, context: Json | undefined): Promise<void>;
  /** The status of the thread's unfinished run, which has to end before another can start. */
  waitsFor: RunStatus | undefined;
};

export function Composer({ send, waitsFor }: Props): VNode {
  const [input, setInput] = useState("");
  const [context, setContext] = useState<string>();
  const { isBusy, error, attempt } = useAction();
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => field.current?.focus(), []);
  const isReady = input.trim() !== "" && !isBusy && !waitsFor;

  function submit(event: Event): void {
    event.preventDefault();
    if (!isReady) return;
    attempt(async () => {
      await send(input, context?.trim() ? readTypedJson(context, "The context") : undefined);
      setInput((typed) => (typed.startsWith(input) ? typed.slice(input.length) : typed));
    });
  }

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
          onInput={(event) => setInput(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
        />
        {context !== undefined && (
          <textarea
            class="code"
            aria-label="Context, as JSON"
            placeholder='JSON for rules and tools to read, such as {"customer": 7}'
            rows={2}
            spellcheck={false}
            value={context}
            onInput={(event) => setContext(event.currentTarget.value)}
          />
        )}
        <div class="actions">
          <button
            type="button"
            class="chip"
            aria-pressed={context !== undefined}
            onClick={() => setContext(context === undefined ? "" : undefined)}
          >
            Context
          </button>
          <span class="muted">{waitsFor === "paused" && "Decide or cancel to go on."}</span>
          <button type="submit" class="button primary square" aria-label="Send" aria-disabled={!isReady}>
            <Icon name="send" />
          </button>
        </div>
      </div>
    </form>
  );
}
