// Why one value can never equal another, going by their types. At run time such a slip is no error: the two are
// quietly unequal, and a rule that forbids something lets it through.
import { didYouMean } from "../../base/text.ts";
import { article, type Kind } from "../values.ts";
import * as types from "./types.ts";

type Type = types.Type;

/** `culprit` is the key or text to point at. */
export type Misfit = { message: string; culprit?: string };

/** The kind that the value is, if it cannot be any of those wanted. */
export function otherKind(type: Type, wanted: readonly Kind[] | undefined): Kind | undefined {
  const kinds = types.kindsOf(type);
  return wanted && kinds && !kinds.some((kind) => wanted.includes(kind)) ? kinds[0] : undefined;
}

export function noField(type: Type, owner: string, name: string): string {
  const kind = otherKind(type, ["map"]);
  if (kind) return `${owner} is ${article(kind)}, so it has no field "${name}".`;
  const names = types.fieldNames(type);
  const cure = didYouMean(name, names) || (names.length > 0 ? ` It has ${names.join(", ")}.` : "");
  return `There is no field "${name}" in ${owner}.${cure}`;
}

/** The faults in comparing `owner`, which has the type `held`, with `given`. Anything may be compared with null. */
export function neverEqual(held: Type, owner: string, given: Type): Misfit[] {
  const kinds = types.kindsOf(held);
  const other = otherKind(given, kinds);
  if (!kinds?.[0] || !other) return inWhatIsWritten(held, owner, given);
  if (other === "null" || kinds[0] === "null") return [];
  const cure = [other, ...kinds].includes("duration") ? ' Write a duration as duration("5m").' : "";
  const message = `Cannot compare ${article(kinds[0])} with ${article(other)}: ${owner} is ${article(kinds[0])}.${cure}`;
  return [{ message, culprit: given[0]?.text }];
}

/** The faults in looking for a map that has at least the fields of `match`. */
export function neverMatches(held: Type, owner: string, match: Type): Misfit[] {
  return match.flatMap(({ isWritten, fields }) =>
    [...((isWritten && fields) || [])].flatMap(([name, value]) => {
      const field = types.fieldOf(held, name);
      return field ? neverEqual(field, name, value()) : [{ message: noField(held, owner, name), culprit: name }];
    }),
  );
}

/** The faults in asking a map for each of `keys`. */
export function neverKeys(map: Type, owner: string, keys: Type): Misfit[] {
  const absent = types.textsOf(keys).filter((name) => !types.fieldOf(map, name));
  return absent.map((name) => ({ message: noField(map, owner, name), culprit: name }));
}

/** Only what an author wrote out can be misspelt, and only a schema can say so. */
export function inWhatIsWritten(held: Type, owner: string, given: Type): Misfit[] {
  if (!given.every((variant) => variant.isWritten) || held.some((variant) => variant.isWritten)) return [];
  const choices = types.choicesOf(held);
  const strangers = types.textsOf(given).filter((text) => choices && !choices.includes(text));
  const inTexts = strangers.map((text) => {
    const cure = didYouMean(text, choices ?? []) || ` It is one of ${choices?.join(", ")}.`;
    return { message: `${owner} is never "${text}".${cure}`, culprit: text };
  });
  const inParts = given.flatMap((variant) => {
    if (variant.kind === "list")
      return neverEqual(types.itemsOf(held), `An item of ${owner}`, types.partsOf([variant]));
    if (variant.kind !== "map") return [];
    const misspelt = neverMatches(held, owner, [variant]);
    const left = types.requiredOf(held).find((name) => !variant.fields?.has(name));
    if (misspelt.length > 0 || left === undefined) return misspelt;
    return [{ message: `${owner} always has "${left}" too. A map is compared whole, so give all its fields.` }];
  });
  return [...inTexts, ...inParts];
}
