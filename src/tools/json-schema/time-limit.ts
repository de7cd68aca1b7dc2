// Someone else's schema can take any time to apply: a pattern may backtrack, and references may multiply.
// The validator is synchronous, so nothing else in the process would run meanwhile.
import type { Context, Script } from "node:vm";
import { IS_WORKERD } from "../../base/runtime.ts";

/** After this much work, other requests get their turn. */
const YIELD_AFTER_MS = 10;

/** The result of `work`, or `undefined` if it was stopped after `limitMs`. It may be begun more than once. */
export function withinTime<T>(limitMs: number, work: () => T): T | undefined {
  // workerd cannot interrupt code. There, the host's limit on a request's CPU time is the only one.
  if (IS_WORKERD) return work();
  const started = process.cpuUsage();
  while (true) {
    const result = runFor(limitMs, work);
    const { user, system } = process.cpuUsage(started);
    // The limit is on the clock. On a busy machine it may pass while the work has hardly run.
    if (result !== undefined || (user + system) / 1000 >= limitMs / 2) return result;
  }
}

/** As `withinTime`, for work that comes many times in a row. */
export async function inTurn<T>(limitMs: number, work: () => T): Promise<T | undefined> {
  const started = performance.now();
  const result = withinTime(limitMs, work);
  if (performance.now() - started > YIELD_AFTER_MS) await new Promise(setImmediate);
  return result;
}

let sandbox: { script: Script; context: Context } | undefined;

/** `node:vm` is used for its timeout alone, which is the one way to stop a regular expression. */
function runFor<T>(timeout: number, work: () => T): T | undefined {
  const vm = process.getBuiltinModule("node:vm");
  sandbox ??= { script: new vm.Script("work()"), context: vm.createContext() };
  sandbox.context.work = work;
  try {
    return sandbox.script.runInContext(sandbox.context, { timeout });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    sandbox.context.work = undefined;
  }
}
