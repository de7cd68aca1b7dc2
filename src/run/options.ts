// The public types of an agent and its options.
import type { Json } from "../base/json.ts";
import type { RunEvent } from "../log/events.ts";
import type { Attachment } from "../log/messages.ts";
import type { Decision, Result } from "../log/result.ts";
import type { Settings } from "../models/model.ts";
import type { Prices } from "../models/prices.ts";
import type { ModelChoice } from "../models/resolve.ts";
import type { NotifyOptions } from "../notify/options.ts";
import type { RedactOptions } from "../redact/options.ts";
import type { RuleOptions } from "../rules/definition.ts";
import type { Store } from "../stores/store.ts";
import type { DeclaredTool, Schema, Tool } from "../tools/tool.ts";

export type Tools = Record<string, Tool<never> | DeclaredTool>;

/** `rules`, `let` and `outputFrom` come from `RuleOptions`. */
export type AgentOptions<
  T extends Tools = Record<string, Tool<never>>,
  Output extends Schema | undefined = Schema | undefined,
> = {
  /** Says which runs in a store are this agent's. It is also shown in lists of runs and in traces. */
  name?: string;
  /** A list is tried in order: when a model fails, the run goes on with the next. */
  model: ModelChoice | readonly ModelChoice[];
  instructions?: string;
  settings?: Settings;
  tools?: T;
  /** Sentences that every answer is held to. */
  principles?: readonly string[];
  /** The model that applies principles and `judge` rules. By default the agent's own. */
  reviewer?: ModelChoice | readonly ModelChoice[];
  /** Overrides what the reviewer takes from `settings`, which is `temperature`, `reasoning` and `stream`. */
  reviewerSettings?: Settings;
  /** The messages that confirm a call, in place of "yes", "sí", "是" and the other defaults. */
  confirmWith?: readonly string[];
  /** The schema of the final answer. */
  output?: Output;
  limits?: Partial<Limits>;
  /** Adds `usage.cost`. */
  prices?: Prices;
  /** By default memory, which keeps only named threads and paused runs. */
  store?: Store;
  /** Where to send a webhook when a call waits for a person, and when that wait ends. */
  notify?: NotifyOptions;
  /** What to replace, for good, before a model, the store or an event sees it. */
  redact?: RedactOptions;
  /** Sees every event of every run. It must not throw. */
  onEvent?: (event: RunEvent) => void;
} & RuleOptions<NoInfer<T>>;

/** Each holds for one run, across its resumes. */
export type Limits = {
  /** The agent's own model requests. */
  steps: number;
  calls: number;
  /** Calls that run at once. */
  concurrency: number;
  /** Answers that may be turned down and written again. */
  revisions: number;
  toolTimeoutMs: number;
  /** The longest silence within a model's reply. */
  idleTimeoutMs?: number;
  /** Input and output together, the reviewer's and sub-agents' included. */
  tokens?: number;
  /** In US dollars. */
  cost?: number;
  /** How much of one result the model is shown. Rules read all of it. */
  resultChars: number;
};

export type RunOptions = {
  /** Runs that name the same thread share a conversation. If it waits for a confirmation, the input is the reply. */
  thread?: string;
  /** Facts from the caller that rules and tools can trust. The model does not see them. */
  context?: Json;
  /** Who the run is for. They never count as one of its approvers, and `forget` finds their threads by this name. */
  owner?: string;
  /** Added to the agent's own. */
  principles?: readonly string[];
  attachments?: readonly Attachment[];
  signal?: AbortSignal;
};

export type ResumeOptions = {
  /** By call id. Pending calls that are left out stay pending. */
  decisions?: Readonly<Record<string, Decision>>;
  /**
   * Refuses the decisions, and logs nothing, if one would be wasted: an edit that the schema or the rules refuse, a
   * result that does not fit the tool's `output`, or an answer to a wait that has lapsed.
   */
  strict?: boolean;
  signal?: AbortSignal;
};

/** Every ending is a result. Only a faulty definition or call throws. */
export type Agent<Output = Json> = {
  run(input: string, options?: RunOptions): Promise<Result<Output>>;
  /** The last event, exactly once, is `run.ended`. Leaving the loop early aborts the run. */
  stream(input: string, options?: RunOptions): AsyncIterable<RunEvent<Output>>;
  /** Goes on with a paused or interrupted run. A finished run gives its result again. */
  resume(run: string, options?: ResumeOptions): Promise<Result<Output>>;
  resumeStream(run: string, options?: ResumeOptions): AsyncIterable<RunEvent<Output>>;
  /** Ends an unfinished run, even one that another process holds, so that its thread can go on. */
  cancel(run: string): Promise<Result<Output>>;
  /** This agent as a tool of another. It keeps its own rules; its events, usage and pauses reach the parent. */
  asTool(options: { description: string; readOnly?: boolean }): Tool<{ input: string }>;
  /** Aborts the runs in progress, then frees models, tool servers and the store. */
  close(): Promise<void>;
};
