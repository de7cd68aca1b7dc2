// What really happened behind each reply: denials, drafts, the agent's own calls, signed reasoning. A client's
// history has none of that, and the next request needs it all.
import { LRUCache } from "lru-cache";
import { BylawError } from "../../base/errors.ts";
import type { LogEvent } from "../../log/events.ts";
import type { Store } from "../../stores/store.ts";
import type { Service } from "../service.ts";

export type Turn = {
  facts: readonly LogEvent[];
  /** A hash of the conversation that the turn went on from. Its signatures hold only after that one. */
  basis?: string;
};

/** How much is kept in memory, as characters of JSON. */
const TURN_CHARS = 32_000_000;
const ATTEMPT_CHARS = 8_000_000;
/** How long after a failure the same request still counts as a retry. */
const RETRY_MS = 600_000;

const sizeCalculation = (json: string): number => json.length + 100;

export class Turns {
  /** By key. `null` says that the store has no such turn either. */
  readonly #recent = new LRUCache<string, string>({ maxSize: TURN_CHARS, sizeCalculation });
  readonly #attempts = new LRUCache<string, string>({ maxSize: ATTEMPT_CHARS, sizeCalculation, ttl: RETRY_MS });
  /** Only if the agent has tools of its own, since the client's history has every other call that ran. */
  readonly #store: Store | undefined;
  readonly #report: Service["report"];

  constructor({ runtime, report }: Service) {
    const hasTools = [...runtime.definition.tools.values()].some(({ definition }) => definition.run);
    this.#store = hasTools ? runtime.store : undefined;
    this.#report = report;
  }

  async recall(key: string): Promise<Turn | undefined> {
    const known = this.#recent.get(key);
    if (known) return JSON.parse(known) ?? undefined;
    if (!this.#store) return undefined;
    const facts = await this.#store.read(threadOf(key));
    const turn = facts.length > 0 ? { facts } : undefined;
    this.#recent.set(key, JSON.stringify(turn ?? null));
    return turn;
  }

  /** A turn that ran one of the agent's own tools is also stored, for other servers and for the next one. */
  async remember(key: string, turn: Turn): Promise<void> {
    this.#recent.set(key, JSON.stringify(turn));
    const handed = new Set(openCalls(turn).map(({ call }) => call));
    if (!this.#store || !turn.facts.some((fact) => fact.type === "call.started" && !handed.has(fact.call))) return;
    try {
      const lease = await this.#store.acquire(threadOf(key));
      await lease
        .append(turn.facts.map((fact, seq) => ({ ...fact, seq })))
        .finally(() => lease.release({ disposable: true }));
    } catch (error) {
      // The same conversation has been had before, and its turn is there already.
      if (!(error instanceof BylawError && error.code === "thread_busy")) this.#report(error);
    }
  }

  /** What an earlier try of this request did before it failed, if that included an effect. */
  attempt(key: string): Turn | undefined {
    const known = this.#attempts.get(key);
    return known ? JSON.parse(known) : undefined;
  }

  setAttempt(key: string, turn: Turn | undefined): void {
    if (turn) this.#attempts.set(key, JSON.stringify(turn));
    else this.#attempts.delete(key);
  }
}

function threadOf(key: string): string {
  return `gateway-turn:${key}`;
}

/** The calls that the turn handed to the client, in order. */
export function openCalls({ facts }: Turn): Extract<LogEvent, { type: "call.proposed" }>[] {
  const ended = new Set(facts.flatMap((fact) => (fact.type === "call.ended" ? fact.call : [])));
  return facts.filter((fact) => fact.type === "call.proposed").filter(({ call }) => !ended.has(call));
}
