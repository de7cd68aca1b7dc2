// What a proxy can keep of an agent's rules. It sees tool calls, and never the conversation that they come from.
import type { Fault } from "../../base/errors.ts";
import type { Policy } from "../../check/policy.ts";
import type { Duty } from "../../rules/duties.ts";
import { callsFunction, type Uses } from "../../rules/expressions.ts";
import { CONVERSATION } from "../../rules/frame.ts";
import { ANSWER, type Guard } from "../../rules/guards.ts";
import type { CompiledAgent } from "../../run/compiled.ts";
import { guardsWithin } from "../../run/sub-agent.ts";
import type { ReadyTool } from "../../tools/toolbox.ts";

const UNSEEN = "which an MCP proxy never sees";

/** A fault for each part of the agent that would not hold behind a proxy. */
export function proxyFaults({ options, policy }: CompiledAgent): Fault[] {
  const { guards, duties } = policy.rules;
  const reasons = new Map([
    ...guards.map((guard) => [guard.id, objectionToGuard(guard)] as const),
    ...duties.map((duty) => [duty.id, objectionToDuty(duty)] as const),
  ]);
  const faults = (options.rules ?? []).flatMap(({ id }, i): Fault[] => {
    const reason = reasons.get(id);
    return reason ? [{ path: ["rules", i], message: `"${id}" ${reason}` }] : [];
  });
  if (policy.principles.length > 0) faults.push({ path: ["principles"], message: `These bind answers, ${UNSEEN}.` });
  // A sub-agent has an input and replies of its own, but takes the user's words from the run above it.
  for (const guard of guardsWithin(policy).filter((each) => !guards.includes(each))) {
    const reason = objectionToReading(guard, ["said", "lastAnswer"]);
    if (reason) faults.push({ path: ["tools"], message: `A sub-agent's rule "${guard.id}" ${reason}` });
  }
  for (const { name, kind } of policy.tools.values()) {
    const message = 'has only a schema, so an MCP proxy cannot run it. Take it from a "module" or an "mcp" server.';
    if (kind === "external") faults.push({ path: ["tools", name], message });
  }
  return faults;
}

function objectionToGuard(guard: Guard): string | undefined {
  return guard.on.includes(ANSWER) ? `binds answers, ${UNSEEN}.` : objectionToRule(guard);
}

function objectionToDuty(duty: Duty): string | undefined {
  if (!duty.isTrigger) return `is owed for each of the user's messages, ${UNSEEN}. Give it an "after".`;
  if (duty.complete) return objectionToRule(duty);
  return (
    `leaves its call of ${duty.tool} to the model, and an MCP proxy cannot make a model call. ` +
    'Give every required argument in "args" or "with", so that the proxy makes the call. For none, write "args: {}".'
  );
}

function objectionToRule(rule: Guard | Duty): string | undefined {
  if (rule.setting.runOnly && readsCalls(rule)) {
    return `has "scope: run", so it starts again at each of the user's messages, ${UNSEEN}. Without that, it spans the connection.`;
  }
  return objectionToReading(rule, CONVERSATION);
}

function objectionToReading(uses: Uses, names: readonly string[]): string | undefined {
  const name = names.find((each) => callsFunction(uses, each) || uses.variables?.includes(each));
  return name && `uses "${name}", and so needs the conversation, ${UNSEEN}.`;
}

function readsCalls(uses: Uses): boolean {
  return uses.reads === "everything" || uses.reads.size > 0 || callsFunction(uses, "exposed");
}

/** Whether any rule depends on the calls that came before, so that a client's requests must share a thread. */
export function needsThread({ rules }: Policy): boolean {
  return [...rules.guards, ...rules.duties].some(readsCalls);
}

export function triggersDuty({ rules }: Policy, tool: string): boolean {
  return rules.duties.some(({ isTrigger }) => isTrigger?.(tool));
}

/** Whether a call changes nothing, needs nobody, and comes out the same whatever calls came before it. */
export function isIndependentRead(policy: Policy, tool: ReadyTool): boolean {
  const isPlain = (guard: Guard): boolean => (guard.kind === "require" || guard.kind === "limit") && !readsCalls(guard);
  const isRead = tool.kind === "local" && tool.definition.readOnly === true;
  return isRead && !triggersDuty(policy, tool.name) && policy.rules.on(tool).guards.every(isPlain);
}
