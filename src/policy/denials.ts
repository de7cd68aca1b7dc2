// The result that a model gets for a call that did not run, and how later checks know that call in a conversation.
import { fingerprint } from "../base/hash.ts";
import { tryParse, valueAt } from "../base/json.ts";
import { parseArguments } from "../check/arguments.ts";
import { nameOf, type Policy } from "../check/policy.ts";
import type { CallPart } from "../log/messages.ts";
import { defaultMessage } from "../rules/guards.ts";

const LEAD = "Denied, not run";
/** What a denial adds to a rule's message if a call has to be made first. */
const ADVICE = /^ Call \S+ (?:with \{.*\} first|first(?:, for a result with \{.*\})?)\.$/;
const MAX_REMEMBERED = 10_000;

/** `id` is the call's in the caller's conversation. */
export function deniedResult(id: string | undefined, message: string): string {
  return id ? `${LEAD} (${id}): ${message}` : `${LEAD}: ${message}`;
}

/** A call that was "denied" never started. One that "failed" is no success either, but counts as an attempt. */
export type DenialReader = (call: CallPart, result: string) => Promise<"denied" | "failed" | undefined>;

/** Knows a policy's denials again, also where a loop gave the model the bare `message` in place of `toolResult`. */
export class Denials {
  readonly #policy: Policy;
  /** Fingerprints of the latest messages that were given, each with its call and its caller. The oldest comes first. */
  readonly #given = new Set<string>();

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  remember(owner: string | undefined, call: CallPart, message: string): void {
    this.#given.add(this.#keyOf(owner, call, message));
    if (this.#given.size > MAX_REMEMBERED) this.#given.delete(this.#given.values().next().value as string);
  }

  /**
   * A tool may pass on a stranger's text, which could pose as a denial to hide that the call ran. So only a denial that
   * is tied to the call's own id counts as one, and any other text that looks like one counts as a failure.
   */
  readerFor(owner: string | undefined): DenialReader {
    return async (call, result) => {
      const text = unwrap(result);
      const wasGiven = (to: CallPart): boolean => this.#given.has(this.#keyOf(owner, to, text));
      if (call.providerId && (text.startsWith(deniedResult(call.providerId, "")) || wasGiven(call))) return "denied";
      const looksDenied =
        text.startsWith(LEAD) || wasGiven({ ...call, providerId: undefined }) || (await this.#couldGive(call, text));
      return looksDenied ? "failed" : undefined;
    };
  }

  /** Whether `text` is a message that any process would give this call: a rule's fixed one, or the schema's. */
  async #couldGive({ name, args }: CallPart, text: string): Promise<boolean> {
    const tool = this.#policy.tools.get(nameOf(this.#policy, name));
    if (!tool) return false;
    const guards = this.#policy.rules.on(tool).guards.filter(({ warnOnly }) => !warnOnly);
    const fixed = guards.flatMap((guard) => (guard.message ? guard.message.text || [] : defaultMessage(guard)));
    const isAdviceAfter = (start: string): boolean => text.startsWith(start) && ADVICE.test(text.slice(start.length));
    if (fixed.some((message) => text === message || isAdviceAfter(message.trimEnd()))) return true;
    const parsed = await parseArguments(tool, args);
    return "problem" in parsed && parsed.problem === text;
  }

  #keyOf(owner: string | undefined, { providerId, name, args }: CallPart, message: string): string {
    return fingerprint([owner ?? null, providerId ?? null, nameOf(this.#policy, name), args, message]);
  }
}

/** Many loops send every result as JSON, so a denial may come as a quoted string, or as the whole verdict. */
function unwrap(result: string): string {
  const value = result.startsWith('"') || result.includes('"toolResult"') ? tryParse(result) : undefined;
  const text = valueAt(value, ["toolResult"]) ?? value;
  return typeof text === "string" ? text : result;
}
