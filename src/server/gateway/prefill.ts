// A prefill is the start of the answer, written by the client. Most models cannot be made to go on from one, so every
// model is asked to begin with it, and the client is sent the rest.
import { tryParse } from "../../base/json.ts";
import { unfence } from "../../base/text.ts";

const END_OF_SENTENCE = /[.!?。！？][\s"'”’)\]*_]{0,8}$/;

/** Whether a message reads as a whole answer, such as a draft to be revised, and not as the start of one. */
export function isFinished(text: string): boolean {
  const trimmed = text.trim();
  const closesFence = trimmed.endsWith("```") && trimmed.split("```").length % 2 === 1;
  return (
    closesFence ||
    END_OF_SENTENCE.test(trimmed.slice(-9)) ||
    (/[}\]]$/.test(trimmed) && tryParse(trimmed) !== undefined)
  );
}

export function prefillInstructions(prefill: string): string {
  return `Begin your answer with exactly the text between these tags, without the tags, and go on from there:\n<start>${prefill}</start>`;
}

/** What follows the prefill in a model's text. It may have put words or a fence first, or left the prefill out. */
export function continuationOf(prefill: string, text: string): string {
  const bare = prefill.includes("```") ? text : unfence(text).trimEnd();
  const rest = after(prefill, bare);
  if (rest !== undefined) return rest;
  const line = bare.indexOf(`\n${prefill.trim()}`);
  return line < 0 ? bare : (after(prefill, bare.slice(line)) ?? bare);
}

/** The rest of `text`, if it begins with `prefix`. Models lay out JSON in their own way, so white space may differ. */
function after(prefix: string, text: string): string | undefined {
  let at = 0;
  for (const character of prefix.replace(/\s+/g, "")) {
    while (/\s/.test(text[at] ?? "")) at++;
    if (!text.startsWith(character, at)) return undefined;
    at += character.length;
  }
  return /\s$/.test(prefix) ? text.slice(at).trimStart() : text.slice(at);
}
