import { parseTimestamp } from "../../rules/cel/time.ts";

export function readTime(value: unknown): number | undefined {
  if (typeof value === "number") return value < 1e8 ? undefined : value < 1e11 ? Math.round(value * 1000) : value;
  try {
    return typeof value === "string" ? parseTimestamp(value).getTime() : undefined;
  } catch {
    return undefined;
  }
}
