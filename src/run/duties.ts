// Sees that owed calls get made: by the runtime where it has every argument, else by the model.
import { clip } from "../base/text.ts";
import { describeOwed, findOwed, type Owed } from "../check/duties.ts";
import { planDuties } from "../check/plan.ts";
import { aliasOf } from "../check/policy.ts";
import { failure } from "../log/result.ts";
import { owedKey } from "../log/thread.ts";
import type { ToolChoice } from "../models/model.ts";
import { proposeCall } from "./call.ts";
import { callLimit } from "./limits.ts";
import { portsOf } from "./ports.ts";
import type { Run } from "./run.ts";
import { Schedule } from "./schedule.ts";
import { end, type Step } from "./step.ts";

export async function meetDuties(run: Run): Promise<Step> {
  const { agent, journal, thread } = run;
  const { owed, unlogged } = await findOwed(agent.policy, thread, portsOf(run, journal));
  if (journal.abortReason) return end(journal.abortReason);
  for (const { rule, error, isErrorSecret } of owed) {
    if (isErrorSecret)
      journal.record({ type: "warning", code: "duty_failed", message: `The duty "${rule}" failed. ${error}` });
  }
  const plan = planDuties(agent.policy, thread, owed);
  if (plan.outcome === "failed") return end(failure("rejected", "duty_failed", plan.message));
  const overLimit = callLimit(run, plan.byRuntime.length);
  if (overLimit) return end(overLimit);

  for (const duty of unlogged()) journal.record(duty);
  if (plan.byRuntime.length === 0) return { next: "answer", owed, forced: plan.byModel };
  const calls = plan.byRuntime.map(({ tool, args, rule, trigger, secretArgs }) => {
    const withheld = agent.policy.tools.get(tool)?.definition.hidden ? "call" : secretArgs && "args";
    return proposeCall(run, { tool, args, by: "runtime", rule, trigger, ...(withheld && { withheld }) });
  });
  return { next: "calls", schedule: Schedule.of(run, calls) };
}

/** Tells the model of each owed call once. After that, only a rejected answer reminds it. */
export function tellOfDuties({ agent, journal, thread }: Run, owed: readonly Owed[]): void {
  const news = owed.filter((each) => !thread.run.told.has(owedKey(each)));
  if (news.length === 0) return;
  const text = clip(describeOwed(agent.policy, news), agent.limits.resultChars);
  journal.record({ type: "note", reason: "duty", text, owed: news.map(owedKey) });
}

/** Forces an owed call. After a failed call any tool will do, since a look-up may have to come first. */
export function choiceFor({ agent, thread }: Run, owed: readonly Owed[]): ToolChoice {
  if (thread.calls.length > thread.run.firstCall && thread.calls.at(-1)?.outcome !== "ok") return "required";
  return owed.map(({ tool, args }) => ({ name: aliasOf(agent.policy, tool), args }));
}
