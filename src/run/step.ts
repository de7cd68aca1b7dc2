// The states of the loop. Each step does its work, and gives the next one.
import type { Owed } from "../check/duties.ts";
import type { Ending } from "../log/result.ts";
import type { Schedule } from "./schedule.ts";

/** `owed` is every call that is still owed, and `forced` those of them that the model is told to make. */
export type Step =
  | { next: "calls"; schedule: Schedule }
  | { next: "duties" }
  | { next: "answer" | "ask"; owed: readonly Owed[]; forced: readonly Owed[] }
  | { next: "end"; ending: Ending };

export type ModelStep = Extract<Step, { owed: unknown }>;

export function end(ending: Ending): Step {
  return { next: "end", ending };
}
