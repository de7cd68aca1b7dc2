// What is different when a client of the gateway runs some of the tools, and waits for the run within one request.
import { type Failure, failure, type Pending } from "../log/result.ts";
import type { CallState } from "../log/thread.ts";
import type { ToolChoice } from "../models/model.ts";
import type { CallOutcome } from "../tools/invoke.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import type { Run } from "./run.ts";

export const NO_APPROVER = "This call needs a person's approval, and nobody can give that in this conversation.";

/** Forcing stops once the model has been heard, since after a denial it may need a look-up, or have to answer. */
export function clientsChoice({ agent, thread }: Run): ToolChoice {
  const choice = agent.client?.toolChoice ?? "auto";
  const holds = choice === "none" || thread.run.steps === 0 || thread.calls.at(-1)?.outcome === "invalid";
  return holds ? choice : "auto";
}

/** Why a call cannot be made in this reply. The client's calls run only after the run has ended. */
export function outOfTurn({ agent, thread }: Run, call: CallState, { definition }: ReadyTool): CallOutcome | undefined {
  if (!agent.client) return undefined;
  const { toolChoice, parallelCalls } = agent.client;
  if (!definition.run && toolChoice === "none")
    return { outcome: "cancelled", error: "Tools are off. Answer in text." };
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
