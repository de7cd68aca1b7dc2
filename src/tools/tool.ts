// The port that every tool implements.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Json, JsonSchema } from "../base/json.ts";
import type { Attachment } from "../log/messages.ts";

/** A Standard Schema that has a JSON Schema form (Zod, Valibot, ArkType), or plain JSON Schema. */
export type Schema = StandardSchemaV1 | JsonSchema;

/** The type of the values that a schema lets through. Plain JSON Schema gives `Fallback`. */
export type Infer<S, Fallback> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Fallback;

export type ToolContext = {
  /** Fires when the run is aborted or the call times out. */
  signal: AbortSignal;
  /** The run's `context`. */
  context: Json;
  /** The same on every retry of one call, and on no other call: use it as an idempotency key. */
  key: string;
  /** Emits a `call.progress` event. */
  progress(progress: Json): void;
};

export type Tool<Args = Record<string, unknown>> = {
  description: string;
  /** Without it, the tool takes no arguments. */
  input?: Schema;
  /** The shape of the result. Results are held to it, and so are the fields that rules name. */
  output?: Schema;
  /** The tool changes nothing, so its calls may overlap, start early and be repeated. Any other is an effect. */
  readOnly?: boolean;
  /** Calls with the same `key` act once, so one that a crash cut off may run again. */
  idempotent?: boolean;
  /** Only rules may use the tool. The model is not offered it, cannot call it, and sees none of its results. */
  hidden?: boolean;
  /** Rules can name all the tools with a tag at once, as `tag:NAME`. */
  tags?: readonly string[];
  timeoutMs?: number;
  /** A throw goes back to the model as the call's error. */
  run(args: Args, ctx: ToolContext): unknown;
  /** Frees what the tool holds, when its agent is closed. Tools that share one function have it called once. */
  close?(): Promise<void> | void;
};

/** A tool whose code is elsewhere: in another loop, or in a client of the gateway. Rules bind its calls all the same. */
export type DeclaredTool<Input extends Schema | undefined = Schema | undefined> = Omit<Tool, "input" | "run"> & {
  input?: Input;
  run?: null;
};

/** Infers the type of the arguments from `input`, for `run` and for rules. A plain object is a tool too. */
export function tool<Input extends Schema | undefined = undefined>(
  definition: Omit<Tool<Infer<Input, Record<string, unknown>>>, "input"> & { input?: Input },
): Tool<Infer<Input, Record<string, unknown>>>;
export function tool<Input extends Schema | undefined = undefined>(
  definition: DeclaredTool<Input>,
): DeclaredTool<Input>;
export function tool(definition: Tool<never> | DeclaredTool): Tool<never> | DeclaredTool {
  return definition;
}

/** Stops the servers behind tools that no agent will close. */
export async function closeTools(tools: Readonly<Record<string, Pick<Tool, "close">>>): Promise<void> {
  const owners = new Map(Object.values(tools).map((tool) => [tool.close, tool]));
  await Promise.allSettled([...owners.values()].map(async (tool) => tool.close?.()));
}

/** A result with more to it than a value. Return one from `run`. */
export class ToolResult {
  /** What rules and callers read. By default `text` parsed as JSON, else `text` itself. */
  readonly value: unknown;
  /** What the model reads. By default `value` written out. */
  readonly text: string | undefined;
  readonly attachments: readonly Attachment[] | undefined;
  /** The call failed, and `text` says why. */
  readonly isError: boolean;

  constructor(parts: { value?: unknown; text?: string; attachments?: readonly Attachment[]; isError?: boolean }) {
    this.value = parts.value;
    this.text = parts.text;
    this.attachments = parts.attachments;
    this.isError = parts.isError ?? false;
  }
}

/** Throw this from an effect that cannot tell whether it acted. The run pauses until someone says. */
export class UnknownOutcome extends Error {
  override name = "UnknownOutcome";
}
