// The times in a log's records, in milliseconds since 1970.
import type { Json, JsonObject } from "../../base/json.ts";

const ISO = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?$/i;
/** From 1973 to 5138, which is narrow enough to tell the unit of a number, and a time from a duration. */
const [EARLIEST, LATEST] = [1e11, 1e14];
const UNITS = [1e3, 1, 1e-3, 1e-6];

/** Reads ISO 8601, which is in UTC if it has no zone, or a count of seconds, milli-, micro- or nanoseconds. */
export function readTime(value: Json | undefined): number | undefined {
  if (typeof value !== "string" && typeof value !== "number") return undefined;
  const count = Number(value);
  const times = Number.isNaN(count) ? [parseIso(String(value).trim())] : UNITS.map((unit) => Math.round(count * unit));
  return times.find((time) => time >= EARLIEST && time < LATEST);
}

function parseIso(text: string): number {
  const [, day, time, fraction = "0", zone = "Z"] = ISO.exec(text) ?? [];
  const offset = /^[-+]/.test(zone) ? `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : "00"}` : "Z";
  return Date.parse(`${day}T${time}${offset}`) + Math.floor(Number(`0.${fraction}`) * 1000 + 1e-6);
}

const START_KEYS = ["startTime", "start_time", "timestamp", "@timestamp", "created_at", "createdAt", "created"];
const OTHER_KEYS = ["time", "ts", "at"];
const END_KEYS = ["endTime", "end_time"];

export function startOf(record: JsonObject): number | undefined {
  return timeUnder(record, START_KEYS) ?? timeUnder(record, OTHER_KEYS);
}

export function endOf(record: JsonObject): number | undefined {
  return timeUnder(record, END_KEYS);
}

function timeUnder(record: JsonObject, keys: readonly string[]): number | undefined {
  for (const key of keys) {
    const time = readTime(record[key]);
    if (time !== undefined) return time;
  }
  return undefined;
}
