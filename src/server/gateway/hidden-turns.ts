// A hidden turn is what really happened behind one reply: denials, drafts, the agent's own calls, signed reasoning.
// A client's history has none of that, and the next request needs it all.
import { LRUCache } from "lru-cache";
import type { LogEvent, RunEvent } from "../../log/events.ts";
import type { RunSummary } from "../../log/summary.ts";
import { type Identity, mayHaveMade } from "../../run/identity.ts";
import type { Store } from "../../stores/store.ts";
import type { Service } from "../service.ts";

export type HiddenTurn = {
  events: readonly LogEvent[];
  /** A hash of the conversation that the turn continued. Its signed reasoning is valid only after that one. */
  basis?: string;
};

/** How much is cached, as characters of JSON. */
const CACHED_CHARS = 32_000_000;

/** A gateway run's log begins with `run.started` and `history.imported`. */
const FIRST_OWN_EVENT = 2;

const IRRELEVANT = new Set([
  "run.started",
  "history.imported",
  "run.ended",
  "reply.sent",
  "warning",
  "review",
  "draft",
  "fact.read",
  "limit.checked",
]);

/** Whether a logged event changes how the conversation goes on. */
export function belongsToTurn(event: RunEvent | LogEvent): event is LogEvent {
  return "seq" in event && (!IRRELEVANT.has(event.type) || rewritesMessages(event));
}

/** Such an event refers to messages by their positions, so it holds only for the conversation that it was made in. */
export function rewritesMessages(event: RunEvent | LogEvent): boolean {
  return event.type === "history.compacted" || (event.type === "warning" && event.omitted !== undefined);
}

/** The turn of a stored run, which begins with those of the failed runs that it went on from. */
export async function readTurn(store: Store, run: RunSummary): Promise<LogEvent[]> {
  const earlier = run.retries === undefined ? undefined : await store.findRun(run.retries);
  const own = (await store.read(run.thread, FIRST_OWN_EVENT)).filter(belongsToTurn);
  return earlier ? [...(await readTurn(store, earlier)), ...own] : own;
}

export class HiddenTurns {
  /** As JSON, by key. `null` says that the store has no such turn either. */
  readonly #cache = new LRUCache<string, string>({
    maxSize: CACHED_CHARS,
    sizeCalculation: (json) => json.length + 100,
  });
  /** Only if the agent has tools of its own, since the client's history has every other call that ran. */
  readonly #store: Store | undefined;
  readonly #agent: Identity;
  readonly #report: Service["report"];

  constructor({ runner, report }: Service) {
    const hasOwnTools = [...runner.agent.policy.tools.values()].some(({ kind }) => kind !== "external");
    this.#store = hasOwnTools ? runner.store : undefined;
    this.#agent = runner.agent.identity;
    this.#report = report;
  }

  async recall(key: string): Promise<HiddenTurn | undefined> {
    const cached = this.#cache.get(key);
    if (cached) return JSON.parse(cached) ?? undefined;
    if (!this.#store) return undefined;
    const runs = await this.#store.listRuns({ reply: key });
    const run = runs.find((each) => each.reply === key && mayHaveMade(this.#agent, each));
    // Format 1 kept a copy of each turn, in a thread named after its key.
    const events = await (run ? readTurn(this.#store, run) : this.#store.read(`gateway-turn:${key}`));
    const turn = events.length > 0 ? { events } : undefined;
    this.#cache.set(key, JSON.stringify(turn ?? null));
    return turn;
  }

  /** If the turn ran one of the agent's own tools, for a call or a duty's read, its run logs the key, so that any server can find it. */
  async remember(key: string, turn: HiddenTurn, run: { id: string; length: number }): Promise<void> {
    this.#cache.set(key, JSON.stringify(turn));
    const handed = new Set(handedOverIn(turn).map(({ call }) => call));
    const ranOwnTool = turn.events.some((event) =>
      event.type === "call.started" ? !handed.has(event.call) : event.type === "duty.owed" && event.madeReads,
    );
    try {
      // The memory store forgets a run that had no effect.
      if (!ranOwnTool || !(await this.#store?.findRun(run.id))) return;
      const lease = await (this.#store as Store).acquire(run.id);
      const event = { type: "reply.sent", key, run: run.id, at: Date.now(), seq: run.length } as const;
      await lease.append([event]).finally(() => lease.release());
    } catch (error) {
      this.#report(error);
    }
  }
}

/** The calls that the turn handed to the client, in order. */
export function handedOverIn({ events }: HiddenTurn): Extract<LogEvent, { type: "call.proposed" }>[] {
  const ended = new Set(events.flatMap((event) => (event.type === "call.ended" ? event.call : [])));
  // The calls of a reply that was dropped may have no ending either.
  const replied = new Set(
    events
      .flatMap((event) => (event.type === "model.replied" ? event.parts : []))
      .map((part) => part.type === "call" && part.id),
  );
  return events
    .filter((event) => event.type === "call.proposed")
    .filter(({ call }) => replied.has(call) && !ended.has(call));
}
