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

/** A client may send an answer that was cut off, to have it finished. Repeating that would use up the tokens again. */
const REPEATED = { whole: 200, tail: 60 };

/** The part of a prefill that the model is asked to repeat. */
function anchorOf(prefill: string): string {
  return prefill.length <= REPEATED.whole
    ? prefill
    : prefill.slice(-REPEATED.tail).replace(/^\S*\s+(?=\S)|^\p{Cs}/u, "");
}

export function prefillInstructions(prefill: string): string {
  const anchor = anchorOf(prefill);
  const begin = `Begin your answer with exactly the text between these tags, without the tags, and go on from there:\n<start>${anchor}</start>`;
  if (anchor === prefill) return begin;
  return `You have written this much of your answer already, so do not repeat it:\n<written>${prefill}</written>\n${begin}`;
}

/** What follows the prefill in a model's text. It may have put words or a fence first, or left the prefill out. */
export function continuationOf(prefill: string, text: string): string {
  const bare = prefill.includes("```") ? text : unfence(text).trimEnd();
  const anchor = anchorOf(prefill);
  const line = bare.indexOf(`\n${anchor.trim()}`);
  return (
    after(prefill, bare) ?? after(anchor, bare) ?? (line < 0 ? undefined : after(anchor, bare.slice(line))) ?? bare
  );
}

/** The rest of `text`, if it begins with `prefix`. Models lay out JSON in their own way, so white space may differ. */
function after(prefix: string, text: string): string | undefined {
  let at = 0;
  for (const character of prefix.replace(/\s+/g, "")) {
    while (/\s/.test(text[at] ?? "")) at++;
    // The model was cut off before it had repeated it all.
    if (at === text.length) return "";
    if (!text.startsWith(character, at)) return undefined;
    at += character.length;
  }
  return /\s$/.test(prefix) ? text.slice(at).trimStart() : text.slice(at);
}
