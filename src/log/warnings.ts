import type { Warning } from "./events.ts";

/** Whether a warning means that a rule may not be holding, so that operators must not overlook it. */
export function isGrave({ code }: Pick<Warning, "code">): boolean {
  return code === "calls_as_text" || code === "tool_absent" || code === "answer_unchecked";
}
