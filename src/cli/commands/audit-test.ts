// `bylaw audit --test`.
import { type AuditOptions, auditConversation } from "../../audit/auditor.ts";
import type { Check } from "../../audit/outcomes.ts";
import { didYouMean, plural } from "../../base/text.ts";
import { auditedCheck } from "../../eval/rule-tests/audited.ts";
import type { RuleTest } from "../../eval/rule-tests/format.ts";
import { testOf } from "../../eval/rule-tests/from-call.ts";
import { usageError } from "../exit.ts";
import { clockFor, readPastRules, visitLogs } from "../past.ts";
import { printTest, tryTests } from "../print-test.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { err, json, oneLine } from "../terminal.ts";

export async function auditTest(path: string, logs: string[], flags: { test: string; now?: string }): Promise<number> {
  keepStdoutForAnswers();
  const [, id, number] = /^(.+):(\d+)$/s.exec(flags.test.trim()) ?? [];
  if (id === undefined)
    throw usageError("--test takes a conversation and a call's number, such as chat-7:2 or chats.jsonl:12:0.");
  const position = Number(number);
  const rules = await readPastRules(path, clockFor(flags.now));

  let test: RuleTest | undefined;
  let check: Check | undefined;
  /** How many calls the conversation has, once it has been seen. */
  let calls: number | undefined;
  let hint = "";
  const beforeCall: AuditOptions["beforeCall"] = async (thread, call, ports) => {
    calls = call.position + 1;
    if (call.position !== position) return;
    const past = await auditedCheck(rules.policy, thread, call, ports);
    test = await testOf(`${call.tool} in ${id}, call ${position}`, past, rules);
  };
  await visitLogs(logs, rules, async (conversation) => {
    const isWanted = String(conversation.id) === id;
    if (isWanted) calls ??= 0;
    else hint ||= didYouMean(id, [String(conversation.id)]);
    // The conversations before it matter only to limits.
    if (test || !(isWanted || rules.counts)) return [];
    const { checks } = await auditConversation(conversation, { ...rules, ...(isWanted && { beforeCall }) });
    if (isWanted) check = checks.find(({ call }) => call === position);
    return [];
  });
  if (calls === undefined) throw usageError(`--test: the logs have no conversation ${json(id)}.${hint}`);
  if (!test || !check) throw usageError(`--test: ${json(id)} has ${plural(calls, "call")}. They are counted from 0.`);
  warnOfDifference(test, check);
  return printTest(await tryTests([test], rules), path);
}

/** A test gives the verdict of a run, which cannot leave a rule undecided or let a redacted argument through. */
function warnOfDifference({ expect }: RuleTest, { invalid, outcomes }: Check): void {
  const notes = [
    ...(expect === "invalid" && !invalid
      ? ["A run would refuse this call, since an argument is redacted. Put in another value to test the rules."]
      : []),
    ...outcomes
      .filter(({ status }) => status === "undecided")
      .map(({ rule, message }) => `The audit could not decide ${rule}. ${message}`),
  ];
  for (const note of notes) err.line(err.yellow(oneLine(note)));
}
