// Decides one call. It meets, in order: its schema, `require` rules, `judge` rules, and `approve` rules.
import { equal } from "../base/json.ts";
import type { Approval, CallState } from "../log/call-state.ts";
import type { Breach } from "../log/events.ts";
import type { History } from "../log/history.ts";
import type { Guard } from "../rules/guards.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import { type Arguments, argumentsOf, keepsEdit } from "./arguments.ts";
import type { Policy } from "./policy.ts";
import { askJudges, type Ports, type Remarks } from "./ports.ts";

/** A call that has passed its schema. */
export type ValidCall = Arguments & { tool: ReadyTool };

/** The rules that a person has yet to approve the call under, with their messages and their shortest expiry. */
export type Hold = { rules: string[]; message?: string; expiresMs?: number };

export type CallVerdict = Remarks &
  (
    | { outcome: "invalid"; message: string }
    /** `hold` is the approval that the call would need if the denial went away. */
    | { outcome: "denied"; call: ValidCall; breach: Breach; hold?: Hold }
    | { outcome: "held"; call: ValidCall; hold: Hold }
    | { outcome: "allowed"; call: ValidCall }
  );

const NO_APPROVER = "This call needs a person's approval, and nobody can give that in this conversation.";
const EDIT_CHANGED = "The tool's schema changed the edited arguments. These are the ones that the tool would get.";

/** Reads only the calls before `call`. Approvals that the call already has count, if they are for its arguments. */
export async function checkCall(policy: Policy, history: History, call: CallState, ports: Ports): Promise<CallVerdict> {
  const tool = policy.tools.get(call.tool);
  const parsed = tool ? await argumentsOf(tool, call) : { problem: unknownTool(policy, call.tool) };
  const remarks: Remarks = { at: ports.now(), warnings: [], undecided: [] };
  if ("problem" in parsed) return { outcome: "invalid", message: parsed.problem, ...remarks };

  const valid = { tool: tool as ReadyTool, ...parsed };
  const subject = { id: call.id, tool: call.tool, position: call.position, ...parsed };
  let report = policy.rules.check(history, subject, remarks.at);
  let breach = report.denial;
  if (report.judges.length > 0) {
    breach = await askJudges(report.judges, { call: subject }, ports.judge, remarks);
    // Judging takes time, and rules may read the clock.
    remarks.at = ports.now();
    if (!breach) report = policy.rules.check(history, subject, remarks.at);
    breach ??= report.denial;
  }
  remarks.warnings.unshift(...report.warnings);

  const hold = holdFor(call, valid, report.approvals);
  if (hold && ports.canAskPerson === false) breach ??= { rule: hold.rules[0] as string, message: NO_APPROVER };
  if (breach) return { outcome: "denied", call: valid, breach, hold, ...remarks };
  return hold ? { outcome: "held", call: valid, hold, ...remarks } : { outcome: "allowed", call: valid, ...remarks };
}

function unknownTool({ names }: Policy, tool: string): string {
  return `There is no tool named ${JSON.stringify(tool)}. The tools are: ${[...names.keys()].join(", ") || "none"}.`;
}

function holdFor({ approvals }: CallState, call: ValidCall, guards: readonly Guard[]): Hold | undefined {
  const valid = approvals.filter((approval) => covers(approval, call));
  const unmet = guards.filter(({ id }) => !valid.some(({ rules }) => rules.includes(id)));
  // What a person approved is not what would run, so they are asked again even if no rule applies any more.
  const outdated = valid.length === 0 ? approvals.at(-1) : undefined;
  if (unmet.length === 0 && !outdated) return undefined;

  const rules = unmet.length > 0 ? unmet.map(({ id }) => id) : [...(outdated?.rules ?? [])];
  const message = [outdated?.isEdit && EDIT_CHANGED, ...unmet.map((guard) => guard.message)].filter(Boolean).join(" ");
  const expiresMs = Math.min(...unmet.map((guard) => guard.expiresMs ?? Infinity));
  return { rules, ...(message && { message }), ...(expiresMs < Infinity && { expiresMs }) };
}

/** An approver who wrote the arguments also accepts the defaults that the schema adds to them. */
function covers(approval: Approval, { tool, args }: ValidCall): boolean {
  return approval.isEdit ? keepsEdit(tool, args, approval.args) : equal(args, approval.args);
}
