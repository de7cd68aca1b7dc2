// Runs one tool once, and says truthfully what came of it.
import { describeFault, messageOf } from "../base/errors.ts";
import { deeperThan, type Json, MAX_NESTING, parseExact, toJsonWithin } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import type { CallEnded } from "../log/events.ts";
import { resultText } from "../log/messages.ts";
import { type Tool, type ToolContext, ToolResult, UnknownOutcome } from "./tool.ts";
import type { ReadyTool } from "./toolbox.ts";

export const MAX_RESULT_CHARS = 32_000_000;

export type CallOutcome = Omit<CallEnded, "type" | "call" | "tool">;

/** Never rejects, and does not wait for a tool that ignores its signal. */
export async function invoke(
  tool: ReadyTool,
  args: unknown,
  ctx: ToolContext,
  timeoutMs: number,
): Promise<CallOutcome> {
  const { readOnly } = tool.definition;
  const controller = new AbortController();
  let settle: (outcome: CallOutcome) => void = () => {};
  const cutOff = new Promise<CallOutcome>((resolve) => {
    settle = resolve;
  });
  const cut = (ifRead: "cancelled" | "error", error: string): void => {
    settle({ outcome: readOnly ? ifRead : "unknown", error });
    controller.abort(new Error(error));
  };
  const onAbort = (): void => cut("cancelled", "The run was stopped while the tool was running.");
  const onTimeout = (): void => cut("error", `The tool did not finish within ${timeoutMs} ms.`);

  // A longer delay would overflow, and fire at once.
  const timer = timeoutMs < 2 ** 31 ? setTimeout(onTimeout, timeoutMs) : undefined;
  ctx.signal.addEventListener("abort", onAbort);
  try {
    return await Promise.race([cutOff, attempt(tool, args, { ...ctx, signal: controller.signal })]);
  } finally {
    clearTimeout(timer);
    ctx.signal.removeEventListener("abort", onAbort);
  }
}

async function attempt(tool: ReadyTool, args: unknown, ctx: ToolContext): Promise<CallOutcome> {
  let returned: unknown;
  try {
    returned = await (tool.definition as Tool<unknown>).run(args, ctx);
  } catch (error) {
    const unknown = error instanceof UnknownOutcome && !tool.definition.readOnly;
    return { outcome: unknown ? "unknown" : "error", error: messageOf(error) };
  }
  try {
    return await outcomeOf(tool, asToolResult(returned));
  } catch (error) {
    return { outcome: "error", error: `${UNUSABLE} ${messageOf(error)}` };
  }
}

const UNUSABLE = "The tool ran, but its result cannot be used:";

/** Whether a call failed only after its tool had done its work. */
export function failedAfterActing({ error }: { error?: string }): boolean {
  return error?.startsWith(UNUSABLE) === true;
}

const partsShape = shape.fields({
  text: shape.text,
  attachments: shape.listOf(shape.withFields({ mediaType: shape.text, data: shape.text })),
});

function asToolResult(returned: unknown): ToolResult {
  if (returned instanceof ToolResult) {
    const [fault] = partsShape({ text: returned.text, attachments: returned.attachments }, []);
    if (fault) throw new Error(describeFault(fault));
    return returned;
  }
  if (returned === undefined) return new ToolResult({ value: null, text: "Done. The tool returns nothing." });
  return new ToolResult(typeof returned === "string" ? { text: returned } : { value: returned });
}

async function outcomeOf(tool: ReadyTool, { value, text, attachments, isError }: ToolResult): Promise<CallOutcome> {
  checkLength(text ?? "");
  const result =
    value === undefined ? readText(tool, text) : toJsonWithin(value, { chars: MAX_RESULT_CHARS, depth: MAX_NESTING });
  const written = resultText(result);
  checkLength(written);
  if (deeperThan(result, MAX_NESTING)) throw new Error(`it nests more than ${MAX_NESTING} levels deep.`);
  const extras = attachments?.length ? { attachments } : {};
  if (isError) return { outcome: "error", error: text ?? written, ...(value !== undefined && { result }), ...extras };

  const checked = await tool.output?.validate(result);
  if (checked && "problem" in checked) throw new Error(`it does not fit the tool's output schema. ${checked.problem}`);
  return { outcome: "ok", result, ...(text !== undefined && text !== written && { text }), ...extras };
}

function checkLength(text: string): void {
  if (text.length > MAX_RESULT_CHARS) throw new Error(`it is over ${MAX_RESULT_CHARS} characters long.`);
}

/** Text that is JSON counts as its value, unless the tool says that it gives a string. */
function readText(tool: ReadyTool, text: string | undefined): Json {
  if (text === undefined) return null;
  const parsed = tool.output?.json.type === "string" ? undefined : parseExact(text);
  return parsed === undefined ? text : parsed;
}
