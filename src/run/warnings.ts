import type { Breach } from "../log/events.ts";
import type { Recorder, Run } from "./run.ts";

/** Logs the breaches of rules with `mode: warn`, by an answer or by `call`. */
export function logWarnings({ agent }: Run, log: Recorder, breaches: readonly Breach[], call?: string): void {
  const policy = agent.policy.version.hash;
  for (const breach of breaches) {
    const message = `The rule "${breach.rule}" is broken, and only warns: ${breach.message}`;
    log.record({ type: "warning", code: "rule_breached", message, breach, policy, ...(call && { call }) });
  }
}
