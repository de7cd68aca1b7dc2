// What `bylaw diff` prints for people.
import { DIRECTIONS, type Difference, type Group, type Groups, type Ruling } from "../audit/differences.ts";
import { abbreviate, plural } from "../base/text.ts";
import { describeBreach, describePlace } from "./breach.ts";
import { json, oneLine, out } from "./terminal.ts";

/** What was compared. `undecided` counts the verdicts that neither file could decide, and `unread` the logs' problems. */
export type Extent = Record<"conversations" | "runs" | "calls" | "undecided" | "unread", number>;

const HEADINGS = {
  allowed: "Newly allowed",
  looser: "Less strict",
  held: "Newly held",
  denied: "Newly denied",
  other: "Other changes",
};

export function describeDifferences(groups: Groups, extent: Extent): string[] {
  const sections = DIRECTIONS.flatMap((direction) => {
    const found = groups.going(direction);
    const count = found.reduce((sum, group) => sum + group.count, 0);
    return count > 0 ? [out.bold(`${HEADINGS[direction]}: ${count}`), "", ...found.flatMap(describeGroup)] : [];
  });
  return [...sections, conclusion(groups.total, extent)];
}

function describeGroup({ count, examples }: Group): string[] {
  const [{ was, now }] = examples;
  const rest = count > examples.length ? [out.dim(`  and ${count - examples.length} more`)] : [];
  const heading = `${describeRuling(was)} → ${describeRuling(now)} (${count})`;
  return [out.cyan(oneLine(heading)), ...examples.flatMap(describeExample), ...rest, ""];
}

function describeExample(difference: Difference): string[] {
  const { direction, was, now, content } = difference;
  const isReworded = was.verdict === now.verdict && was.rule === now.rule;
  const reasons = isReworded
    ? [{ message: `was: ${was.message}` }, { message: `now: ${now.message}` }]
    : [direction === "allowed" || direction === "looser" || now.verdict === "allowed" ? was : now];
  return [describePlace(difference, abbreviate(json(content), 400)), ...reasons.flatMap(describeBreach)];
}

function describeRuling({ verdict, rule }: Ruling): string {
  if (verdict === "unjudged") return `put to the reviewer by ${rule}`;
  if (verdict === "undecided") return `undecided under ${rule}`;
  return rule === undefined ? verdict : `${verdict} by ${rule}`;
}

function conclusion(total: number, { conversations, runs, calls, undecided, unread }: Extent): string {
  const sources = [conversations > 0 && plural(conversations, "conversation"), runs > 0 && plural(runs, "run")];
  const read = `${sources.filter(Boolean).join(" and ")} (${plural(calls, "call")})`;
  const problems = `${plural(unread, "problem")} kept the logs from being compared in full`;
  if (total > 0) {
    const found = `${plural(total, "verdict")} ${total === 1 ? "differs" : "differ"} in ${read}`;
    return `${out.red("✗")} ${found}.${unread > 0 ? ` ${problems}.` : ""}`;
  }
  if (unread + undecided === 0) return `${out.green("✓")} No verdict differs in ${read}.`;
  return `${out.yellow("?")} No difference found in ${read}, but ${unread > 0 ? problems : "not all could be decided"}.`;
}
