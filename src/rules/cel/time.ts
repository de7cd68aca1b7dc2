// CEL's timestamps and durations, to the millisecond.
import type { Frame } from "../frame.ts";
import { type Builtin, builtin } from "../helpers.ts";
import { Duration, formatError } from "../values.ts";
import { memoize } from "./memoize.ts";

export const TIME_METHODS: Readonly<Record<string, Builtin>> = {
  getFullYear: datePart((date) => date.getUTCFullYear()),
  getMonth: datePart((date) => date.getUTCMonth()),
  getDate: datePart((date) => date.getUTCDate()),
  getDayOfMonth: datePart((date) => date.getUTCDate() - 1),
  getDayOfWeek: datePart((date) => date.getUTCDay()),
  getDayOfYear: datePart((date) => Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear())) / 86_400_000)),
  getHours: timePart(3_600_000, (date) => date.getUTCHours()),
  getMinutes: timePart(60_000, (date) => date.getUTCMinutes()),
  getSeconds: timePart(1000, (date) => date.getUTCSeconds()),
  getMilliseconds: timePart(1, (date) => date.getUTCMilliseconds()),
};

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(Z|[-+]\d\d:\d\d)?)?$/;

/** A time with no zone is in UTC, so that a verdict is the same on every machine. */
export function parseTimestamp(text: string): Date {
  const [, day = "", time = "00:00", zone = "Z"] = TIMESTAMP.exec(text) ?? [];
  const date = new Date(`${day}T${time}${zone}`);
  const isReal = !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day);
  if (!isReal) throw formatError(text, 'a time such as "2024-05-15T15:00:00Z"');
  return date;
}

const UNIT_MS = { h: 3_600_000, ms: 1, m: 60_000, s: 1000, us: 1e-3, ns: 1e-6 };
const DURATION_PART = /(\d+(?:\.\d+)?)(h|ms|m|s|us|ns)/g;

export function parseDuration(text: string): Duration {
  const isWellFormed = text.length <= 64 && /^-?\d/.test(text) && /^-?$/.test(text.replace(DURATION_PART, ""));
  if (!isWellFormed) throw formatError(text, 'a duration such as "90s", "5m" or "48h"');
  let ms = 0;
  for (const [, amount, unit] of text.matchAll(DURATION_PART)) {
    ms += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  }
  return new Duration(text.startsWith("-") ? -ms : ms);
}

function datePart(part: (date: Date) => number): Builtin {
  return builtin({ takes: ["timestamp"], optional: "string", returns: "number" }, (frame, date, zone) =>
    part(localTime(frame, date, zone)),
  );
}

/** Of a duration, this gives the whole length in the unit. */
function timePart(unitMs: number, part: (date: Date) => number): Builtin {
  return builtin({ takes: [["timestamp", "duration"]], optional: "string", returns: "number" }, (frame, time, zone) =>
    time instanceof Duration ? Math.trunc(time.ms / unitMs) : part(localTime(frame, time, zone)),
  );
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

const zoneFormat = memoize((timeZone) => new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }));
