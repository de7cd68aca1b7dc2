// `bylaw why --test`.

import { shortPath } from "../../agent-file/read.ts";
import { testOf } from "../../eval/rule-tests/from-call.ts";
import { storedChecks } from "../../eval/rule-tests/stored.ts";
import { redactLog } from "../../redact/events.ts";
import { readThread } from "../../run/imported.ts";
import { findRun, withStore } from "../database.ts";
import { usageError } from "../exit.ts";
import { printTest, tryTests } from "../print-test.ts";
import { readRules } from "../rules.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { findCall } from "./why.ts";

export async function whyTest(
  run: string,
  path: string,
  { db, file }: { db?: string; file?: string },
): Promise<number> {
  keepStdoutForAnswers();
  const { id, parent, step, stored } = await withStore(db, async (store) => {
    const { timeline, step } = await findCall(store, run, path.trim(), db);
    const { id, parent, thread } = await findRun(store, timeline.id as string, db);
    return { id, parent, step, stored: await readThread(store, thread) };
  });
  const source = stored.filter((event) => event.type === "run.started").find((event) => event.run === id)?.source;
  const agentFile = file ?? (source && shortPath(source.file));
  if (!agentFile && parent !== undefined)
    throw usageError(`${id} is a sub-agent's run. Name its file with --file, or its parent's for an inherited guard.`);
  if (!agentFile) throw usageError(`${id} was not started from an agent file. Name the one to test with --file.`);
  const rules = { ...(await readRules(agentFile)), now: Date.now() };

  const checks = [...storedChecks(redactLog(rules.policy.redactor, stored), id, step.id)];
  if (checks.length === 0)
    throw usageError(`No rule has given a verdict on ${path} of ${run}, so there is none to test.`);
  const tests = await Promise.all(checks.map((past) => testOf(`${past.call.tool} in ${id}, ${step.id}`, past, rules)));
  return printTest(await tryTests(tests, rules), agentFile);
}
