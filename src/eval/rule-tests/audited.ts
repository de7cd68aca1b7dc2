// Checks a call from a log as the audit does, and notes what a test needs to repeat that check.
import { equal, type JsonObject } from "../../base/json.ts";
import { parseArguments } from "../../check/arguments.ts";
import type { Policy } from "../../check/policy.ts";
import type { Ports } from "../../check/ports.ts";
import type { CallState } from "../../log/call-state.ts";
import type { Thread } from "../../log/thread.ts";
import { expectationOf, type FreshRead } from "./format.ts";
import type { PastCheck } from "./from-call.ts";
import { verdictOnCall } from "./verdict.ts";

export async function auditedCheck(policy: Policy, thread: Thread, call: CallState, ports: Ports): Promise<PastCheck> {
  const fresh: FreshRead[] = [];
  const counts: PastCheck["counts"] = [];
  const { outcome, reasons, warnings } = await verdictOnCall(policy, thread, call, {
    ...ports,
    async used(limit) {
      const used = await ports.used?.(limit);
      if (used !== undefined) counts.push({ ...limit, used });
      return used;
    },
    // The latest logged try stands in for a read. A test does that by itself only for a tool with no code.
    async read({ tool, args }) {
      const parsed = await parseArguments(tool, args);
      const logged = thread
        .callsTo(tool.name)
        .findLast((each) => each.position < call.position && "args" in parsed && equal(each.args, parsed.args));
      if (tool.kind !== "local" || logged?.outcome !== "ok") return undefined;
      fresh.push({ tool: tool.name, args: args as JsonObject, result: logged.result });
      return { result: logged.result };
    },
  });
  const expect = expectationOf(
    outcome,
    reasons.map(({ rule }) => rule),
    warnings.map(({ rule }) => rule),
  );
  return { thread, call, at: ports.now(), fresh, counts, expect };
}
