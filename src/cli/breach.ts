// An example in the report of `audit` or `diff`: where it is, and what the rule read.
import type { Difference } from "../audit/differences.ts";
import type { Breach } from "../log/events.ts";
import { fit, fitPair, json, oneLine, out } from "./terminal.ts";

export const MAX_COLUMNS = 200;
/** The last values that a rule read are those that decided it. */
const VALUES_SHOWN = 4;

/** The columns that are left for a line of a report. */
export function room(indent: number): number {
  return Math.min(out.columns, MAX_COLUMNS) - indent;
}

export function describePlace(
  { conversation, call, tool }: Pick<Difference, "conversation" | "call" | "tool">,
  detail = "",
): string {
  const subject = call === null ? "answer" : typeof call === "number" ? `call ${call}` : call;
  return `  ${fit(oneLine(`${conversation}, ${subject}: ${tool} ${detail}`), room(2))}`;
}

export function describeBreach({ message, saw = {}, error }: Partial<Breach>): string[] {
  const values = Object.entries(saw).slice(-VALUES_SHOWN);
  return [
    message && fit(oneLine(message), room(4)),
    ...values.map(([label, value]) => out.dim(fitPair(oneLine(label), json(value), room(4)))),
    error && out.dim(fit(oneLine(error), room(4))),
  ].flatMap((line) => (line ? `    ${line}` : []));
}
