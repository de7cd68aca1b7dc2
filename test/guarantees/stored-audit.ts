// The loop is the reference for `bylaw diff` on a store: under a run's own rules, each stored verdict is given again.
import { expect } from "vitest";
import { auditThread } from "../../src/audit/stored.ts";
import { Thread } from "../../src/log/thread.ts";

/** No count is passed and no reviewer asked, so their denials are left open. */
export async function expectStoredVerdicts(policy, store, thread: string): Promise<void> {
  const checks = await auditThread(thread, { policy, store, countedKeys: new Set(), isOwn: () => true });
  for (const name of [thread, ...new Set(checks.map(({ run }) => run).filter((run) => run.includes(".")))]) {
    const log = await store.read(name);
    // The calls of a reply that was dropped are no part of the history.
    const kept = new Set(new Thread(log).calls.map(({ id }) => id));
    for (const event of log.filter(({ call }) => kept.has(call))) {
      const wasAllowed = event.type === "call.started";
      const denier = event.type === "call.ended" && event.breach?.test !== undefined ? event.breach.rule : undefined;
      // A call that is tried again is checked as it was at its first start.
      const isFirst = log.find(({ type, call }) => type === "call.started" && call === event.call) ?? event;
      if ((!wasAllowed && !denier) || isFirst !== event) continue;
      const check = checks.find(({ run, id }) => run === event.run && id === event.call);
      const today = check?.outcomes.filter(({ status }) => status === "denied").map(({ rule }) => rule);
      const isOpen = check?.outcomes.some(({ rule, status }) => rule === denier && /^un(decided|judged)/.test(status));
      if (!isOpen)
        expect([check?.invalid, today], `the audit of ${event.call}`).toEqual([undefined, denier ? [denier] : []]);
    }
  }
}
