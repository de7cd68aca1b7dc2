// Runs one tool once, within its time limit.
import { messageOf } from "../base/errors.ts";
import type { CallOutcome } from "../log/events.ts";
import { McpResult } from "./original.ts";
import { readResult } from "./result.ts";
import { type Tool, type ToolContext, UnknownOutcome } from "./tool.ts";
import type { ReadyTool } from "./toolbox.ts";

/** Never rejects, and does not wait for a tool that ignores its signal. `keepOriginal` adds an MCP server's own result. */
export async function invoke(
  tool: ReadyTool,
  args: unknown,
  ctx: ToolContext,
  timeoutMs: number,
  { keepOriginal = false } = {},
): Promise<CallOutcome> {
  const { readOnly } = tool.definition;
  const controller = new AbortController();
  let settle: (outcome: CallOutcome) => void = () => {};
  const cutOff = new Promise<CallOutcome>((resolve) => {
    settle = resolve;
  });
  const cut = (error: string, ifRead: CallOutcome): void => {
    settle({ ...(readOnly ? ifRead : { outcome: "unknown" }), error });
    controller.abort(new Error(error));
  };
  const onAbort = (): void => cut("The run was stopped while the tool was running.", { outcome: "cancelled" });
  const onTimeout = (): void =>
    cut(`The tool did not finish within ${timeoutMs} ms.`, { outcome: "error", errorKind: "failed" });

  // A longer delay would overflow, and fire at once.
  const timer = timeoutMs < 2 ** 31 ? setTimeout(onTimeout, timeoutMs) : undefined;
  ctx.signal.addEventListener("abort", onAbort);
  try {
    return await Promise.race([cutOff, attempt(tool, args, { ...ctx, signal: controller.signal }, keepOriginal)]);
  } finally {
    clearTimeout(timer);
    ctx.signal.removeEventListener("abort", onAbort);
  }
}

async function attempt(tool: ReadyTool, args: unknown, ctx: ToolContext, keepOriginal: boolean): Promise<CallOutcome> {
  try {
    const returned = await (tool.definition as Tool<unknown>).run(args, ctx);
    const outcome = await readResult(tool, returned);
    // A result that the runtime could not use is not passed on either.
    const isKept = keepOriginal && returned instanceof McpResult && (outcome.outcome === "ok" || returned.isError);
    return isKept ? { ...outcome, original: returned.original } : outcome;
  } catch (cause) {
    const error = messageOf(cause);
    if (cause instanceof UnknownOutcome && !tool.definition.readOnly) return { outcome: "unknown", error };
    return { outcome: "error", errorKind: "failed", error };
  }
}
