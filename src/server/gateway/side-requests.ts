// Clients send requests with no tools beside their agent's own, to title or summarise a chat. No model could meet a duty
// on the client's tools in one of those, and no call of them could be handed over.
import { startsRun } from "../../check/import.ts";
import type { Policy } from "../../check/policy.ts";
import type { Warning } from "../../log/events.ts";
import type { ClientRequest } from "../../models/server/codec.ts";
import { Rulebook } from "../../rules/rulebook.ts";
import type { CompiledAgent } from "../../run/compiled.ts";
import { type HiddenTurn, handedOverIn } from "./hidden-turns.ts";

/** Whether this is such a request, and the paused turn holds a call for the client. It must leave that turn alone. */
export function isSideRequestTo(paused: HiddenTurn, { tools }: ClientRequest, offered: Policy): boolean {
  return tools.length === 0 && handedOverIn(paused).some(({ tool }) => !offered.tools.has(tool));
}

/**
 * For such a request, the agent without what only the client's tools could give: the duties on them that every run
 * starts with, and `outputFrom`. A request that takes its tools away after calls were made is held to everything.
 */
export function forSideRequest(
  agent: CompiledAgent,
  { tools, messages }: ClientRequest,
): { agent: CompiledAgent; warnings: Warning[] } {
  const { policy } = agent;
  const { rules } = policy;
  const hasCalls = messages.slice(messages.findLastIndex(startsRun) + 1).some(({ role }) => role === "tool");
  const skipped = rules.duties.filter(({ tool, isTrigger }) => !isTrigger && !policy.tools.has(tool));
  const skipsOutput = rules.output !== undefined && policy.tools.size === 0;
  if (tools.length > 0 || hasCalls || (skipped.length === 0 && !skipsOutput)) return { agent, warnings: [] };

  const duties = rules.duties.filter((duty) => !skipped.includes(duty));
  const lighter = new Rulebook({ ...rules, duties, output: skipsOutput ? undefined : rules.output });
  const names = [...skipped.map(({ id }) => `"${id}"`), ...(skipsOutput ? ["outputFrom"] : [])];
  return {
    agent: { ...agent, policy: { ...policy, rules: lighter, ...(skipsOutput && { output: undefined }) } },
    warnings: [
      { code: "duty_skipped", message: `The request has no tools, so it is not held to ${names.join(", ")}.` },
    ],
  };
}
