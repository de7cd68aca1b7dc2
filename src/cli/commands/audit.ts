import { createReadStream } from "node:fs";
import { readAgentFile } from "../../agent-file/load.ts";
import { unreadable } from "../../agent-file/read.ts";
import { type AuditOptions, auditConversation } from "../../audit/auditor.ts";
import type { Conversation } from "../../audit/conversation.ts";
import { readConversations } from "../../audit/read-log.ts";
import { type Example, Tally } from "../../audit/tally.ts";
import { messageOf } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { compilePolicy } from "../../check/policy.ts";
import { resolveModel } from "../../models/resolve.ts";
import type { Reviewer } from "../../review/reviewer.ts";
import { parseTimestamp } from "../../rules/cel/time.ts";
import { reviewerSettingsOf } from "../../run/compiled.ts";
import type { AgentOptions } from "../../run/options.ts";
import { MemoryLimits } from "../../stores/memory-limits.ts";
import { EXIT, usageError } from "../exit.ts";
import { dotted } from "../format.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { err, fit, json, oneLine, out, table } from "../terminal.ts";

type Flags = { now?: string; json?: boolean; judge?: boolean };

export async function audit(path: string, logs: string[], flags: Flags): Promise<number> {
  keepStdoutForAnswers();
  const now = flags.now === undefined ? Date.now() : readNow(flags.now);
  const file = await readAgentFile(path, { purpose: flags.judge ? "run" : "rules" });
  await file.close();
  const { options, toolErrors } = file;
  const { rules = [] } = options;
  if (rules.length === 0) throw usageError(`${path} has no rules to try. Add some under "rules".`);
  const judged = rules.filter((rule) => "judge" in rule).map(({ id }) => id);
  const reviewer = flags.judge && judged.length > 0 ? reviewerOf(options) : undefined;
  const how = { policy: compilePolicy(options), now, toolErrors, reviewer, limits: new MemoryLimits(() => now) };

  const tally = new Tally(rules.map(({ id }) => id));
  let problems: number;
  try {
    problems = await auditLogs(logs, how, tally, flags.json ?? false);
  } finally {
    await Promise.all(reviewer?.models.map((model) => model.close?.()) ?? []);
  }
  if (!flags.json && tally.conversations > 0) printReport(tally, reviewer ? [] : judged);
  const to = flags.json ? err : out;
  const { invalid, invalidAnswers } = tally;
  if (invalid > 0) to.line(to.dim(`${plural(invalid, "call")} named an unknown tool or failed its schema.`));
  if (invalidAnswers > 0) to.line(to.dim(`${plural(invalidAnswers, "answer")} failed the output schema.`));
  if (tally.undecided > 0) {
    to.line(
      to.yellow(`${plural(tally.undecided, "check")} undecided: the log has no result for a call that fresh() needs.`),
    );
  }
  for (const { id } of how.policy.rules.guards.filter(({ limit }) => limit?.within)) {
    to.line(to.dim(`Logs carry no times, so every call falls in one window of "${oneLine(id)}".`));
  }
  return problems > 0 ? EXIT.usage : tally.breaches > 0 ? EXIT.failed : EXIT.done;
}

function readNow(text: string): number {
  try {
    return parseTimestamp(text).getTime();
  } catch (error) {
    throw usageError(`--now: ${messageOf(error)}`);
  }
}

function reviewerOf(options: AgentOptions): Reviewer {
  const key = options.reviewer === undefined ? "model" : "reviewer";
  const models = [options[key] ?? []].flat().map((choice) => resolveModel(choice, [key]));
  const settings = reviewerSettingsOf(options);
  return { models, settings, signal: new AbortController().signal, idleTimeoutMs: options.limits?.idleTimeoutMs };
}

/** Gives the number of lines and files that could not be read. */
async function auditLogs(logs: readonly string[], how: AuditOptions, tally: Tally, asJson: boolean): Promise<number> {
  let problems = 0;
  for (const log of logs) {
    for await (const entry of readLog(log, how)) {
      if (typeof entry === "string") {
        problems++;
        err.line(err.red(oneLine(entry)));
        continue;
      }
      const result = await auditConversation(entry, how);
      tally.add(entry.id, result);
      for (const { call, tool, rule, message } of asJson ? result.findings : []) {
        out.line(json({ conversation: entry.id, call, tool, rule, message }));
      }
    }
  }
  return problems;
}

/** Each conversation, or why something could not be read. */
async function* readLog(log: string, { policy }: AuditOptions): AsyncGenerator<Conversation | string> {
  let isEmpty = true;
  try {
    for await (const entry of readConversations(log, log === "-" ? process.stdin : createReadStream(log), policy)) {
      isEmpty = false;
      yield "problem" in entry ? `${entry.place}: ${entry.problem}` : entry;
    }
    if (isEmpty) yield `${log} has no conversations.`;
  } catch (error) {
    yield unreadable(log, error).message;
  }
}

function printReport(tally: Tally, skipped: readonly string[]): void {
  const rules = [...tally.rules].sort(([, a], [, b]) => b.breaches - a.breaches);
  for (const [id, { examples }] of rules) {
    if (examples.length === 0) continue;
    out.line(out.bold(oneLine(id)));
    for (const line of examples.flatMap(describeExample)) out.line(line);
    out.line();
  }
  const rows = rules.map(([id, { breaches, conversations, ...counts }]) => {
    if (skipped.includes(id)) return [oneLine(id), "-", "-", out.dim("runs only with --judge")];
    const waits = (["confirmation", "approval"] as const).map((kind) =>
      counts[kind] > 0 ? `${plural(counts[kind], "call")} would wait for ${kind}` : "",
    );
    const note = out.dim(dotted(...waits, counts.undecided > 0 ? `${counts.undecided} undecided` : ""));
    return [oneLine(id), String(breaches), String(conversations), note];
  });
  for (const line of table([["rule", "breaches", "conversations"].map(out.dim), ...rows], [1, 2])) out.line(line);
  out.line();
  const { breaches, withBreaches, conversations, calls } = tally;
  const read = `${plural(conversations, "conversation")} (${plural(calls, "call")})`;
  if (breaches === 0 && tally.undecided > 0)
    out.line(`${out.yellow("?")} No breach found in ${read}, but not all could be checked.`);
  else if (breaches === 0) out.line(`${out.green("✓")} No breaches in ${read}.`);
  else out.line(`${out.red("✗")} ${breaches} ${breaches === 1 ? "breach" : "breaches"} in ${withBreaches} of ${read}.`);
}

function describeExample({ conversation, call, tool, message, saw = {}, error }: Example): string[] {
  const indented = (indent: string, text: string) => indent + fit(oneLine(text), Math.min(out.columns, 200) - 4);
  const values = Object.entries(saw).slice(-4);
  const details = [...values.map(([label, value]) => `${label} = ${json(value)}`), ...(error ? [error] : [])];
  return [
    indented("  ", `${conversation}, ${call === null ? "answer" : `call ${call}`}: ${tool}`),
    indented("    ", message),
    ...details.map((detail) => out.dim(indented("    ", detail))),
  ];
}
