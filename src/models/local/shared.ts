// One engine for each model file, shared by every agent of the process. Requests take turns on it.
import type { Engine, EngineOptions } from "./engine.ts";

/** A reference to a shared engine, which is loaded for the first job and freed when the last claim is released. */
export type Claim = {
  /** Runs `job` once all earlier jobs have ended. */
  queue<T>(job: (engine: Engine) => Promise<T>, signal: AbortSignal): Promise<T>;
  release(): Promise<void>;
};

type Slot = { claims: number; lastJob: Promise<unknown>; engine?: Engine };

const slots = new Map<string, Slot>();

export function claimEngine(options: EngineOptions): Claim {
  const key = JSON.stringify(options);
  const slot = slots.get(key) ?? { claims: 0, lastJob: Promise.resolve() };
  slots.set(key, slot);
  slot.claims++;
  return {
    queue(job, signal) {
      const result = slot.lastJob.then(async () => {
        signal.throwIfAborted();
        slot.engine ??= await (await import("./engine.ts")).loadEngine(options);
        return job(slot.engine);
      });
      slot.lastJob = result.catch(() => {});
      return result;
    },
    async release() {
      if (--slot.claims > 0) return;
      slots.delete(key);
      await slot.lastJob;
      await slot.engine?.close();
    },
  };
}
