import { setTimeout } from "node:timers/promises";
import { hasCode } from "../base/errors.ts";

/** A follower can read of a pause or an ending a moment before its writer lets go of the thread. */
export async function onceReleased<T>(write: () => Promise<T>): Promise<T> {
  for (let wait = 10; ; wait *= 2) {
    try {
      return await write();
    } catch (error) {
      if (!hasCode(error, "thread_busy") || wait > 1000) throw error;
      await setTimeout(wait);
    }
  }
}
