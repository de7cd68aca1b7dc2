// Finds the message that asked for something, where the user's latest only says "Yes please" or gives a missing detail.
import { abbreviate } from "../../base/text.ts";
import type { Turn } from "../../log/conversation.ts";
import { conversationOf, type RunSummary } from "../../log/summary.ts";
import { opensWithAssent } from "../../run/user-reply.ts";
import type { RunIndex } from "../../stores/store.ts";

const TITLE_CHARS = 200;
/** Longer messages may ask for something of their own, and a wrong title misleads more than a dull one. */
const ASSENT_WORDS = 6;
const DETAIL_WORDS = 2;
const OPENING_RUNS = 3;

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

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

/** What the run's conversation opened with: its first message that is longer than a greeting, or else its first. */
export async function openingOf(index: RunIndex, run: RunSummary): Promise<string> {
  const first = await index.find({ conversation: conversationOf(run), after: "", limit: OPENING_RUNS });
  return (first.find(({ input }) => hasMoreWords(input, DETAIL_WORDS)) ?? first[0] ?? run).input;
}

function isShortAnswer(text: string, agentSaid: string): boolean {
  if (opensWithAssent(text)) return !hasMoreWords(text, ASSENT_WORDS);
  return /[?？؟]/.test(agentSaid) && !hasMoreWords(text, DETAIL_WORDS);
}

function hasMoreWords(text: string, count: number): boolean {
  let words = 0;
  for (const { isWordLike } of segmenter.segment(text)) if (isWordLike && ++words > count) return true;
  return false;
}
