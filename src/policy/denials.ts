// The result that a model gets for a call that did not run, and by which later checks know that call.
import type { CallPart } from "../log/messages.ts";

const LEAD = "Denied, not run";

/** `id` is the call's in the caller's conversation. */
export function deniedResult(id: string | undefined, message: string): string {
  return id ? `${LEAD} (${id}): ${message}` : `${LEAD}: ${message}`;
}

/**
 * A tool may pass on a stranger's text, which could pose as a denial to hide that the call ran. So only a result
 * that has the call's own id counts as one, and any other that looks like one counts as a call that failed.
 */
export function readDenial({ providerId }: CallPart, text: string): "denied" | "failed" | undefined {
  if (!text.startsWith(LEAD)) return undefined;
  return providerId && text.startsWith(deniedResult(providerId, "")) ? "denied" : "failed";
}
