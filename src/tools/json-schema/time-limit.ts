// Someone else's schema can take any time to apply: a pattern may backtrack, and references may multiply.
// The validator is synchronous, so nothing else in the process would run meanwhile.
import type { Context, Script } from "node:vm";

const FIRST_LIMIT_MS = 200;
/** For a schema that has run out of time before, so that a long history of such values is not much slower than one. */
const LATER_LIMIT_MS = 20;
/** A large value gets more time. The validator reads several times this much in a millisecond. */
const CHARS_PER_MS = 2000;
/** After this much work, other requests get their turn. */
const YIELD_AFTER_MS = 10;

/** Gives the result of `work` on input of that many `chars`, or `undefined` if it was stopped. */
export type TimeLimit = <T>(chars: number, work: () => T) => Promise<T | undefined>;

export function timeLimit(): TimeLimit {
  let baseMs = FIRST_LIMIT_MS;
  return async (chars, work) => {
    const limitMs = baseMs + Math.ceil(chars / CHARS_PER_MS);
    const started = process.cpuUsage();
    while (true) {
      const result = runFor(limitMs, work);
      const { user, system } = process.cpuUsage(started);
      const usedMs = (user + system) / 1000;
      // The limit is on the clock. On a busy machine it may pass while the work has hardly run.
      if (result === undefined && usedMs < limitMs / 2) continue;
      if (result === undefined) baseMs = LATER_LIMIT_MS;
      if (usedMs > YIELD_AFTER_MS) await new Promise(setImmediate);
      return result;
    }
  };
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
