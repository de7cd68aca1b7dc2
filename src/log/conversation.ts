// A conversation as people read it: what was said, and the calls in between. What is long is cut, and says so.
import type { Json } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import type { Breach, ErrorKind, LogEvent, RunStarted } from "./events.ts";
import { textOf } from "./messages.ts";
import type { Decision, Failure, Outcome, Pending } from "./result.ts";
import type { Logged } from "./steps.ts";
import type { RunSummary } from "./summary.ts";

/** A message of the user's and all that followed it. At the gateway that may take several runs. */
export type Turn = {
  /** Unique in the store. */
  id: string;
  /** None if the turn happened elsewhere, and came in a client's history. */
  runs: TurnRun[];
  entries: Entry[];
  /** Requests that the client made after this turn began, and did not go on from: failed ones, and other branches. */
  abandoned?: TurnRun[];
};

/** `waiting` counts the calls that it has in the inbox. */
export type TurnRun = Omit<RunSummary, "pending" | "undecided" | "unknown" | "error"> & { waiting: number };

/** `run` and `seq` find its step in a timeline, unless it `isImported` from a client's history. */
export type Entry = Place & (Said | CallEntry | DecisionEntry | FailureEntry | Gap | Again);

type Place = { run: string; seq: number; isImported?: true };

export type Said = {
  /** A `question` is a confirmation's, which the runtime wrote. */
  kind: "user" | "system" | "assistant" | "question";
  text: string;
  isCut?: true;
  /** Their names or, failing that, their types. */
  attachments?: string[];
  /** For the assistant's text that is no answer: written beside calls, turned down by a check, or stopped halfway. */
  state?: "remark" | "rejected" | "stopped";
  /** For a question: the call that it is about. */
  call?: string;
};

/** `args` and `result` are JSON text, which ends in an ellipsis where it is cut. */
export type CallEntry = {
  kind: "call";
  call: string;
  tool: string;
  args: string;
  /** A call is `handedOver` to a client until that gives its result. */
  outcome: Outcome | "running" | "waiting" | "handedOver";
  result?: string;
  error?: string;
  errorKind?: ErrorKind;
  /** The rule that denied it and, unless that is long, what the rule tests and what it saw. */
  rule?: string;
  breach?: Breach;
  isDuty?: true;
  attachments?: string[];
};

export type DecisionEntry = {
  kind: "decision";
  tool: string;
  choice: "approve" | "edit" | "confirm" | "deny" | "result" | "error" | "retry";
  by?: string;
  /** For a denial. */
  reason?: string;
};

type FailureEntry = { kind: "failure" } & Failure;

/** Stands for `count` entries in the middle of a long turn. */
type Gap = { kind: "gap"; count: number };

/** A client of the gateway repeated its request, to retry it or to get another answer. */
type Again = { kind: "again" };

/** One run's share of a conversation. */
export type Passage = {
  /** The first goes on with the turn before, and may be empty. Each of the others begins a turn. The run's own is last. */
  parts: Entry[][];
  /** What the run's client says came of the calls that the run before handed over. */
  results: Logged<"call.ended">[];
};

const TEXT_CHARS = 20_000;
const DATA_CHARS = 1000;
const BREACH_CHARS = 4000;
const NAME_CHARS = 200;
const MOST_NAMES = 20;
const MOST_ENTRIES = 40;

/** Takes all the events of one run. */
export function passageOf(events: readonly LogEvent[]): Passage {
  const fold = new Fold();
  for (const event of events) fold.add(event, { run: event.run, seq: event.seq });
  return { parts: fold.parts.map(shortened), results: fold.results };
}

/** Writes each result on the latest call of its id. */
export function addResults(entries: readonly Entry[], results: Passage["results"]): void {
  const calls = new Map(entries.flatMap((entry) => (entry.kind === "call" ? [[entry.call, entry]] : [])));
  for (const result of results) {
    const call = calls.get(result.call);
    if (call) endCall(call, result);
  }
}

class Fold {
  readonly parts: Entry[][] = [[]];
  readonly results: Passage["results"] = [];
  readonly #calls = new Map<string, Place & CallEntry>();
  /** The calls of the reply that is still coming. */
  #proposed: (Place & CallEntry)[] = [];
  /** The latest reply without calls, until it is known what became of it. */
  #draft: (Place & Said) | undefined;
  /** What each call, which may be a sub-agent's, last waited for. It may pause again on the same question. */
  readonly #asked = new Map<string, Pending>();
  #run: RunStarted | undefined;

  add(event: LogEvent, place: Place): void {
    // A client's history has only what its user was shown, and the notes that turned a draft down.
    if (place.isImported && event.type !== "note") this.#keepDraft();
    switch (event.type) {
      case "run.started":
        this.#start(event, place);
        break;
      case "history.imported":
        if (event.continues && event.events.length === 0) this.#push({ ...place, kind: "again" });
        // An MCP run imports only calls that have runs of their own.
        if (this.#run?.kind !== "mcp") this.#import(event.events, { ...place, isImported: true });
        break;
      case "system.message":
      case "user.replied":
        if (event.text.trim() === "" && !event.attachments?.length) break;
        this.#push({ ...place, ...message(event.type === "user.replied" ? "user" : "system", event) });
        break;
      case "model.replied":
        this.#reply(textOf(event.parts), place);
        break;
      case "reply.dropped":
        for (const { call } of this.#proposed.splice(0)) this.#calls.delete(call);
        break;
      case "answer.stopped":
        if (event.text !== "") this.#push({ ...place, ...message("assistant", event), state: "stopped" });
        break;
      case "note":
        if (event.reason !== "duty") this.#keepDraft("rejected");
        break;
      case "call.proposed":
        this.#propose(event, place);
        break;
      case "call.started":
        this.#update(event.call, { outcome: "running", args: shortJson(event.args), error: undefined });
        break;
      case "call.paused":
        this.#pause(event, place);
        break;
      case "call.decided": {
        const tool = this.#asked.get(event.call)?.tool ?? this.#calls.get(event.call)?.tool ?? "";
        this.#push({ ...place, kind: "decision", tool, ...decisionOf(event.decision) });
        break;
      }
      case "call.ended": {
        const call = this.#calls.get(event.call);
        if (call) endCall(call, event);
        else this.results.push(event);
        break;
      }
      case "run.ended":
        if (!place.isImported) this.#end(event, place);
        break;
    }
  }

  #push(...entries: Entry[]): void {
    this.parts.at(-1)?.push(...entries);
  }

  #update(id: string, change: Partial<CallEntry>): void {
    const call = this.#calls.get(id);
    if (call) Object.assign(call, change);
  }

  /** The input of a run with a `kind` is only its title. What the user said is in the history that it imports. */
  #start(start: RunStarted, place: Place): void {
    const { kind, input, ownWords, attachments } = start;
    this.#run ??= start;
    if (kind === "gateway" || kind === "check") return;
    this.parts.push([]);
    if (kind === undefined && (input !== "" || attachments?.length))
      this.#push({ ...place, ...message("user", { text: input, ownWords, attachments }) });
  }

  /** A history is stored without its attachments, but the run's start has those of the last message. */
  #import(events: readonly LogEvent[], place: Place): void {
    for (const event of events) this.add(event, place);
    this.#keepDraft();
    const last = this.parts.at(-1)?.[0];
    if (last?.kind === "user") last.attachments ??= namesOf(this.#run?.attachments);
  }

  /** A reply is logged after the calls that it proposes, and is shown before them. */
  #reply(text: string, place: Place): void {
    const calls = this.#proposed.splice(0);
    const said = text.trim() === "" ? undefined : { ...place, ...message("assistant", { text }) };
    this.#draft = calls.length === 0 ? said : undefined;
    if (said && calls.length > 0) this.#push({ ...said, state: "remark" });
    this.#push(...calls);
  }

  #keepDraft(state?: Said["state"]): void {
    if (this.#draft) this.#push({ ...this.#draft, state });
    this.#draft = undefined;
  }

  #propose({ call, tool, args, by }: Logged<"call.proposed">, place: Place): void {
    const name = abbreviate(tool, NAME_CHARS);
    const entry: Entry = { ...place, kind: "call", call, tool: name, args: shortJson(args), outcome: "pending" };
    this.#calls.set(call, entry);
    if (by === "model") this.#proposed.push(entry);
    else this.#push(Object.assign(entry, { isDuty: true as const }));
  }

  #pause({ call: id, pending }: Logged<"call.paused">, place: Place): void {
    const own = pending.find(({ call }) => call === id);
    this.#update(id, { outcome: "waiting", ...(own && { args: shortJson(own.args) }) });
    for (const asked of pending) {
      const { call, question } = asked;
      // The caller of a check asks its user itself, if at all.
      if (question !== undefined && question !== this.#asked.get(call)?.question && this.#run?.kind !== "check")
        this.#push({ ...place, ...message("question", { text: question }), call });
      this.#asked.set(call, asked);
    }
  }

  #end({ ending }: Logged<"run.ended">, place: Place): void {
    if (ending.status === "paused") return;
    if (ending.status !== "done") {
      if (ending.status === "rejected") this.#keepDraft("rejected");
      if (ending.error.code === "answer_cut_off") this.#keepDraft("stopped");
      const error = { ...ending.error, message: abbreviate(ending.error.message, DATA_CHARS) };
      this.#push({ ...place, kind: "failure", status: ending.status, error });
      return;
    }
    // Only a call that was handed over is still running when its run is done.
    const handed = [...this.#calls.values()].filter(({ outcome }) => outcome === "running");
    for (const call of handed) call.outcome = "handedOver";
    if (handed.length === 0 && ending.text !== "") this.#push({ ...place, ...message("assistant", ending) });
  }
}

type Written = { text: string } & Pick<RunStarted, "ownWords" | "attachments">;

function message(kind: Said["kind"], { text, ownWords = text, attachments }: Written): Said {
  const isCut = ownWords.length > TEXT_CHARS || undefined;
  return { kind, text: abbreviate(ownWords, TEXT_CHARS), isCut, attachments: namesOf(attachments) };
}

function namesOf(attachments: RunStarted["attachments"]): string[] | undefined {
  if (!attachments?.length) return undefined;
  const names = attachments
    .slice(0, MOST_NAMES)
    .map(({ name, mediaType }) => abbreviate(name ?? mediaType, NAME_CHARS));
  return attachments.length > MOST_NAMES ? [...names, `${attachments.length - MOST_NAMES} more`] : names;
}

function shortJson(value: Json): string {
  return abbreviate(JSON.stringify(value), DATA_CHARS);
}

function endCall(call: CallEntry, ended: Logged<"call.ended">): void {
  const { outcome, result, error, errorKind, breach, attachments } = ended;
  Object.assign(call, { outcome, errorKind, rule: breach?.rule, attachments: namesOf(attachments) });
  call.breach = breach?.test && JSON.stringify(breach).length <= BREACH_CHARS ? breach : undefined;
  call.result = result === undefined ? undefined : shortJson(result);
  call.error = error && abbreviate(error, DATA_CHARS);
}

function decisionOf(decision: Decision): Pick<DecisionEntry, "choice" | "by" | "reason"> {
  const by = decision.by && abbreviate(decision.by, NAME_CHARS);
  if ("deny" in decision) return { choice: "deny", by, reason: abbreviate(decision.deny, DATA_CHARS) };
  if ("approve" in decision) return { choice: decision.args === undefined ? "approve" : "edit", by };
  if ("confirm" in decision) return { choice: "confirm", by };
  return { choice: "retry" in decision ? "retry" : "result" in decision ? "result" : "error", by };
}

/** Keeps a long turn's first entry, which is the user's message, and its latest ones. */
function shortened(entries: Entry[]): Entry[] {
  const [first, second] = entries;
  if (entries.length <= MOST_ENTRIES || !first || !second) return entries;
  const latest = entries.slice(2 - MOST_ENTRIES);
  const { run, seq, isImported } = second;
  return [first, { run, seq, isImported, kind: "gap", count: entries.length - 1 - latest.length }, ...latest];
}
