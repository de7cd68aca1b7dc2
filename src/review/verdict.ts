// The schema of a reviewer's verdict, and its strict parser.
import { isObject, type JsonSchema, tryParse } from "../base/json.ts";
import { unfence } from "../base/text.ts";
import type { ReviewVerdict } from "../log/events.ts";

export const VERDICT_SCHEMA: JsonSchema = {
  type: "object",
  properties: {
    acceptable: { type: "boolean" },
    principle: { type: ["string", "null"] },
    critique: { type: ["string", "null"] },
  },
  required: ["acceptable", "principle", "critique"],
  additionalProperties: false,
};

/**
 * The reply must be the verdict and nothing else: one picked out of prose could be a quotation of the draft.
 * A verdict with a critique counts as a rejection, even if `acceptable` is true.
 */
export function readVerdict(reply: string): ReviewVerdict | undefined {
  const value = tryParse(unfence(reply));
  if (!isObject(value) || typeof value.acceptable !== "boolean") return undefined;
  const { principle = null, critique = null } = value;
  if (principle !== null && typeof principle !== "string") return undefined;
  if (critique !== null && typeof critique !== "string") return undefined;
  const objection = critique?.trim() || null;
  return { acceptable: value.acceptable && objection === null, principle, critique: objection };
}
