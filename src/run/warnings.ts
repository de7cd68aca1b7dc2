import type { Breach, Warning } from "../log/events.ts";
import type { Recorder, Run } from "./run.ts";

/** Logs the breaches of rules with `mode: warn`, by an answer or by `call`. */
export function logWarnings({ agent }: Run, log: Recorder, breaches: readonly Breach[], call?: string): void {
  const policy = agent.policy.version.hash;
  for (const breach of breaches) log.record({ type: "warning", ...warningOf(breach), policy, ...(call && { call }) });
}

export function warningOf(breach: Breach): Warning & { breach: Breach } {
  const message = `The rule "${breach.rule}" is broken, and only warns: ${breach.message}`;
  return { code: "rule_breached", message, breach };
}
