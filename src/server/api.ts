// What the Run API takes and gives. Types only, so that a browser can import them. openapi.ts says the same in JSON.
import type { Json, JsonSchema } from "../base/json.ts";
import type { LiveEvent, LogEvent } from "../log/events.ts";
import type { Attachment } from "../log/messages.ts";
import type { Call, Decision, Failure, Pending, Result, Usage } from "../log/result.ts";
import type { RunStatus, RunSummary } from "../log/summary.ts";

export type { Call, Decision, LogEvent, Pending, Result, RunStatus, RunSummary, Usage };

export type Role = "caller" | "operator";

/** The body of every response under `/api` whose status is 400 or more. */
export type ErrorBody = { error: { code: string; message: string } };

/** `GET /api/me`. A 401 says that a token is needed. A server with no tokens has one operator, with no name. */
export type Me = { role: Role; name?: string };

/** `POST /api/runs`. Gives a `Run` at once (202), unless `wait` or `stream` is set. */
export type StartRequest = {
  input: string;
  /** A run's `thread` goes on with its conversation. Each caller has names of its own. */
  thread?: string;
  /** Only from an operator, since rules trust it. */
  context?: Json;
  /** Only from an operator, since the reviewer obeys them. */
  principles?: string[];
  attachments?: Attachment[];
  /** Answer when the run has paused or ended (200). */
  wait?: boolean;
  /** Answer with the run's events, text included, until it pauses or ends. */
  stream?: boolean;
};

/** `POST /api/runs/{id}/decisions`, by call id. Gives a `Run`. A sub-agent's calls are decided on the topmost run. */
export type DecideRequest = { decisions: Record<string, Decision>; wait?: boolean };

/** The query of `GET /api/runs`. `before` is the `next` of the page before. */
export type ListQuery = { search?: string; status?: RunStatus; thread?: string; limit?: number; before?: string };

/** Newest first. An operator's list has sub-agents' runs too, each with a `parent`. */
export type RunList<Summary = RunSummary> = { runs: Summary[]; next?: string };

/** `POST /api/runs/{id}/cancel` gives one too. `result` is absent while the run is `running`. */
export type Run = RunSummary & { result?: Result };

/** `GET /api/runs/{id}`, for an operator. */
export type RunDetail = Run & {
  events: LogEvent[];
  /** The ids of sub-agents' runs, by the call that started each. */
  subRuns: Record<string, string>;
};

/**
 * `GET /api/runs/{id}/events`: the `data` of each server-sent event, which has no event name. A logged event is as
 * in `RunDetail`, and its `seq` is the SSE `id`: send the last as `Last-Event-ID`, or as `?after=`, to go on from
 * there. The stream stays open through a pause, and closes once the run has ended or the server drains. The status
 * is 204 if nothing is left. Unlogged events are live only, so text may lack its start: the ending has all of it.
 */
export type StreamEvent = LogEvent | (LiveEvent & { run: string });

/** `GET /api/agent`, for an operator. */
export type AgentInfo = {
  name?: string;
  instructions?: string;
  /** Ids, in the order that they are tried. */
  models: string[];
  reviewers: string[];
  tools: ToolInfo[];
  rules: RuleInfo[];
  principles: string[];
};

export type ToolInfo = {
  name: string;
  description: string;
  input: JsonSchema;
  readOnly: boolean;
  /** The tool has no code here: a client of the gateway runs it. An agent with such a tool starts no other runs. */
  declaredOnly: boolean;
};

export type RuleInfo = {
  id: string;
  kind: "require" | "judge" | "approve" | "duty";
  /** What a guard is on, or what a duty calls. */
  tools: string[];
  /** The rule as it was written, with a function as its source text. */
  written: Record<string, Json>;
};

/** `GET /api/rules?runs=200`, for an operator: each rule of the agent, over that many of the latest runs. */
export type RuleStats = { runs: number; rules: RuleCount[] };

export type RuleCount = {
  id: string;
  /** Calls and answers that the rule turned down. For an `approve` rule: that a person denied, or let lapse. */
  denied: number;
  /** Breaches that `mode: warn` let through. */
  warned: number;
  /** Calls that it held for approval. */
  held: number;
  /** Calls that the runtime made for a duty, and those that it told the model to make. */
  owed: number;
};

// A caller is shown no text that the agent's checks have not accepted, which leaves out arguments and results.

export type CallerCall = Pick<Call, "id" | "tool" | "outcome">;
export type CallerPending = Pick<Pending, "call" | "tool" | "kind" | "expiresAt">;

export type CallerEnding =
  { status: "done"; text: string; output?: Json } | { status: "paused"; pending: CallerPending[] } | Failure;

export type CallerSummary = Omit<RunSummary, "pending" | "owner" | "parent"> & { pending?: CallerPending[] };
export type CallerResult = { id: string; thread: string; calls: CallerCall[]; usage: Usage } & CallerEnding;
export type CallerRun = CallerSummary & { result?: CallerResult };

export type CallerEvent = { run: string } & (
  | { type: "text.delta"; text: string }
  | { type: "text.reset" }
  | ({ at: number; seq: number } & (
      | { type: "run.started"; thread: string; input: string }
      | { type: "run.resumed" }
      | { type: "call.started" | "call.paused"; call: string; tool: string }
      | { type: "call.ended"; call: string; tool: string; outcome: Call["outcome"] }
      | { type: "run.ended"; ending: CallerEnding; usage: Usage }
    ))
);
