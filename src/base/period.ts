const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** The milliseconds in a period such as "90s", "24h" or "30d", or `undefined` if the text is not one. */
export function parsePeriod(text: string): number | undefined {
  const [, count, unit = ""] = /^(\d{1,9}(?:\.\d+)?) ?([a-z])$/.exec(text) ?? [];
  const ms = Number(count) * (UNIT_MS[unit] ?? Number.NaN);
  return Number.isNaN(ms) ? undefined : Math.round(ms);
}
