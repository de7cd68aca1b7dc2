// A conversation to follow and act on, oldest turn first. The chat and the Conversations page both show it.
import type { ComponentChildren, Ref, VNode } from "preact";
import { href } from "../route.ts";
import { useAction } from "../ui/action.ts";
import { Loading, Problem } from "../ui/parts.tsx";
import { TurnView } from "./turn.tsx";
import type { LoadedTurns } from "./use-turns.ts";
import "./conversation.css";

type Props = {
  turns: LoadedTurns;
  /** The run whose turn a link points at. */
  target?: string;
  /** What to show if there are no turns. */
  children: ComponentChildren;
  scroller?: Ref<HTMLDivElement>;
};

export function Log({ turns: { data, error, readEarlier }, target, children, scroller }: Props): VNode {
  const earlier = useAction([data?.earlier]);
  return (
    <div class="log" ref={scroller}>
      <div class="turns" role="log" aria-label="Conversation">
        {data ? <Problem message={error ?? earlier.error} /> : <Loading error={error} />}
        {data?.turns.length === 0 && children}
        {data?.isHeadless && <p class="edge muted">Earlier turns are no longer stored.</p>}
        {data?.earlier && (
          <button
            type="button"
            class="button small edge"
            aria-disabled={earlier.isBusy}
            onClick={() => earlier.attempt(readEarlier)}
          >
            Show earlier turns
          </button>
        )}
        {data?.turns.map((turn) => (
          <TurnView key={turn.id} turn={turn} isTarget={turn.runs.some(({ id }) => id === target)} />
        ))}
        {data?.later && (
          <a class="button small edge" href={href("conversations", { run: data.later })}>
            Show later turns
          </a>
        )}
      </div>
    </div>
  );
}
