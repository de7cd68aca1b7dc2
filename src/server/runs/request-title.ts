// Finds the message that asked for something, where the user's latest only says "Yes please" or gives a missing detail.
import { abbreviate } from "../../base/text.ts";
import type { Turn } from "../../log/conversation.ts";
import { opensWithAssent } from "../../run/user-reply.ts";

const TITLE_CHARS = 200;
/** Longer messages may ask for something of their own, and a wrong title misleads more than a dull one. */
const ASSENT_WORDS = 6;
const DETAIL_WORDS = 2;

/** The user's latest message that is more than a short answer to the agent. Failing that, their earliest. */
export function requestIn(turns: readonly Turn[]): string | undefined {
  let request: string | undefined;
  let agentSaid = "";
  for (const entry of turns.flatMap(({ entries }) => entries)) {
    if (entry.kind === "assistant" || entry.kind === "question") agentSaid = entry.text;
    if (entry.kind !== "user") continue;
    const text = abbreviate(entry.text.trim(), TITLE_CHARS);
    if (!request || !isShortAnswer(text, agentSaid)) request = text;
    agentSaid = "";
  }
  return request || undefined;
}

function isShortAnswer(text: string, agentSaid: string): boolean {
  const segments = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)];
  const words = segments.filter(({ isWordLike }) => isWordLike).length;
  return (words <= ASSENT_WORDS && opensWithAssent(text)) || (words <= DETAIL_WORDS && /[?？؟]/.test(agentSaid));
}
