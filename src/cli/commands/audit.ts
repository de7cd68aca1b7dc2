import { writeFile } from "node:fs/promises";
import { auditConversation } from "../../audit/auditor.ts";
import { coverageOf } from "../../audit/coverage.ts";
import { Tally } from "../../audit/tally.ts";
import { messageOf } from "../../base/errors.ts";
import { resolveModel } from "../../models/resolve.ts";
import type { Reviewer } from "../../review/reviewer.ts";
import { reviewerSettingsOf } from "../../run/compiled.ts";
import type { AgentOptions } from "../../run/options.ts";
import { describeAudit, describeGaps } from "../audit-report.ts";
import { EXIT, usageError } from "../exit.ts";
import { clockFor, readPastRules, visitLogs } from "../past.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { clearStatus } from "../status.ts";
import { err, json, out } from "../terminal.ts";

type Flags = { now?: string; json?: boolean; judge?: boolean; coverage?: string };

export async function audit(path: string, logs: string[], flags: Flags): Promise<number> {
  keepStdoutForAnswers();
  const { options, ...how } = await readPastRules(path, clockFor(flags.now), flags.judge);
  const { policy } = how;
  const { rules = [] } = options;
  if (rules.length === 0) throw usageError(`${path} has no rules to try. Add some under "rules".`);
  // A path that cannot be written should not come to light only after a long audit.
  if (flags.coverage !== undefined) await writeCoverage(flags.coverage, "", "a");
  const reviewer = flags.judge && rules.some((rule) => "judge" in rule) ? reviewerOf(options) : undefined;

  const tally = new Tally(rules.map(({ id }) => id));
  const unread = await visitLogs(logs, how, async (conversation) => {
    const audited = await auditConversation(conversation, { ...how, reviewer });
    tally.add(conversation, audited);
    for (const { call, tool, rule, message } of flags.json ? audited.findings : []) {
      clearStatus();
      out.line(json({ conversation: conversation.id, call, tool, rule, message }));
    }
    return audited.checks;
  }).finally(() => Promise.all(reviewer?.models.map((model) => model.close?.()) ?? []));

  if (flags.json) for (const line of describeGaps(tally, policy, err)) err.line(line);
  else if (tally.conversations > 0) out.line(describeAudit(tally, policy, unread).join("\n"));
  if (flags.coverage !== undefined)
    await writeCoverage(flags.coverage, `${json({ ...coverageOf(tally, policy), unread }, 2)}\n`, "w");
  return unread > 0 ? EXIT.usage : tally.breaches > 0 ? EXIT.failed : EXIT.done;
}

async function writeCoverage(path: string, text: string, flag: "a" | "w"): Promise<void> {
  await writeFile(path, text, { flag }).catch((error: unknown) => {
    throw usageError(`--coverage: cannot write ${path}: ${messageOf(error)}`);
  });
}

function reviewerOf(options: AgentOptions): Reviewer {
  const key = options.reviewer === undefined ? "model" : "reviewer";
  const models = [options[key] ?? []].flat().map((choice) => resolveModel(choice, [key]));
  const settings = reviewerSettingsOf(options);
  return { models, settings, signal: new AbortController().signal, idleTimeoutMs: options.limits?.idleTimeoutMs };
}
