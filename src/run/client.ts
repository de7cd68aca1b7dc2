// What is different when a client of the gateway runs some of the tools, and waits for the run within one request.
import { type Failure, failure, type Pending } from "../log/result.ts";
import type { CallState } from "../log/thread.ts";
import type { ToolChoice } from "../models/model.ts";
import type { CallOutcome } from "../tools/invoke.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import type { Run } from "./run.ts";

export const NO_APPROVER = "This call needs a person's approval, and nobody can give that in this conversation.";

/** Whether the client has asked for a call. That lapses at a denial, since the model may then have to answer. */
export function mustCall({ agent, thread }: Run): boolean {
  const choice = agent.client?.toolChoice ?? "auto";
  if (choice === "auto" || choice === "none") return false;
  return !thread.calls.slice(thread.run.firstOwnCall).some(({ outcome }) => outcome === "denied");
}

export function clientsChoice(run: Run): ToolChoice {
  const choice = run.agent.client?.toolChoice ?? "auto";
  return choice === "none" || mustCall(run) ? choice : "auto";
}

/** What to tell a model that has answered where the client wants a call. Not every model can be forced. */
export function askForCall({ agent }: Run): string {
  const theirs = [...agent.tools.values()].filter(({ definition }) => !definition.run).map(({ alias }) => alias);
  return `That answer was not accepted. Call ${(agent.client?.allowedTools ?? theirs).join(" or ")}.`;
}

/** Why a call cannot be made in this reply. The client's calls run only after the run has ended. */
export function outOfTurn(
  { agent, thread }: Run,
  call: CallState,
  { alias, definition }: ReadyTool,
): CallOutcome | undefined {
  if (!agent.client) return undefined;
  const { toolChoice, allowedTools, parallelCalls } = agent.client;
  if (!definition.run && toolChoice === "none")
    return { outcome: "cancelled", error: "Tools are off. Answer in text." };
  if (!definition.run && allowedTools && !allowedTools.includes(alias))
    return { outcome: "cancelled", error: `This tool is off for now. You may call ${allowedTools.join(" or ")}.` };
  if (!definition.run && parallelCalls) return undefined;
  const ahead = thread.calls.slice(thread.run.firstOwnCall, call.position).find(({ tool, running }) => {
    const other = agent.tools.get(tool)?.definition;
    return running && other?.run === null && !(other.readOnly && definition.readOnly);
  });
  return ahead && { outcome: "cancelled", error: `This call had to wait for ${ahead.tool}. Send it again.` };
}

/** The ending in place of a pause. */
export function cannotWait(pending: readonly Pending[]): Failure {
  const unknown = pending.find(({ kind }) => kind === "unknown");
  if (unknown)
    return failure("failed", "outcome_unknown", `A call of ${unknown.tool} may or may not have taken effect.`);
  return failure("rejected", "approval_needed", "A sub-agent's call needs a person's approval. Use the Run API.");
}
