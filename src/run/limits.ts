// The limits that end a run.
import { canonical } from "../base/json.ts";
import { MAX_FAILURES } from "../check/duties.ts";
import type { Policy } from "../check/policy.ts";
import type { CallState } from "../log/call-state.ts";
import { type Failure, failure } from "../log/result.ts";
import type { Model } from "../models/model.ts";
import { costOf, inheritPrices, type Prices } from "../models/prices.ts";
import type { Run } from "./run.ts";
import { subAgentsOf } from "./sub-agent.ts";

/** Whether the calls so far, with `more` to come, end the run. */
export function callLimit({ agent, thread }: Run, more: number): Failure | undefined {
  const { calls } = agent.limits;
  if (thread.calls.length - thread.run.firstOwnCall + more > calls) {
    return failure("limit", "max_calls", `The run needs more than ${calls} calls (limits.calls).`);
  }
  // A model that the user has written to since is not going round in circles by itself.
  const first = Math.max(thread.run.firstOwnCall, thread.run.userReplies.at(-1)?.position ?? 0);
  return repeatedFailure(thread.calls, first);
}

/**
 * The model is going round in circles if its latest calls have all failed, and each of them `MAX_FAILURES` times, in
 * whatever order. A success is progress, and so is trying something new.
 */
function repeatedFailure(calls: readonly CallState[], first: number): Failure | undefined {
  const failures = new Map<string, number>();
  let exhausted = 0;
  for (let i = calls.length - 1; i >= first; i--) {
    const call = calls[i] as CallState;
    if (call.by !== "model" || call.outcome === "ok") break;
    const key = canonical([call.tool, call.proposal.args]);
    const count = (failures.get(key) ?? 0) + 1;
    failures.set(key, count);
    if (count !== MAX_FAILURES || ++exhausted < failures.size) continue;
    const rule = call.rule ? ` (rule "${call.rule}")` : "";
    const how = exhausted === 1 ? "running" : "among other repeated failures";
    const message = `The same call of ${call.tool} failed ${MAX_FAILURES} times ${how}${rule}: ${call.error}`;
    return failure("limit", "repeated_failure", message);
  }
  return undefined;
}

/** Whether the run may not ask the model again. */
export async function requestLimit({ agent, thread, models }: Run): Promise<Failure | undefined> {
  const { steps, tokens = Infinity, cost } = agent.limits;
  const { usage, knownCost } = thread.run;
  if (thread.run.steps >= steps) {
    return failure("limit", "max_steps", `The model gave no accepted answer in ${steps} requests (limits.steps).`);
  }
  if (usage.input + usage.output >= tokens) {
    const message = `The run has used ${usage.input + usage.output} of ${tokens} tokens (limits.tokens).`;
    return failure("limit", "max_tokens", message);
  }
  if (cost === undefined || !agent.prices) return undefined;
  if (knownCost > 0 && knownCost >= cost) {
    return failure("limit", "max_cost", `The run has cost $${knownCost.toFixed(4)} of $${cost} (limits.cost).`);
  }
  const own = [...models.map((candidate) => candidate.model), ...agent.reviewers];
  const unpriced = await findUnpriced(own, agent.policy, agent.prices);
  if (!unpriced) return undefined;
  return failure("failed", "price_unknown", `limits.cost needs the price of ${unpriced.id}. Add it to "prices".`);
}

/** The first model with no price, among an agent's own and those of its sub-agents. */
async function findUnpriced(models: readonly Model[], policy: Policy, prices: Prices): Promise<Model | undefined> {
  for (const model of models) {
    if ((await costOf(prices, model.id, { input: 0, output: 0, cached: 0 })) === undefined) return model;
  }
  for (const sub of subAgentsOf(policy)) {
    const unpriced = await findUnpriced(sub.models, sub.policy, inheritPrices(sub.prices, prices) ?? prices);
    if (unpriced) return unpriced;
  }
  return undefined;
}
