// Finds comparisons that can never be true, from the types of their operands. At run time they are simply false,
// so a rule with such a mistake could allow what it was meant to forbid.
import { didYouMean } from "../../base/text.ts";
import { article, type Kind } from "../values.ts";
import * as types from "./types.ts";

type Type = types.Type;

/** `pointAt` is the string literal that caused the fault, if one did. */
export type TypeFault = { message: string; pointAt?: string };

/** The value's kind if it cannot be any of `wanted`, else `undefined`. */
export function mismatchedKind(type: Type, wanted: readonly Kind[] | undefined): Kind | undefined {
  const kinds = types.kindsOf(type);
  return wanted && kinds && !kinds.some((kind) => wanted.includes(kind)) ? kinds[0] : undefined;
}

export function noField(type: Type, label: string, name: string): string {
  const kind = mismatchedKind(type, ["map"]);
  if (kind) return `${label} is ${article(kind)}, so it has no field "${name}".`;
  const names = types.fieldNames(type);
  const cure = didYouMean(name, names) || (names.length > 0 ? ` It has ${names.join(", ")}.` : "");
  return `There is no field "${name}" in ${label}.${cure}`;
}

/** Checks a comparison of `actual` with `given`. `label` names `actual` in messages. Null compares with anything. */
export function neverEqual(actual: Type, label: string, given: Type): TypeFault[] {
  const kinds = types.kindsOf(actual);
  const other = mismatchedKind(given, kinds);
  if (!kinds?.[0] || !other) return literalFaults(actual, label, given);
  if (other === "null" || kinds[0] === "null") return [];
  const cure = [other, ...kinds].includes("duration") ? ' Write a duration as duration("5m").' : "";
  const message = `Cannot compare ${article(kinds[0])} with ${article(other)}: ${label} is ${article(kinds[0])}.${cure}`;
  return [{ message, pointAt: given[0]?.text }];
}

/** Checks that a map of type `actual` can have all the fields of `match`. */
export function neverMatches(actual: Type, label: string, match: Type): TypeFault[] {
  return match.flatMap(({ isLiteral, fields }) =>
    [...((isLiteral && fields) || [])].flatMap(([name, value]) => {
      const field = types.fieldOf(actual, name);
      return field ? neverEqual(field, name, value()) : [{ message: noField(actual, label, name), pointAt: name }];
    }),
  );
}

/** Checks that the map can have each of `keys`. */
export function neverKeys(map: Type, label: string, keys: Type): TypeFault[] {
  const absent = types.textsOf(keys.filter((key) => key.isLiteral)).filter((name) => !types.fieldOf(map, name));
  return absent.map((name) => ({ message: noField(map, label, name), pointAt: name }));
}

/** Checks a literal against a type from a schema: misspelt enum values, and misspelt or missing fields. */
export function literalFaults(actual: Type, label: string, given: Type): TypeFault[] {
  if (!given.every((variant) => variant.isLiteral) || actual.some((variant) => variant.isLiteral)) return [];
  const choices = types.choicesOf(actual);
  const unknown = types.textsOf(given).filter((text) => choices && !choices.includes(text));
  const inTexts = unknown.map((text) => {
    const cure = didYouMean(text, choices ?? []) || ` It is one of ${choices?.join(", ")}.`;
    return { message: `${label} is never "${text}".${cure}`, pointAt: text };
  });
  const inParts = given.flatMap((variant) => {
    if (variant.kind === "list")
      return neverEqual(types.itemsOf(actual), `An item of ${label}`, types.partsOf([variant]));
    if (variant.kind !== "map") return [];
    const misspelt = neverMatches(actual, label, [variant]);
    const missing = types.requiredOf(actual).find((name) => !variant.fields?.has(name));
    if (misspelt.length > 0 || missing === undefined) return misspelt;
    return [{ message: `${label} always has "${missing}" too. A map is compared whole, so give all its fields.` }];
  });
  return [...inTexts, ...inParts];
}
