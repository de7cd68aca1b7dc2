// Turns to read, with nothing to decide or open in place. A call links to its step.
import type { VNode } from "preact";
import type { Turn } from "../../src/log/conversation.ts";
import { Entries } from "./entries.tsx";

export function Transcript({ turns }: { turns: readonly Turn[] }): VNode {
  return (
    <div class="transcript">
      {turns.map(({ id, entries }) => (
        <div class="turn" key={id}>
          <Entries entries={entries} />
        </div>
      ))}
    </div>
  );
}
