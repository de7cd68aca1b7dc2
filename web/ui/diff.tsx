import { diffWordsWithSpace } from "diff";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { FIRST_CHARS, Inline, Prose } from "./text.tsx";

/** The time that a diff takes grows with the square of this. */
const MAX_EDITS = 1500;

/** Marks the words that were removed and added between `before` and `after`. */
export function Diff({ before, after }: { before: string; after: string }): VNode {
  const changes = useMemo(() => changesBetween(before, after), [before, after]);
  if (!changes) {
    return (
      <>
        <p class="muted">The two differ too much to compare. This is the new text.</p>
        <Prose text={after} />
      </>
    );
  }
  return (
    <p class="prose diff">
      {changes.map(({ kept, removed, added }) => (
        <>
          {removed && <del>{words(removed)}</del>}
          {added && <ins>{words(added)}</ins>}
          {words(kept)}
        </>
      ))}
    </p>
  );
}

function words(text: string): VNode {
  return <Inline text={text} length={Infinity} />;
}

/** A replacement, and the text that follows it unchanged. */
type Change = { removed: string; added: string; kept: string };

function changesBetween(before: string, after: string): Change[] | undefined {
  if (before.length + after.length > 20 * FIRST_CHARS) return undefined;
  const parts = diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS });
  if (!parts) return undefined;
  const changes: Change[] = [];
  let [removed, added] = ["", ""];
  for (const [i, part] of parts.entries()) {
    // Rewritten sentences still share their spaces, which would chop one change into many.
    const isFiller = part.value === " " && i > 0 && i < parts.length - 1;
    if (part.added || part.removed || isFiller) {
      if (!part.added) removed += part.value;
      if (!part.removed) added += part.value;
    } else {
      changes.push({ removed, added, kept: part.value });
      [removed, added] = ["", ""];
    }
  }
  return [...changes, { removed, added, kept: "" }];
}
