// What `audit` and `diff` share: an agent file's rules, set up to check the past, and the logs that they read.

import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { unreadable } from "../agent-file/read.ts";
import type { AuditOptions } from "../audit/auditor.ts";
import type { Conversation } from "../audit/conversation.ts";
import { openCounts } from "../audit/counts.ts";
import type { Check } from "../audit/outcomes.ts";
import { type Log, readLogs } from "../audit/read-log.ts";
import { messageOf } from "../base/errors.ts";
import { didYouMean, nameList, plural } from "../base/text.ts";
import type { Policy } from "../check/policy.ts";
import { parseTimestamp } from "../rules/cel/time.ts";
import { guardsWithin } from "../run/sub-agent.ts";
import { usageError } from "./exit.ts";
import { type Rules, readRules } from "./rules.ts";
import { clearStatus, showStatus } from "./status.ts";
import { err, oneLine } from "./terminal.ts";

export type Clock = Pick<AuditOptions, "now" | "isNowFixed">;

export function clockFor(flag: string | undefined): Clock {
  try {
    return flag === undefined ? { now: Date.now() } : { now: parseTimestamp(flag).getTime(), isNowFixed: true };
  } catch (error) {
    throw usageError(`--now: ${messageOf(error)}`);
  }
}

export type PastRules = AuditOptions & Rules;

/** The rules with a clock, and with counts of their own if they have limits. */
export async function readPastRules(path: string, clock: Clock, judge = false): Promise<PastRules> {
  const rules = await readRules(path, judge);
  const counts = guardsWithin(rules.policy).some(({ limit }) => limit) ? await openCounts() : undefined;
  return { ...rules, ...clock, counts };
}

const PROGRESS_MS = 200;
const NAMES_SHOWN = 10;
const SQLITE_HEADER = Buffer.from("SQLite format 3\0");

/** Shows on a terminal how far the work has got. Call `clearStatus` before printing anything else. */
export function progress(): (describe: () => string) => void {
  const began = Date.now();
  let shown = 0;
  return (describe) => {
    if (!err.isTerminal || Date.now() - shown < PROGRESS_MS) return;
    shown = Date.now();
    showStatus(describe(), began);
  };
}

/**
 * Gives each conversation to `visit`, which returns what it checked. Whatever could not be read or checked is reported on
 * standard error, and the result is the number of those reports.
 */
export async function visitLogs(
  names: readonly string[],
  { policy, toolErrors }: Pick<AuditOptions, "policy" | "toolErrors">,
  visit: (conversation: Conversation) => Promise<readonly Check[]>,
): Promise<number> {
  let problems = 0;
  const report = (problem: string): void => {
    problems++;
    clearStatus();
    err.line(err.red(oneLine(problem)));
  };
  const unknownTools = new UnknownTools();
  try {
    for await (const entry of readLogs(await withProgress(names), policy, { toolErrors })) {
      if ("problem" in entry) report(`${entry.place}: ${entry.problem}`);
      else unknownTools.add(entry.log, await visit(entry));
    }
  } finally {
    clearStatus();
  }
  for (const problem of unknownTools.problems(policy)) report(problem);
  return problems;
}

async function withProgress(names: readonly string[]): Promise<Log[]> {
  const sizes = await Promise.all(names.map((name) => stat(name).then(({ size }) => size, NOT_KNOWN)));
  const total = sizes.includes(0) ? 0 : sizes.reduce((sum, size) => sum + size, 0);
  const megabytes = (bytes: number): string => Math.ceil(bytes / 1e6).toLocaleString("en");
  const show = progress();
  let read = 0;
  const describe = (): string =>
    total > 0 ? `${Math.floor((100 * read) / total)}% of ${megabytes(total)} MB read` : `${megabytes(read)} MB read`;
  return names.map((name) => ({
    name,
    async *open() {
      try {
        for await (const chunk of name === "-" ? process.stdin : createReadStream(name)) {
          if (chunk.subarray(0, SQLITE_HEADER.length).equals(SQLITE_HEADER))
            throw new Error('it is a SQLite file. To check the runs in a store, use "bylaw diff" with --db.');
          read += chunk.length;
          show(describe);
          yield chunk;
        }
      } catch (error) {
        throw unreadable("this log", error);
      }
    },
  }));
}

/** A pipe has no size, and a missing file is reported when its turn comes. */
const NOT_KNOWN = (): number => 0;

/** Finds the logs whose calls all name unknown tools. Those are another agent's, or name its tools another way. */
class UnknownTools {
  /** For each log, the unknown names so far, or null once a call has named a known tool. */
  readonly #logs = new Map<string, { calls: number; names: Set<string> } | null>();

  add(log: string, checks: readonly Check[]): void {
    for (const { call, tool, invalid } of checks) {
      const known = this.#logs.get(log);
      if (call === null || known === null) continue;
      const unknown = known ?? { calls: 0, names: new Set<string>() };
      unknown.calls++;
      if (unknown.names.size < NAMES_SHOWN) unknown.names.add(tool);
      this.#logs.set(log, invalid?.cause === "unknown_tool" ? unknown : null);
    }
  }

  *problems({ names: known }: Policy): Generator<string> {
    for (const [log, unknown] of this.#logs) {
      if (!unknown) continue;
      const names = [...unknown.names];
      const hint = names.map((name) => didYouMean(name, known.keys())).find(Boolean);
      yield `${log}: No rule was tried on its ${plural(unknown.calls, "call")}, since the agent file has none of these tools: ` +
        `${nameList(names)}.${hint ?? ` It has ${nameList([...known.keys()]) || "no tools"}.`}`;
    }
  }
}
