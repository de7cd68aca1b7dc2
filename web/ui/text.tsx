// Text from users, models and tools. It is never read as HTML, and characters that hide or reorder text are escaped.
import type { ComponentChild, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Json } from "../../src/base/json.ts";
import { abbreviate, head } from "../../src/base/text.ts";
import { count } from "./format.ts";

/** In prose: controls, and the marks that reorder text. Joiners stay, since emoji and many scripts need them. */
const DECEPTIVE = /((?:(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069])+)/gu;
/** In data: all that has no glyph, or looks like a space and is not one. */
const INVISIBLE = /((?:(?![\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/gu;
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*"?:?|-?\d[\d.e+-]*|true|false|null)/;

/** How much of a long text is shown at first. Each press for more shows four times as much. */
export const FIRST_CHARS = 10_000;
/** Past this, colouring JSON would make too many DOM nodes. */
const COLOURED_CHARS = 50_000;

function escapes(text: string): string {
  return text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function marked(text: string, pattern: RegExp): ComponentChild[] {
  return text
    .split(pattern)
    .map((part, i) => (i % 2 ? <mark title="Invisible characters">{escapes(part)}</mark> : part));
}

export function hasInvisible(json: string): boolean {
  return json.search(INVISIBLE) >= 0;
}

export function pretty(value: Json): string {
  return JSON.stringify(value, null, 2);
}

/** JSON with invisible characters escaped, for places that cannot highlight them, such as a text area. */
export function escapedJson(value: Json): string {
  return pretty(value).replace(INVISIBLE, escapes);
}

/** The same for prose, as in a tab's title. */
export function escapedProse(text: string): string {
  return text.replace(DECEPTIVE, escapes);
}

/** Text within a line, cut to `length`. */
export function Inline({ text, length = 300 }: { text: string; length?: number }): VNode {
  return <bdi>{marked(abbreviate(text, length), DECEPTIVE)}</bdi>;
}

export function Prose({ text }: { text: string }): VNode {
  const [shown, more] = useClip(text);
  return (
    <div>
      <p class="prose">{marked(shown, DECEPTIVE)}</p>
      {more}
    </div>
  );
}

/** `isWhole` shows all of it, however long. */
export function Data({ value, isWhole = false }: { value: Json; isWhole?: boolean }): VNode {
  const text = useMemo(() => pretty(value), [value]);
  const [clipped, more] = useClip(text);
  const shown = isWhole ? text : clipped;
  const tokens = useMemo(() => coloured(shown), [shown]);
  return (
    <div class="data">
      <pre>{tokens}</pre>
      {!isWhole && more}
    </div>
  );
}

/** A value on one line, cut to `length`. */
export function InlineData({ value, length = 600 }: { value: Json; length?: number }): VNode {
  return <InlineJson text={abbreviate(JSON.stringify(value), length)} />;
}

/** JSON that is text already, and may have been cut. */
export function InlineJson({ text }: { text: string }): VNode {
  return <code class="data-line">{coloured(text)}</code>;
}

/** Each token is isolated, so that right-to-left text in one cannot move its neighbours. */
function coloured(json: string): ComponentChild[] {
  if (json.length > COLOURED_CHARS) return [json.replace(INVISIBLE, escapes)];
  return json.split(JSON_TOKEN).map((part, i) => {
    // A string that was cut has no closing quote, so it is no token.
    if (i % 2 === 0) return marked(part, INVISIBLE);
    const kind = part.endsWith('":') ? "key" : part.startsWith('"') ? "string" : "literal";
    return <span class={`json-${kind}`}>{marked(part, INVISIBLE)}</span>;
  });
}

function useClip(text: string): [shown: string, more: ComponentChild] {
  const [limit, setLimit] = useState(FIRST_CHARS);
  if (text.length <= limit) return [text, undefined];
  return [
    head(text, limit),
    <button type="button" class="button small more" onClick={() => setLimit(limit * 4)}>
      Show more ({count(text.length - limit, "character")} left)
    </button>,
  ];
}
