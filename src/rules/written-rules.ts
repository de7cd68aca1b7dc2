// Quotes a rule from a stored version of the rules.
import { isObject, type Json, type JsonObject } from "../base/json.ts";
import { GUARD_KINDS } from "./definition.ts";

type Version = { name?: string; rules?: JsonObject[]; inherited?: Version[] };

export const WRITTEN_FIELDS = ["description", "source", "when", ...GUARD_KINDS] as const;

/** Each field as one line of text. `inheritedFrom` names the agent above whose rule it is. */
export type WrittenRule = Partial<Record<(typeof WRITTEN_FIELDS)[number] | "inheritedFrom", string>>;

/** There may be several, since an inherited rule may have the id of the agent's own. That one comes last. */
export function writtenRules(version: Version | null | undefined, id: string): WrittenRule[] {
  if (!version) return [];
  return [...(version.inherited ?? []), version].flatMap((layer) => {
    const rule = layer.rules?.find((each) => each.id === id);
    if (!rule) return [];
    const inheritedFrom = layer === version ? undefined : (layer.name ?? "an agent above");
    return { inheritedFrom, ...Object.fromEntries(WRITTEN_FIELDS.map((key) => [key, asWritten(rule[key])])) };
  });
}

function asWritten(value: Json | undefined): string | undefined {
  if (!isObject(value)) return value === undefined ? undefined : String(value);
  const parts = Object.entries(value).map(
    ([key, each]) => `${key}: ${Array.isArray(each) ? `[${each.join(", ")}]` : each}`,
  );
  return parts.join(", ");
}
