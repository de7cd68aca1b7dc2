// Reads a reviewer's replies. Anything that is not plainly a verdict is none.
import { isObject, type JsonObject, tryParse } from "../base/json.ts";
import { unfence } from "../base/text.ts";
import type { ReviewVerdict } from "../log/events.ts";

/** What the reviewer found on one principle. */
export type Finding = { observation: string; isKept: boolean };

/** Models often put the labels in bold, and sometimes leave the first one out. */
const OBSERVATION = /^[\s*#]*Observation\**[:：]\**/i;
const VERDICT = /\**\bVerdict\**[:：][\s*]*/i;
/** FOLLOWS must stand alone, since any words after it may take it back. */
const OUTCOME = /^["']?(?:(FOLLOWS)[\s.!"'*]*$|BREAKS\b)/i;

/** A finding on the principle that was asked about or, in JSON, a verdict on all of them. */
export function readReply(reply: string): Finding | ReviewVerdict | undefined {
  const json = tryParse(unfence(reply));
  return isObject(json) ? readJson(json) : readFinding(reply);
}

/** There must be one verdict, with evidence before it. */
function readFinding(reply: string): Finding | undefined {
  const [evidence = "", verdict = "", ...more] = reply.split(VERDICT);
  const observation = evidence.replace(OBSERVATION, "").trim();
  const outcome = OUTCOME.exec(verdict);
  return outcome && observation && more.length === 0 ? { observation, isKept: outcome[1] !== undefined } : undefined;
}

/** The critique covers every breach, so that one rewrite can put them all right. */
export function verdictOf(findings: readonly (Finding & { principle: string })[]): ReviewVerdict {
  const [first, ...others] = findings.filter(({ isKept }) => !isKept);
  if (!first) return { acceptable: true, principle: null, critique: null };
  const more = others.map(({ principle, observation }) => `\nIt also breaks "${principle}": ${observation}`);
  return { acceptable: false, principle: first.principle, critique: first.observation + more.join("") };
}

/** A verdict with a critique counts as a rejection, even if `acceptable` is true. */
function readJson({ acceptable, principle = null, critique = null }: JsonObject): ReviewVerdict | undefined {
  if (typeof acceptable !== "boolean") return undefined;
  if (principle !== null && typeof principle !== "string") return undefined;
  if (critique !== null && typeof critique !== "string") return undefined;
  const objection = critique?.trim() || null;
  return { acceptable: acceptable && objection === null, principle, critique: objection };
}
