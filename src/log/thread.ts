// Folds a thread's events into its present state. Nothing else changes that state, so a resumed run sees
// exactly what the interrupted one saw.
import type { Json } from "../base/json.ts";
import type { CallEnded, CallProposed, EventBody, LogEvent, ModelReplied, RunStarted } from "./events.ts";
import type { CallRecord, History } from "./history.ts";
import {
  addUsage,
  type Call,
  type Decision,
  type Ending,
  NO_USAGE,
  type Pending,
  type Result,
  type Usage,
} from "./result.ts";
import { Transcript } from "./transcript.ts";

export type CallState = CallRecord & {
  proposal: CallProposed;
  ended?: CallEnded;
  /** Started, and neither ended nor paused. In a thread that has just been loaded, this means interrupted. */
  running: boolean;
  /** What a person has yet to decide. */
  pending: Pending[];
  /** A person approved `args`. */
  approved: boolean;
  /** An approver changed the arguments to these. */
  edited?: Json;
  /** The tool's fingerprint when the call paused, or started as an effect. */
  fingerprint?: string;
  /** For a sub-agent: the decisions not yet handed to it, and what it has spent. */
  forward?: Record<string, Decision>;
  spent?: Usage;
};

export type RunState = Omit<RunStarted, "type"> & {
  id: string;
  at: number;
  firstCall: number;
  /** Where limits and the result start counting: later than `firstCall` only in a run that was adopted. */
  firstOwnCall: number;
  steps: number;
  revisions: number;
  usage: Usage;
  /** The drafts that were turned down. */
  drafts: string[];
  /** The latest reply, until a note turns it down. */
  reply?: ModelReplied;
  /** Why a draft was turned down, until the model replies again. */
  turnedDown?: "reminder" | "output" | "critique";
  /** The owed calls that the model has been told of. */
  told: Set<string>;
  /** Absent while the run is being driven, or after a crash. */
  ending?: Ending;
};

export class Thread implements History {
  readonly calls: CallState[] = [];
  readonly said: string[] = [];
  readonly runs: RunState[] = [];
  readonly transcript: Transcript;
  /** The number of events in the log. */
  length = 0;
  readonly #byId = new Map<string, CallState>();
  readonly #byTool = new Map<string, CallState[]>();
  #proposals = 0;
  #provisional = 0;
  #draft: string | undefined;

  /** `resultChars` is how much of each result the transcript shows. */
  constructor(events: Iterable<LogEvent> = [], resultChars = Infinity) {
    this.transcript = new Transcript(resultChars);
    for (const event of events) this.apply(event);
  }

  /** The latest run. */
  get run(): RunState {
    const run = this.runs.at(-1);
    if (!run) throw new Error("The thread has no run yet.");
    return run;
  }

  /** Whether calls have been proposed by a reply that has not finished. */
  get midReply(): boolean {
    return this.#provisional > 0;
  }

  /** Never given twice, even after a reply is dropped. */
  get nextCallId(): string {
    let number = this.#proposals + 1;
    while (this.#byId.has(`call_${number}`)) number++;
    return `call_${number}`;
  }

  call(id: string): CallState {
    const call = this.#byId.get(id);
    if (!call) throw new Error(`The thread has no call ${id}.`);
    return call;
  }

  callsTo(tool: string): readonly CallState[] {
    return this.#byTool.get(tool) ?? [];
  }

  callsOf(run: RunState): CallState[] {
    return this.calls.slice(run.firstCall, this.runs[this.runs.lastIndexOf(run) + 1]?.firstCall);
  }

  pendingOf(run: RunState): Pending[] {
    return this.callsOf(run).flatMap((call) => call.pending);
  }

  resultOf(run: RunState, ending: Ending): Result {
    const calls = this.callsOf(run).slice(run.firstOwnCall - run.firstCall);
    return { id: run.id, thread: run.thread, ...ending, calls: calls.map(toCall), usage: run.usage };
  }

  /** All so far happened elsewhere. Rules and the model still read it, but the run and its log start afresh. */
  adopt(start: Omit<RunStarted, "type"> & { id: string }): void {
    Object.assign(this.run, start, { steps: 0, revisions: 0, usage: NO_USAGE, firstOwnCall: this.calls.length });
    this.length = 1;
  }

  apply(event: LogEvent): void {
    this.length++;
    if (event.type === "run.started") this.#startRun(event);
    else if ("call" in event && event.type !== "review" && event.type !== "warning") this.#applyToCall(event);
    else this.#applyToRun(event);
  }

  #startRun({ type: _type, ...start }: RunStarted & { run: string; at: number }): void {
    const progress = { steps: 0, revisions: 0, usage: NO_USAGE, drafts: [], told: new Set<string>() };
    const firstCall = this.calls.length;
    this.runs.push({ ...start, ...progress, id: start.run, firstCall, firstOwnCall: firstCall });
    this.said.push(start.input);
    this.transcript.addUser(start.input, start.attachments);
  }

  #applyToRun(event: EventBody): void {
    const { run, transcript } = this;
    if (event.type !== "run.ended" && "usage" in event && event.usage) run.usage = addUsage(run.usage, event.usage);
    switch (event.type) {
      case "model.replied":
        transcript.addReply(event, this.calls.slice(this.calls.length - this.#provisional));
        this.#provisional = 0;
        run.steps++;
        run.reply = event;
        run.turnedDown = undefined;
        break;
      case "reply.dropped":
        for (const call of this.calls.splice(this.calls.length - this.#provisional)) {
          this.#byId.delete(call.id);
          this.#byTool.get(call.tool)?.pop();
        }
        this.#provisional = 0;
        break;
      case "draft":
        this.#draft = event.text;
        break;
      case "note":
        transcript.addNote(event.text);
        for (const owed of event.owed ?? []) run.told.add(owed);
        if (event.reason === "duty") break;
        if (this.#draft !== undefined) run.drafts.push(this.#draft);
        run.revisions++;
        run.reply = undefined;
        run.turnedDown = event.reason;
        break;
      case "history.compacted":
        transcript.compact(event.messages, event.summary);
        break;
      case "warning":
        if (event.code === "reasoning_refused") transcript.dropReasoning();
        break;
      case "run.resumed":
        run.ending = undefined;
        break;
      case "run.ended":
        run.ending = event.ending;
        if (event.ending.status !== "done" && event.ending.status !== "paused") transcript.withdrawAnswer();
        break;
    }
  }

  #applyToCall(event: Extract<LogEvent, { call: string }>): void {
    if (event.type === "call.proposed") {
      this.#propose(event);
      return;
    }
    const [id = event.call, ...nested] = event.type === "call.decided" ? event.call.split("/") : [];
    const call = this.call(id);
    if ("usage" in event && event.usage) {
      // A sub-agent reports its running total.
      this.run.usage = addUsage(this.run.usage, addUsage(event.usage, call.spent ?? NO_USAGE, -1));
      call.spent = event.usage;
    }
    switch (event.type) {
      case "call.started":
        Object.assign(call, { args: event.args, started: true, running: true, forward: undefined, pending: [] });
        call.fingerprint = event.fingerprint;
        break;
      case "call.paused": {
        Object.assign(call, { running: false, pending: event.pending, fingerprint: event.fingerprint });
        const own = event.pending.find((pending) => pending.call === call.id);
        if (own) Object.assign(call, { args: own.args, rule: own.rule, approved: false });
        break;
      }
      case "call.decided":
        call.pending = call.pending.filter((pending) => pending.call !== event.call);
        if (nested.length > 0) call.forward = { ...call.forward, [nested.join("/")]: event.decision };
        else decide(call, event.decision);
        break;
      case "call.ended":
        end(call, event);
        this.transcript.revise(call);
        break;
    }
  }

  #propose(proposal: CallProposed): void {
    const { call: id, tool, args, by, rule } = proposal;
    const progress = { started: false, running: false, approved: false, pending: [] };
    const position = this.calls.length;
    const call: CallState = { id, tool, args, by, rule, outcome: "pending", position, proposal, ...progress };
    this.calls.push(call);
    this.#byId.set(id, call);
    const others = this.#byTool.get(tool);
    if (others) others.push(call);
    else this.#byTool.set(tool, [call]);
    this.#proposals++;
    if (by === "model") this.#provisional++;
    else this.transcript.addCall(call);
  }
}

function decide(call: CallState, decision: Decision): void {
  call.decision = decision;
  if ("retry" in decision) Object.assign(call, { outcome: "pending", ended: undefined, error: undefined });
  if (!("approve" in decision)) return;
  call.approved = true;
  if (decision.args !== undefined) call.args = call.edited = decision.args;
}

function end(call: CallState, ended: CallEnded & { at: number }): void {
  const { outcome, result, error, repeats, breach } = ended;
  Object.assign(call, { ended, outcome, result, error, repeats, endedAt: ended.at, running: false, pending: [] });
  if (breach) call.rule = breach.rule;
  if (outcome === "unknown") {
    call.pending = [{ call: call.id, tool: call.tool, args: call.args, kind: "unknown", message: error }];
  }
}

function toCall({ id, tool, args, by, outcome, result, error, rule, decision }: CallState): Call {
  const call: Call = { id, tool, args, by, outcome };
  if (result !== undefined) call.result = result;
  if (error !== undefined) call.error = error;
  if (rule !== undefined) call.rule = rule;
  if (decision !== undefined) call.decision = decision;
  return call;
}
