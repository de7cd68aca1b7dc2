// How long a server asks its client to wait, in milliseconds.
import type { Json } from "../../base/json.ts";
import type { HttpResponse } from "./transport.ts";

export function waitInHeaders(header: HttpResponse["header"]): number | undefined {
  const after = header("retry-after") ?? "";
  const candidates = [
    Number.parseFloat(header("retry-after-ms") ?? ""),
    Number.parseFloat(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const ms = candidates.find((candidate) => !Number.isNaN(candidate));
  return ms === undefined ? undefined : Math.max(0, ms);
}

const NUMBER = String.raw`\d{1,9}(?:\.\d{1,12})?`;
const UNIT = "(?:ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)(?![a-z])";
/** Such as `20ms`, `1m2.5s` or `1 minute and 5 seconds`. */
const DURATION = `(?:${NUMBER} ?${UNIT}(?:,? (?:and )?)?){1,4}`;
const TERM = new RegExp(`(${NUMBER}) ?(${UNIT})?`, "g");

/** Google's `retryDelay` and `quotaResetDelay`, and the forms of `retry_after` that other servers use. */
const FIELD_NAME = "(?:retry|resets?)[_-]?(?:delay|after|in)(?:[_-]?(?<unit>ms|sec(?:ond)?s?))?";
const STATEMENTS = [
  String.raw`${FIELD_NAME}\W{1,8}(?:seconds\W{1,6})?(?<amount>${DURATION}|${NUMBER}(?![\d-]))`,
  `(?:try again|retry|resets?|wait)(?: in| after| for)? (?:about |at least |~)?(?<amount>${DURATION})`,
  `(?<amount>${NUMBER}) ?秒[后後]`,
].map((source) => new RegExp(source, "g"));

const MAX_SEARCHED_CHARS = 20_000;

/**
 * Searches the body as text, since a proxy may quote the vendor's error inside a string. The longest wait counts:
 * Gemini states it twice, once rounded down.
 */
export function waitInBody(body: Json): number | undefined {
  const text = JSON.stringify(body).slice(0, MAX_SEARCHED_CHARS).toLowerCase();
  const waits = STATEMENTS.flatMap((pattern) => [...text.matchAll(pattern)]).map(({ groups }) =>
    millisecondsIn(groups?.amount ?? "", groups?.unit),
  );
  return waits.length > 0 ? Math.ceil(Math.max(...waits)) : undefined;
}

function millisecondsIn(duration: string, defaultUnit = "s"): number {
  const terms = [...duration.matchAll(TERM)];
  return terms.reduce((sum, [, amount, unit = defaultUnit]) => sum + Number(amount) * lengthOf(unit), 0);
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function lengthOf(unit: string): number {
  return /^(ms|milli)/.test(unit) ? 1 : (UNIT_MS[unit.charAt(0)] ?? 1000);
}
