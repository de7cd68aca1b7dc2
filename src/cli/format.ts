// Formats numbers and statuses.
import type { Usage } from "../log/result.ts";
import type { RunStatus } from "../log/summary.ts";
import type { Output } from "./terminal.ts";

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.floor(ms / 3_600_000)} h` : `${Math.floor(ms / 86_400_000)} days`;
}

/** Cached, because `toLocaleString` builds a formatter on every call, and a server logs a cost for each request. */
let twoDigits: Intl.NumberFormat | undefined;

export function dollars(cost: number): string {
  twoDigits ??= new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
  return `$${cost >= 1 ? cost.toFixed(2) : twoDigits.format(cost)}`;
}

/** Such as "1,200 in (800 cached), 35 out · $0.0021". Empty if nothing was counted. */
export function tokens({ input, output, cached, cost }: Usage): string {
  if (input + output === 0) return "";
  const [read, written, hits] = [input, output, cached].map((count) => count.toLocaleString("en"));
  return dotted(`${read} tokens in${cached > 0 ? ` (${hits} cached)` : ""}, ${written} out`, cost ? dollars(cost) : "");
}

/** Joins the parts that are not empty with dots. */
export function dotted(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function paintStatus(status: RunStatus, to: Output): string {
  const style = {
    done: to.green,
    paused: to.yellow,
    running: to.cyan,
    aborted: to.dim,
    rejected: to.red,
    limit: to.red,
    failed: to.red,
  };
  return style[status](status);
}
