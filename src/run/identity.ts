// Whose run it is. Agents may share a store, and a run that another agent took up would go on under the wrong rules.
import { BylawError } from "../base/errors.ts";
import { fingerprint } from "../base/hash.ts";
import type { Policy } from "../check/policy.ts";
import type { Definition, RunStarted } from "../log/events.ts";
import { SUB_AGENT } from "../tools/toolbox.ts";
import type { AgentOptions } from "./options.ts";

/** What a run has logged of its agent. Only an agent with no name logs its `definition`. */
type LoggedIdentity = Pick<RunStarted, "agent" | "source" | "definition">;

export type Identity = LoggedIdentity & Required<Pick<RunStarted, "definition">> & { hasModel: boolean };

type ClaimedRun = LoggedIdentity & Pick<RunStarted, "kind">;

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
  const subAgents: [string, Definition][] = [];
  const tools = [...policy.tools.values()].map(({ name, definition, fingerprint }) => {
    const inner = (definition as { [SUB_AGENT]?: { identity: Identity } })[SUB_AGENT]?.identity;
    if (inner) subAgents.push([name, inner.definition]);
    return [name, fingerprint, inner?.agent, inner?.definition.hash];
  });
  const { name: agent, instructions, rules, outputFrom } = options;
  const hash = fingerprint([instructions, tools, rules, options.let, outputFrom, policy.principles]);
  const nested = subAgents.length > 0 && { subAgents: Object.fromEntries(subAgents) };
  const definition = { hash, guards: policy.rules.guards.map(({ id }) => id), ...nested };
  return { agent, source, definition, hasModel: options.model !== undefined };
}

export function toLogged({ agent, source, definition }: Identity): LoggedIdentity {
  return agent === undefined ? { agent, source, definition } : { agent, source };
}

/**
 * Whether the agent may take the run's calls for its own, as the gateway does with an earlier request's. Only a name
 * rules that out: an edited agent that lost sight of its calls would make them again.
 */
export function mayHaveMade(agent: Identity, run: Pick<RunStarted, "agent">): boolean {
  return run.agent === undefined || run.agent === agent.agent;
}

/** Only the caller who started a run may answer its questions. Where either has no name, this cannot tell them apart. */
export function isOwnCaller(run: Pick<RunStarted, "owner">, name: string | undefined): boolean {
  return run.owner === undefined || name === undefined || run.owner === name;
}

/** Throws `wrong_agent` unless the agent may drive the run. */
export function assertOwner(agent: Identity, run: ClaimedRun & { id: string }, claim: Claim): void {
  const mismatch = mismatchOf(agent, run, claim);
  const hint = claim === "worker" ? " Give each agent a task queue of its own." : "";
  if (mismatch) throw new BylawError("wrong_agent", `${run.id} ${mismatch}${hint}`);
}

/** Why the agent may not drive the run, as words to follow the run's name. */
export function mismatchOf(agent: Identity, run: ClaimedRun, claim: Claim): string | undefined {
  if (!agent.hasModel && run.kind === undefined) return "needs a model, and this agent has none.";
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

  const missing = missingGuards(run.definition, agent.definition, claim);
  if (missing.length > 0) {
    return (
      `was started by an agent with no name, under guards that this one lacks: ${missing.join(", ")}. ` +
      'If it is the same agent, keep them with "when: false" until its runs have ended, and give it a name.'
    );
  }
  if (claim !== "recovery" || run.definition.hash === agent.definition.hash) return undefined;
  return "was started by an agent with no name, and other instructions, tools or rules. If it is the same agent, resume it by its id.";
}

/** A sub-agent's are given as `tool/guard`. A program may have replaced an agent's guards, but not dropped them all. */
function missingGuards(then: Definition, now: Definition, claim: Claim): string[] {
  const own = claim === "program" && now.guards.length > 0 ? [] : then.guards.filter((id) => !now.guards.includes(id));
  const nested = Object.entries(now.subAgents ?? {}).flatMap(([tool, inner]) => {
    const earlier = then.subAgents?.[tool];
    return earlier ? missingGuards(earlier, inner, claim).map((id) => `${tool}/${id}`) : [];
  });
  return [...own, ...nested];
}
