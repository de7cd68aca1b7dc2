// Runs a case once, in a thread of its own, and answers its approvals. The tools really run.
import type { RunEvent } from "../log/events.ts";
import type { Decision, Result } from "../log/result.ts";
import type { Agent } from "../run/options.ts";
import type { Case } from "./cases.ts";
import { grade, type Reason } from "./grade.ts";

export type Trial = { passed: boolean; reasons: Reason[]; ms: number; result: Result };

export async function runTrial(agent: Agent, subject: Case, signal: AbortSignal): Promise<Trial> {
  const began = Date.now();
  const started = new Set<string>();
  const follow = async (events: AsyncIterable<RunEvent>): Promise<Result> => {
    for await (const event of events) {
      if (event.type === "call.started") started.add(event.call);
      if (event.type === "run.ended") return event.result;
    }
    throw new Error("The run's events stopped before its ending.");
  };

  const { input, context, principles, approvals } = subject;
  let result = await follow(agent.stream(input, { context, principles, signal }));
  for (let decisions = decide(result, approvals); decisions; decisions = decide(result, approvals)) {
    result = await follow(agent.resumeStream(result.id, { decisions, signal }));
  }
  const reasons = grade(subject, result, started);
  return { passed: reasons.length === 0, reasons, ms: Date.now() - began, result };
}

/** Nothing, unless the run waits for an approval that the case answers. */
function decide(result: Result, approvals: Case["approvals"]): Record<string, Decision> | undefined {
  if (result.status !== "paused") return undefined;
  const decisions = result.pending.flatMap(({ call, tool, kind }): [string, Decision][] => {
    const answer = kind === "approval" && (typeof approvals === "object" ? approvals[tool] : approvals);
    if (answer === "approve") return [[call, { approve: true }]];
    return answer === "deny" ? [[call, { deny: "" }]] : [];
  });
  return decisions.length > 0 ? Object.fromEntries(decisions) : undefined;
}
