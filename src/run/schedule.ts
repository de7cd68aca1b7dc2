// Runs one reply's calls as if one by one. A call waits only for the earlier ones that could change what
// comes of it: a read for effects and for the calls that its rules read, an effect for everything.
import { setMaxListeners } from "node:events";
import type { CallProposed, EventBody } from "../log/events.ts";
import { textOf } from "../log/messages.ts";
import type { Ending } from "../log/result.ts";
import type { CallState } from "../log/thread.ts";
import { delegateOf } from "./delegate.ts";
import type { Run } from "./run.ts";
import { lookAhead, type Pause, type Stage, takeTurn } from "./turn.ts";

/** Says whether later calls may go on. */
type Passed = Promise<boolean>;
type Turn = { call: CallState; passed: Passed };

export class Schedule {
  readonly #run: Run;
  readonly #stage: Stage;
  readonly #turns: Turn[] = [];
  readonly #pauses: Pause[] = [];
  #lastEffect: Passed | undefined;
  /** By tool, one promise for all its calls, so that a call waits on as many promises as there are tools. */
  readonly #readsSinceEffect = new Map<string, Passed>();
  /** Settles when the reply has been logged, or dropped. */
  readonly #opened: Promise<void>;
  #open: () => void = () => {};
  #dropped = false;
  readonly #controller = new AbortController();
  readonly #abort = (): void => this.#controller.abort();
  #freeSlots: number;
  readonly #waitingForSlot: (() => void)[] = [];

  /** The calls that an earlier process left unfinished. */
  static ofOpenCalls(run: Run): Schedule {
    const schedule = new Schedule(run);
    for (const call of run.thread.callsOf(run.thread.run)) {
      if (call.outcome === "pending" || call.outcome === "unknown") schedule.#add(call);
    }
    schedule.open();
    return schedule;
  }

  constructor(run: Run) {
    this.#run = run;
    this.#freeSlots = run.agent.limits.concurrency;
    this.#opened = new Promise((resolve) => {
      this.#open = resolve;
    });
    const record = (fact: EventBody, at?: number): void => {
      if (!this.#dropped) run.journal.record(fact, at);
    };
    this.#stage = { run, record, signal: this.#controller.signal };
    setMaxListeners(0, this.#controller.signal);
    if (run.journal.signal.aborted) this.#abort();
    run.journal.signal.addEventListener("abort", this.#abort);
  }

  /** Logs a call and gives its id. A read may start at once. */
  propose(proposal: Omit<CallProposed, "type" | "call">): string {
    const { journal, thread } = this.#run;
    const id = thread.nextCallId;
    journal.record({ type: "call.proposed", call: id, ...proposal });
    this.#add(thread.call(id));
    return id;
  }

  /** The reply has ended properly, so its effects may start. */
  open(): void {
    this.#open();
  }

  /** The reply has failed: its reads are stopped, and nothing more is heard of them. */
  drop(): void {
    for (const { call } of this.#turns.filter((turn) => turn.call.outcome === "pending")) {
      const error = "The reply that asked for this call did not finish.";
      this.#stage.record({ type: "call.ended", call: call.id, tool: call.tool, outcome: "cancelled", error });
    }
    this.#dropped = true;
    this.#run.journal.signal.removeEventListener("abort", this.#abort);
    this.#abort();
    this.#open();
  }

  /** Waits for every call to go as far as it can. Gives an ending if any has to wait for someone else. */
  async finish(): Promise<Ending | undefined> {
    const { journal, thread } = this.#run;
    const turns = this.#turns;
    await Promise.all(turns.map((turn) => turn.passed));
    journal.signal.removeEventListener("abort", this.#abort);
    if (journal.signal.aborted || turns.every(({ call }) => !isOpen(call))) return undefined;
    // Logged only now, with the ending, so that nobody hears of a pause that cannot yet be resumed.
    for (const pause of this.#pauses) journal.record(pause);
    const pending = thread.pendingOf(thread.run);
    if (pending.length > 0) return { status: "paused", pending };
    // What is left was handed to a client of the gateway.
    return { status: "done", text: this.#run.shown ? textOf(thread.run.reply?.parts ?? []) : "" };
  }

  #add(call: CallState): void {
    const { tools, rules } = this.#run.agent;
    const tool = tools.get(call.tool)?.definition;
    const isEffect = tool !== undefined && !tool.readOnly;
    const read = isEffect ? "everything" : rules.reads(call.tool);
    const reads = this.#readsSinceEffect;
    const earlier = read === "everything" ? [...reads.values()] : [...read].flatMap((name) => reads.get(name) ?? []);
    if (this.#lastEffect) earlier.push(this.#lastEffect);
    // Neither a sub-agent nor a client's call can be taken back.
    const startsEarly = !isEffect && (!tool || (tool.run !== null && !delegateOf(tool)));

    const passed = this.#play(call, earlier, startsEarly);
    this.#turns.push({ call, passed });
    if (isEffect) {
      this.#lastEffect = passed;
      reads.clear();
    } else {
      const others = reads.get(call.tool);
      reads.set(call.tool, others ? allOf([others, passed]) : passed);
    }
  }

  async #play(call: CallState, earlier: readonly Passed[], startsEarly: boolean): Passed {
    const stage = this.#stage;
    if (!startsEarly) await this.#opened;
    const inTurn = await allOf(earlier);
    if (this.#freeSlots > 0) this.#freeSlots--;
    else await new Promise<void>((resolve) => this.#waitingForSlot.push(resolve));
    try {
      if (stage.signal.aborted || call.outcome !== "pending") return false;
      const outcome = inTurn ? await takeTurn(stage, call) : await lookAhead(stage, call);
      if (outcome && outcome !== "handed over") this.#pauses.push(outcome);
      return inTurn && (outcome === "handed over" || !isOpen(call));
    } catch (error) {
      // While the reply streams, nobody awaits this turn.
      this.#run.journal.crash(error);
      return false;
    } finally {
      const next = this.#waitingForSlot.shift();
      if (next) next();
      else this.#freeSlots++;
    }
  }
}

async function allOf(turns: readonly Passed[]): Passed {
  return (await Promise.all(turns)).every(Boolean);
}

function isOpen(call: CallState): boolean {
  return call.outcome === "pending" || call.outcome === "unknown";
}
