// CEL's timestamps, to the millisecond, and its durations.
import { type Builtin, builtin } from "../builtin.ts";
import type { Frame } from "../frame.ts";
import { Duration, formatError } from "../values.ts";
import { memoize } from "./memoize.ts";
import { timestampAt } from "./operators.ts";

export const TIME_METHODS: Readonly<Record<string, Builtin>> = {
  getFullYear: datePart((date) => date.getUTCFullYear()),
  getMonth: datePart((date) => date.getUTCMonth()),
  getDate: datePart((date) => date.getUTCDate()),
  getDayOfMonth: datePart((date) => date.getUTCDate() - 1),
  getDayOfWeek: datePart((date) => date.getUTCDay()),
  getDayOfYear: datePart((date) => (date.getTime() - new Date(date).setUTCMonth(0, 1)) / 86_400_000),
  getHours: timePart(
    (ns) => ns / 3_600_000_000_000n,
    (date) => date.getUTCHours(),
  ),
  getMinutes: timePart(
    (ns) => ns / 60_000_000_000n,
    (date) => date.getUTCMinutes(),
  ),
  getSeconds: timePart(
    (ns) => ns / 1_000_000_000n,
    (date) => date.getUTCSeconds(),
  ),
  // Unlike the three above, CEL defines this as only the part of a duration that is less than a second.
  getMilliseconds: timePart(
    (ns) => (ns / 1_000_000n) % 1000n,
    (date) => date.getUTCMilliseconds(),
  ),
};

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)(?:[T ]((?!24)\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(Z|[-+]\d\d:\d\d)?)?$/;

/** A time with no zone is in UTC, so that a verdict is the same on every machine. */
export function parseTimestamp(text: string): Date {
  const [, day = "", time = "00:00", zone = "Z"] = TIMESTAMP.exec(text) ?? [];
  const date = new Date(`${day}T${time}${zone}`);
  const isReal = !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day);
  if (!isReal) throw formatError(text, 'a time such as "2024-05-15T15:00:00Z"');
  return timestampAt(date.getTime());
}

const UNIT_NS = { h: 3600e9, m: 60e9, s: 1e9, ms: 1e6, us: 1e3, ns: 1 };
const DURATION_PART = /(\d+)(?:\.(\d+))?(h|ms|m|s|us|ns)/g;
const DURATION = new RegExp(`^[-+]?(${DURATION_PART.source})+$`);

/** Works in whole nanoseconds, so that "1.1h" is exactly "66m". */
export const parseDuration = memoize((text): Duration => {
  if (text.length > 64 || !DURATION.test(text)) throw formatError(text, 'a duration such as "90s", "5m" or "48h"');
  let ns = 0n;
  for (const [, whole, fraction = "", unit] of text.matchAll(DURATION_PART)) {
    ns += (BigInt(whole + fraction) * BigInt(UNIT_NS[unit as keyof typeof UNIT_NS])) / 10n ** BigInt(fraction.length);
  }
  return new Duration(text.startsWith("-") ? -ns : ns);
});

function datePart(part: (date: Date) => number): Builtin {
  return builtin({ takes: ["timestamp"], optional: "string", returns: "number" }, (frame, date, zone) =>
    part(localTime(frame, date, zone)),
  );
}

/** A method of both timestamps and durations. */
function timePart(ofDuration: (ns: bigint) => bigint, ofDate: (date: Date) => number): Builtin {
  return builtin({ takes: [["timestamp", "duration"]], optional: "string", returns: "number" }, (frame, time, zone) => {
    if (time instanceof Date) return ofDate(localTime(frame, time, zone));
    if (zone !== undefined) throw new Error("A duration has no time zone.");
    return Number(ofDuration(time.ns));
  });
}

/** A date whose UTC fields are what a clock in `zone` shows. A zone is a name or an offset, such as "+05:30". */
function localTime({ meter }: Frame, date: Date, zone = "+00:00"): Date {
  meter.spend(200);
  return new Date(date.getTime() + offsetIn(zone, date));
}

export function checkZone(zone: string): void {
  offsetIn(zone, new Date());
}

/** In milliseconds ahead of UTC. */
function offsetIn(zone: string, date: Date): number {
  try {
    const offset = /^[-+]/.test(zone) ? zone : (zoneFormat(zone).format(date).split("GMT")[1] ?? "");
    return -parseTimestamp(`1970-01-01T00:00${offset}`).getTime();
  } catch {
    throw formatError(zone, 'a time zone such as "Europe/Paris" or "+05:30"');
  }
}

/** `Intl` also takes abbreviations that are not IANA names, with surprising meanings: "BST" is Bangladesh. */
const ABBREVIATION = /^(?!UTC|UCT|GMT|[CEMW]ET|[EHM]ST|PRC|RO[CK])[a-z]{3}$/i;

const zoneFormat = memoize((timeZone) => {
  if (ABBREVIATION.test(timeZone)) throw new Error("Not an IANA time zone.");
  return new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
});
