// Whose run it is. Agents may share a store, and a run that another agent took up would go on under the wrong rules.
import { BylawError } from "../base/errors.ts";
import { fingerprint } from "../base/hash.ts";
import type { Policy } from "../check/policy.ts";
import type { RunStarted } from "../log/events.ts";
import type { AgentOptions } from "./options.ts";

/** What an agent logs of itself with each run. */
export type Identity = Pick<RunStarted, "agent" | "source" | "definition">;

/**
 * Who wants to drive a run. An agent with no name cannot be told for sure from an edited copy of itself, so the less
 * deliberate the claim is, the closer the match has to be.
 * - `program`: a call of `resume` or the command line names the run, and so chooses the agent for it.
 * - `worker`: a task queue brings the run. The agent's file may be in another place on each machine.
 * - `server`: an operator decides a run, in a store that several servers may share.
 * - `recovery`: a server comes across the run in the store.
 */
export type Claim = "program" | "worker" | "server" | "recovery";

export function identityOf(options: AgentOptions, policy: Policy, source: RunStarted["source"]): Identity {
  if (options.name !== undefined) return { agent: options.name, source };
  const tools = [...policy.tools.values()].map((tool) => [tool.name, tool.fingerprint]);
  const hash = fingerprint([tools, options.rules, options.let, options.outputFrom, policy.principles]);
  return { source, definition: { hash, guards: policy.rules.guardIds } };
}

/** Throws `wrong_agent` unless the agent may drive the run. */
export function assertOwner(
  agent: Identity,
  run: Identity & { id: string },
  guards: readonly string[],
  claim: Claim,
): void {
  const mismatch = mismatchOf(agent, run, guards, claim);
  const hint = claim === "worker" ? " Give each agent a task queue of its own." : "";
  if (mismatch) throw new BylawError("wrong_agent", `${run.id} ${mismatch}${hint}`);
}

function mismatchOf(agent: Identity, run: Identity, guards: readonly string[], claim: Claim): string | undefined {
  if (run.agent !== undefined) {
    return run.agent === agent.agent ? undefined : `belongs to the agent "${run.agent}". Go on with it there.`;
  }
  const isSameFile = run.source?.file === agent.source?.file;
  const needsSameFile = claim === "server" || claim === "recovery";
  if ((agent.agent !== undefined && claim !== "program") || (needsSameFile && !isSameFile)) {
    return "belongs to another agent, which has no name. Go on with it there.";
  }
  // Runs in format 1 have no `definition`.
  if ((isSameFile && run.source) || !run.definition) return undefined;

  const missing = run.definition.guards.filter((id) => !guards.includes(id));
  if (missing.length > 0 && (claim !== "program" || guards.length === 0)) {
    return (
      `was started by an agent with no name, under guards that this one lacks: ${missing.join(", ")}. ` +
      'If it is the same agent, keep them with "when: false" until its runs have ended, and give it a name.'
    );
  }
  if (claim !== "recovery" || run.definition.hash === agent.definition?.hash) return undefined;
  return "was started by an agent with no name, and other tools or rules. If it is the same agent, resume it by its id.";
}
