import { Readable } from "node:stream";
import { auditConversation } from "../../../src/audit/auditor.ts";
import { readLogs } from "../../../src/audit/read-log.ts";
import { compilePolicy } from "../../../src/check/policy.ts";
import { jsonLines } from "../logs.ts";

const declared = { description: "", input: { type: "object" }, run: null };

export function policyOf(...rules: object[]) {
  return compilePolicy({ rules, tools: { get_order: declared, refund: declared } });
}

/** Audits logs, each a list of records, which are named `log1`, `log2` and so on. */
export async function audit(policy, ...logs: unknown[][]) {
  const files = logs.map((records, i) => ({
    name: `log${i + 1}`,
    open: () => Readable.from([Buffer.from(jsonLines(...records))]),
  }));
  const found = { ids: [], calls: 0, breaches: [], unread: [] };
  for await (const entry of readLogs(files, policy)) {
    if ("problem" in entry) {
      found.unread.push(`${entry.place}: ${entry.problem}`);
      continue;
    }
    const { checks, findings } = await auditConversation(entry, { policy, now: 0 });
    if (entry.repeated === 0) found.ids.push(entry.id);
    found.calls += checks.filter(({ call }) => call !== null).length;
    found.breaches.push(...findings.map(({ rule, call }) => `${rule} at ${call ?? "answer"}`));
  }
  return found;
}
