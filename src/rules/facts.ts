// What one check has learnt from outside the history. Rules are synchronous and do no I/O. So a rule that needs a fact
// stops, `check/` fetches the fact, and the rule is evaluated again.
import { equal, type Json, type JsonObject } from "../base/json.ts";
import type { Reservation } from "../log/events.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import { FatalError } from "./values.ts";

export const MAX_READS = 32;

/** A call of `fresh()`, and the first rule to make it. */
export type Read = { rule: string; tool: ReadyTool; args: JsonObject };

export type ReadOutcome =
  | { status: "ok"; result: Json }
  | { status: "failed"; error: string }
  /**
   * Nothing can run the tool, so the latest logged call with these `args` stands in. With none, the rule is undecided,
   * or denies and asks for that call.
   */
  | { status: "logged"; args: Json; ifAbsent: "deny" | "undecided" }
  /** An earlier effect has not ended, so a read would not show what it did. */
  | { status: "early"; waitsFor: string }
  | { status: "undecided" };

export type Need = { kind: "read"; read: Read } | { kind: "usage"; limit: Reservation } | { kind: "reply" };

/** Stops an evaluation that has to be made again. */
export class Suspended extends FatalError {}

/** One instance serves every check, since making an error records a stack, which costs more than most rules do. */
const SUSPENDED = Object.freeze(new Suspended());

/** The rule needs a fact that cannot be had, as in an audit, where no tool runs. */
export class Undecided extends Error {}

export class Facts {
  /** The first thing that the latest evaluation lacked. While it is set, that evaluation's outcome means nothing. */
  need: Need | undefined;
  readonly reads: (Read & { outcome: ReadOutcome })[];
  /** `used` is absent where the count is not known. */
  readonly usage: { limit: Reservation; used?: number }[];

  hasWaitedForReply = false;

  /** With `known`, this has the same facts, but what it lacks is never fetched. */
  constructor(known?: Facts) {
    this.reads = known?.reads ?? [];
    this.usage = known?.usage ?? [];
  }

  read(read: Read): ReadOutcome {
    const known = this.reads.find(({ tool, args }) => tool === read.tool && equal(args, read.args));
    if (known) return known.outcome;
    if (this.reads.length < MAX_READS) return this.#suspend({ kind: "read", read });
    throw new FatalError(`One check may make at most ${MAX_READS} different reads with fresh().`);
  }

  used(limit: Reservation): number {
    const { agent, rule, per } = limit;
    const known = this.usage.find(
      (each) => each.limit.agent === agent && each.limit.rule === rule && each.limit.per === per,
    );
    if (!known) return this.#suspend({ kind: "usage", limit });
    if (known.used === undefined) throw new Undecided("It is not known how much of this limit was used.");
    return known.used;
  }

  /** For a rule that reads a reply which is still streaming. */
  waitForReply(): never {
    if (this.hasWaitedForReply) throw new Error("The reply that holds this call did not finish.");
    return this.#suspend({ kind: "reply" });
  }

  /** The need is noted as well as thrown, since a rule written as a function may catch the error. */
  #suspend(need: Need): never {
    this.need ??= need;
    throw SUSPENDED;
  }
}
