// Some proxies send a finished call a second time. It is still one call, and must run only once.
import { fingerprint } from "../../base/hash.ts";
import { parseExact } from "../../base/json.ts";
import type { ReplyCall } from "../model.ts";
import { BracketScan } from "./brackets.ts";
import { parseShallow } from "./json.ts";

/** `index` is the call's position, if the server stated one. */
type SentCall = ReplyCall & { index?: number };

/** The calls of one reply so far. */
export class SeenCalls {
  readonly #seen: { call: SentCall; args: string }[] = [];

  /** Remembers `call` and returns true, unless it repeats an earlier one. */
  add(call: SentCall): boolean {
    const args = argumentsKey(call.arguments);
    // A stream may repeat only the opening of a call, which has no arguments.
    const isOpening = call.index !== undefined && Boolean(call.providerId) && call.arguments === "";
    const first = this.#seen.find((seen) => (isOpening || seen.args === args) && hasSameLabels(seen.call, call));
    if (!first) this.#seen.push({ call, args });
    // A signature may come only with the second copy.
    else if (call.opaque) first.call.opaque ??= call.opaque;
    return !first;
  }
}

/** The id or the index must match, and no label may differ. Servers reuse each of them for different calls. */
function hasSameLabels(first: SentCall, later: SentCall): boolean {
  const sameId = first.providerId && later.providerId ? first.providerId === later.providerId : undefined;
  const sameIndex = first.index !== undefined && later.index !== undefined ? first.index === later.index : undefined;
  return (sameId ?? sameIndex) === true && sameIndex !== false && (later.name === "" || later.name === first.name);
}

/** Turns `{"n":1}{"n": 1}` into `{"n":1}`. Any other text is returned as it is. */
export function withoutRepeatedArguments(text: string): string {
  if (!/\}\s*\{/.test(text)) return text;
  const copies: string[] = [];
  for (let rest = text.trim(); rest !== ""; rest = rest.slice(copies.at(-1)?.length)) {
    copies.push(rest.slice(0, new BracketScan().feed(rest)));
  }
  return copies.length > 1 && new Set(copies.map(argumentsKey)).size === 1 ? (copies[0] ?? text) : text;
}

/** The same for equal JSON, whatever its whitespace and the order of its keys. */
function argumentsKey(text: string): string {
  const json = text.trim() || "{}";
  return parseShallow(json) === undefined ? json : fingerprint(parseExact(json) ?? {});
}
