// A thread is a list of these events. Stores keep them as they are, so this file is the stored format.
import type { Json, JsonObject } from "../base/json.ts";
import type { Attachment, Part } from "./messages.ts";
import type { Omission } from "./omission.ts";
import type { Call, Decision, Ending, Outcome, Pending, Result, Usage } from "./result.ts";

/** Why a reply ended. Whether it has calls is read from its parts, since providers mislabel that. */
export type Stop = "end" | "length" | "filtered" | "refusal";

/** A rule that did not hold. */
export type Breach = {
  rule: string;
  /** If a person denied a call that several rules held, or let it lapse: all of those, of which `rule` is the first. */
  rules?: readonly string[];
  /** What the model is told. */
  message: string;
  /** For the operator: the expression or sentence that failed, and each value that it read. */
  test?: string;
  saw?: JsonObject;
  /** The labels of the tools whose results, read with `fresh()`, are in the message. */
  exposed?: readonly string[];
  /** Why the rule could not be evaluated. */
  error?: string;
  /** The call of a read-only tool that the rule missed, with those of its arguments that the model may see. */
  lookup?: { tool: string; args: JsonObject };
};

/**
 * A rule, and each value that it read. A label stands alone if the event has its value already, in `args` or in an
 * earlier reading. `readings.ts` writes and reads these.
 */
export type Reading = readonly [rule: string, ...reads: (Label | readonly [Label, value: Json])[]];

/** Names a value, as `args.amount` does. A number stands for that entry of `labels` in the version of the rules. */
type Label = string | number;

/** The hash of the version of the rules that gave a verdict, or that a draft is checked by. Formats 1 to 3 lack it. */
type Versioned = { policy?: string };

/** Why an effect was allowed. Only operators see it, since the values may come from `fresh()` or a hidden tool. */
export type Grounds = {
  passed: readonly Reading[];
  /** The guards on the tool whose `when` was false. */
  skipped?: readonly Reading[];
};

/** Why a call was held, besides its `Grounds`. Only operators see this too. */
export type HoldGrounds = {
  /** Each `confirm` and `approve` rule that the call has yet to meet, with what its `when` and its question read. */
  held: readonly { rule: string; saw: JsonObject; message?: string }[];
  /** The earlier calls whose results the rules read, each cut short. `at` is when it ended, if that is known. */
  lookups?: readonly { tool: string; args: Json; result: Json; at?: number }[];
  /** What would be logged as warnings if the call ran. */
  warnings?: readonly (Warning & { breach?: Breach })[];
  /** The person was asked before an earlier call had ended, so some rules could not be checked yet. */
  early?: true;
};

/** Something that operators should know of, and that did not stop the run. */
export type Warning = { code: string; message: string };

export type ReviewVerdict = { acceptable: boolean; principle: string | null; critique: string | null };

/** A hash of an agent's instructions, tools and rules, the ids of its guards, and the same for its sub-agents by tool. */
export type Definition = { hash: string; guards: readonly string[]; subAgents?: Record<string, Definition> };

export type RunKind = "gateway" | "check" | "mcp";

export type RunStarted = {
  type: "run.started";
  thread: string;
  input: string;
  /** In an imported conversation: what the user wrote, if `input` also holds the text of an attached document. */
  ownWords?: string;
  attachments?: readonly Attachment[];
  context?: Json;
  principles?: readonly string[];
  /** The agent's `name`. */
  agent?: string;
  /** Where the agent can be loaded from again, with the model that was chosen in place of the file's. */
  source?: { file: string; model?: string };
  /** Who may read the run on a server. */
  owner?: string;
  /** The call that started this run, if it is a sub-agent's. */
  parent?: { run: string; call: string };
  /**
   * A `gateway` run answers one request. A `check` or an `mcp` run has no model, and takes one call from a policy's
   * caller or an MCP client. Other runs have no kind.
   */
  kind?: RunKind;
  /** For a gateway or an MCP run: a hash of the request that drives it, by which a retry finds it. */
  request?: string;
  /** For a gateway run: the failed run that it goes on from. */
  retries?: string;
  /** For a gateway run that continues earlier requests: the thread of the first of them. */
  conversation?: string;
  /** For a gateway run: who the client says its user is. Nothing checks that, so no rule reads it. */
  user?: string;
  /** For a sub-agent's run: the user's messages in the topmost thread. Its own `input` was written by a model. */
  said?: readonly string[];
  /** For a sub-agent's run: the last answer that the user was shown. */
  lastAnswer?: string;
  /** For a sub-agent's run: the labels of the tools whose output the model that wrote its `input` had seen. */
  exposed?: readonly string[];
  /** For a sub-agent's run: the guards that it inherits. It can then go on only through its parent. */
  inherits?: readonly string[];
  /** Logged by an agent with `notify`, so that a process without the agent can queue notifications for it. */
  receiver?: string;
  /** Logged only by an agent with no name. */
  definition?: Definition;
};

/**
 * A conversation that happened elsewhere. The run continues its last turn, and rules read all of it. With `continues`,
 * `events` has only what is new since an earlier run: the client's results, under that run's call ids, and messages.
 */
export type HistoryImported = { type: "history.imported"; events: readonly LogEvent[]; continues?: Continuation };

/** Names the run that a gateway request follows, and says how to rebuild the whole history: see `run/continuation.ts`. */
export type Continuation = {
  run: string;
  /** The earlier run that `pieces` refer to. */
  base?: string;
  pieces: readonly HistoryPiece[];
  /** The time of the request, which is that of every event that has none of its own. */
  at: number;
  /** Of the whole history. */
  hash: string;
};

/** A stretch of the base's history, an event of the base's own, one of `events`, or an event that is nowhere else. */
export type HistoryPiece =
  { from: number; count: number } | { seq: number } | { index: number } | { event: EventBody & Partial<Stamp> };

/** A call is added to the history. The model's calls are provisional until their reply's `model.replied`. */
export type CallProposed = {
  type: "call.proposed";
  call: string;
  tool: string;
  args: Json;
  by: "model" | "runtime";
  /** Why the arguments cannot be used, whatever the schema says. */
  problem?: string;
  /** For the runtime's calls: the duty, and the call that triggered it. */
  rule?: string;
  trigger?: string;
  /** For the runtime's calls: what the model is not shown, because the tool is hidden or the arguments are secret. */
  withheld?: "call" | "args";
  /** For the runtime's calls: the name that the model knows the tool by, if that is not `tool`. */
  alias?: string;
  /** For a check: stands for the call in the counts of limits, so that repeated checks of it count once. */
  key?: string;
};

/** One count of a `limit` rule. `agent` is empty for an agent with no name, and `per` is absent if the rule has none. */
export type Counter = { agent: string; rule: string; per?: string; windowMs?: number };

/** What a call adds to a count. A rule that only warns has no `max`. */
export type Reservation = Counter & { amount: number; max?: number };

/** The call passed its rules, which read this event's `at` as `now`. An effect starts once this is stored. */
export type CallStarted = {
  type: "call.started";
  call: string;
  tool: string;
  args: Json;
  fingerprint?: string;
  /** The store reserves these in the commit that stores this event. `key` is the same for every try of one call. */
  reserves?: { key: string; limits: readonly Reservation[]; isHandOver?: true };
} & Versioned &
  Partial<Grounds>;

/** A call that `fresh()` made, with the arguments as the rule wrote them. It is no part of the history, and only operators and replays see it. */
export type FactRead = {
  type: "fact.read";
  rule: string;
  /** The call that was being checked or, for a duty, the one that triggered it. */
  call?: string;
  trigger?: string;
  tool: string;
  args: Json;
  result?: Json;
  error?: string;
  ms: number;
};

/** How much of a limit other calls had used when `call` was checked. */
export type LimitChecked = { type: "limit.checked"; call: string; used: number } & Reservation;

/** The user's reply to a confirmation, where it was not a word of assent. The run goes on with it. */
export type UserReplied = { type: "user.replied"; text: string } & Pick<
  RunStarted,
  "ownWords" | "attachments" | "context" | "principles"
>;

export type ModelReplied = {
  type: "model.replied";
  model: string;
  parts: readonly Part[];
  stop: Stop;
  /** The provider's own word for `stop`. */
  rawStop?: string;
  usage: Usage;
  ms: number;
  /** A hash of the endpoint, instructions and tools. Reasoning is sent again only while it stays the same. */
  prefix: string;
};

/** A request that ended with no reply to use. `ms` includes its retries. */
type FailedRequest = { model: string; code: string; ms: number };

/**
 * - `failed`: the tool threw or reported a failure.
 * - `unusable_result`: an effect ran to its end, but what it returned cannot be used.
 * - `partial`: a sub-agent failed after it had started an effect.
 */
export type ErrorKind = "failed" | "unusable_result" | "partial";

/** The calls that a duty owes for one trigger. Once logged, they no longer follow edits to the duty. */
export type DutyOwed = Versioned & {
  type: "duty.owed";
  rule: string;
  /** The id of the call that triggered the duty. Absent for a duty that is owed from the start of the run. */
  trigger?: string;
  tool: string;
  /** For each owed call, the arguments that the duty fixes. */
  calls: JsonObject[];
  /** Whether those include every required argument, so that the runtime can make the calls itself. */
  complete: boolean;
  /** For each owed call, what the model is told. Only if the duty's message has values in it. */
  messages?: string[];
  /** The duty called `fresh()`. It is then logged even if `calls` is empty, since another read may not say the same. */
  madeReads?: true;
  /** The arguments come from `fresh()` or a hidden tool, so the model must not see them. */
  secretArgs?: true;
  /** For a gateway run: it fell due before the latest reply of the imported history, so in an earlier request. */
  dueEarlier?: true;
};

/** The call waits for a person: for its own confirmation or approval, or for decisions inside a sub-agent. */
export type CallPaused = Versioned & {
  type: "call.paused";
  call: string;
  tool: string;
  pending: Pending[];
  fingerprint: string;
  usage?: Usage;
} & Partial<Grounds & HoldGrounds>;

export type CallEnded = Versioned & {
  type: "call.ended";
  call: string;
  tool: string;
  outcome: Exclude<Outcome, "pending">;
  result?: Json;
  /** The text that the model reads, where that is not simply `result` written out. */
  text?: string;
  attachments?: readonly Attachment[];
  /** For an MCP client's call to a tool of an MCP server: the result as the server gave it. */
  original?: JsonObject;
  error?: string;
  /** Set when the outcome is `error`. */
  errorKind?: ErrorKind;
  /** Why the call was denied. Its rules read this event's `at` as `now`. */
  breach?: Breach;
  /** If a person denied the call, or let it lapse: the version of the rules that had held it. */
  heldUnder?: string;
  /** The runtime's own call whose result this repeats. Nothing ran. */
  repeats?: string;
  /** What a sub-agent spent on the call. */
  usage?: Usage;
  /** For a sub-agent: the labels of the tools whose output its model saw. */
  exposed?: readonly string[];
  /** For a sub-agent whose run had any: its denials and warnings, which count in this run's summary too. */
  marks?: { denials?: number; warnings?: number };
  /** For a sub-agent under inherited guards: the calls that it started, which those guards go on reading. */
  inner?: readonly InnerCall[];
  /** The call had no effect, so the store frees what is reserved under this key, in the commit that stores this event. */
  releases?: string;
};

export type InnerCall = Call & { endedAt?: number; errorKind?: ErrorKind; withheld?: CallProposed["withheld"] };

/** What came of a call. An error must say which kind it is. */
export type CallOutcome = Omit<CallEnded, "type" | "call" | "tool"> &
  ({ outcome: "error"; errorKind: ErrorKind } | { outcome: Exclude<Outcome, "pending" | "error"> });

/**
 * Follows the end of a gateway run that called the agent's own tools, or that paused. Later requests find the run by `key`.
 * An MCP run has one once its client has been given the result.
 */
export type ReplySent = {
  type: "reply.sent";
  key: string;
  /** Set if the reply was a confirmation's question. `usage` is what the run had used by then. */
  asks?: { call: string; question: string; usage: Usage };
};

/** A webhook to send. The store adds it to its outbox in the commit that stores this event. */
export type NotificationQueued = {
  type: "notification.queued";
  /** The same in every attempt, and unique in the store. */
  id: string;
  /** Says which senders may take it from the outbox. */
  receiver: string;
  payload: JsonObject;
};

/** An event, before the journal adds its time, its run and its sequence number. */
export type EventBody =
  | RunStarted
  /** `agent` and `parent` are repeated for listeners that did not hear the run start. The others replace the start's. */
  | ({ type: "run.resumed" } & Pick<RunStarted, "agent" | "parent" | "said" | "definition" | "request">)
  | HistoryImported
  /** Imported system text, an empty message, or files beside tool results. The model reads it, but no user said it. */
  | { type: "system.message"; text: string; attachments?: readonly Attachment[] }
  | UserReplied
  | DutyOwed
  | CallProposed
  | ModelReplied
  /** An unfinished reply was given up, and the calls proposed since the last reply leave the history. */
  | { type: "reply.dropped"; reason: string; usage?: Usage; retry?: true; request?: FailedRequest }
  /** The run is being aborted before its answer is complete. `text` is what had been shown of it, if anything. */
  | { type: "answer.stopped"; text: string }
  | FactRead
  | LimitChecked
  | CallStarted
  | CallPaused
  /** `keptAt` is when the decision was given, if the run was at work then and took it up later. */
  | { type: "call.decided"; call: string; decision: Decision; keptAt?: number }
  /** A decision that came while its run was at work, in a thread beside the run's. `asked` is the question's id. */
  | { type: "decision.kept"; call: string; asked: string; decision: Decision }
  | CallEnded
  /** A proposed answer that is held back until it has passed its checks. */
  | ({ type: "draft"; text: string } & Versioned)
  /** A verdict on the latest draft or, with `call`, on a call. `rule` is set when a rule gave it. */
  | ({ type: "review"; rule?: string; call?: string; breach?: Breach; error?: string } & ReviewVerdict & {
        /** A `judge` rule has turned the draft down, and no later event names that rule. */
        denies?: true;
        model?: string;
        usage?: Usage;
        ms?: number;
      } & Versioned)
  /** A message from the runtime to the model. Every reason but `duty` rejects a draft, and costs a revision. */
  | { type: "note"; reason: "duty" | "reminder" | "output" | "critique"; text: string; owed?: readonly string[] }
  /** For the model, `summary` now stands in for the first `messages` messages. Rules still read everything. */
  | { type: "history.compacted"; messages: number; summary: string; usage?: Usage }
  /** With `omitted`, notes stand in for those parts of the model's messages from now on. Rules still read everything. */
  | ({ type: "warning"; call?: string; breach?: Breach; omitted?: Omission } & Warning & Versioned)
  /** A paused run has one of these for each pause. `unknown` has the calls of a finished run whose outcome is unknown. */
  | ({ type: "run.ended"; ending: Ending; usage: Usage; unknown?: Pending[] } & Versioned)
  | ReplySent
  | NotificationQueued
  /** Names the gateway run that asked a question, in a thread named after the question's key. */
  | { type: "question.asked"; asker: string }
  /**
   * A reply that a Responses client may refer to later, alone in a thread of its own. `caller` is a hash of who may, and
   * `key` finds its hidden turn. The items are as the client sent and got them, and a very large `input` is left out.
   */
  | {
      type: "response.stored";
      caller: string;
      key: string;
      previous?: string;
      input?: Json[];
      /** The input began with all of the response `base`'s, which `input` leaves out. The others describe the whole. */
      continues?: { base: string; length: number; hash: string };
      output: JsonObject[];
    };

/** `at` is in milliseconds since 1970. */
type Stamp = { run: string; at: number };

/** `seq` is the event's place in its thread, from 0. */
export type LogEvent = EventBody & Stamp & { seq: number };

/** Streamed, and never stored. */
export type LiveEvent =
  | { type: "text.delta"; text: string }
  /** `sentBack`: the reply went on to a written call or an echo, and the model will be asked again. */
  | { type: "text.reset"; sentBack?: true }
  /** `held` says that the reply's text is being held back for its checks, and reasoning may give that text away. */
  | { type: "reasoning.delta"; text: string; held?: true }
  | { type: "call.progress"; call: string; tool: string; progress: Json }
  /** An event of the sub-agent that `call` runs. */
  | { type: "call.event"; call: string; event: RunEvent };

export type RunEnded<Output = Json> = Stamp & {
  type: "run.ended";
  result: Result<Output>;
  /** Absent if the ending was not stored: the thread was busy, say, or the store failed. */
  seq?: number;
};

/** What `stream()` yields. */
export type RunEvent<Output = Json> =
  Exclude<LogEvent, { type: "run.ended" }> | (LiveEvent & { run: string }) | RunEnded<Output>;
