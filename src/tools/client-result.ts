// Reads the result of a call that another program made. Most APIs have no flag for a failure and no type but text, so
// each framework has its own words for the one, and its own notation for values.
import { isObject, type Json, parseExact, valueAt } from "../base/json.ts";
import type { CallOutcome } from "../log/events.ts";
import { parseRepr } from "./python-repr.ts";
import { readResult } from "./result.ts";
import { ToolResult } from "./tool.ts";
import type { ReadyTool } from "./toolbox.ts";

/** How a result begins if the tool threw, or was not allowed to run. */
const FAILED_OPENING = new RegExp(
  `^(?:${[
    // An exception as text: the AI SDK, LangChain, and many loops written by hand.
    "(?:[A-Z]\\w{0,60})?(?:Error|Exception):\\s",
    "Traceback \\(most recent call last\\):",
    // OpenAI Agents.
    "An error occurred while (?:running the tool|parsing tool arguments)\\.",
    "Tool execution was not approved\\.",
    // The AI SDK, and Pydantic AI.
    "Tool (?:call )?execution denied\\.",
    "The tool call was denied\\.",
    // LangChain and LangGraph, smolagents, and MCP's Python server.
    "Error (?:invoking|executing) tool ",
    "User rejected the tool call for ",
    // Codex, and Claude Code.
    "Script failed\\n",
    "<tool_use_error>",
  ].join("|")})`,
);

/** LangChain and Pydantic AI add these to the text of an error. */
const FAILED_ENDINGS = ["\n Please fix your mistakes.", "\n\nFix the errors and try again."];

/** The client stopped waiting for the tool, which may have acted all the same. OpenAI Agents, Pydantic AI and opencode. */
const CUT_SHORT =
  /^(?:Tool '[^']{1,200}' timed out after |(?:\{"error":")?The tool call was interrupted before|Tool execution aborted$)/;

/** `isError` is what the client, or the agent's `toolErrors`, has said of it. */
export async function readClientResult(
  tool: ReadyTool | undefined,
  text: string,
  isError: boolean,
): Promise<CallOutcome> {
  if (CUT_SHORT.test(text))
    return { outcome: "error", errorKind: tool?.definition.readOnly ? "failed" : "unusable_result", error: text };
  if (isError || hasFailureWords(text)) return readResult(tool, new ToolResult({ text, isError: true }));

  const asSent = await readResult(tool, new ToolResult({ text }));
  const isPlainText =
    asSent.outcome === "ok" ? asSent.result === text && !tool?.output : parseExact(text) === undefined;
  const value = isPlainText ? pythonValue(tool, text) : undefined;
  const outcome = value === undefined ? asSent : await readResult(tool, new ToolResult({ value, text }));
  const mayWrapError = text.startsWith("{") && valueAt(tool?.output?.json, ["properties", "error"]) === undefined;
  const isWrapped = mayWrapError && wrapsError(value ?? outcome.result ?? parseExact(text));
  return isWrapped ? readResult(tool, new ToolResult({ text, isError: true })) : outcome;
}

/** Whether a result says that its call failed, whatever the tool. */
export function saysFailed(text: string): boolean {
  return hasFailureWords(text) || wrapsError(parseExact(text));
}

function hasFailureWords(text: string): boolean {
  return FAILED_OPENING.test(text) || FAILED_ENDINGS.some((ending) => text.endsWith(ending));
}

/** Ordinary text may happen to read as `None` or `count=3`, so those are values only if a schema refuses the text. */
function pythonValue(tool: ReadyTool | undefined, text: string): Json | undefined {
  const isStructure = /^(?:[[{(]|[A-Z]\w*\(\w+=|\w+=.* \w+=)/.test(text.slice(0, 10_000));
  const value = isStructure || tool?.output ? parseRepr(text) : undefined;
  // "(1)" and "[1]" are lists to Python, but the first is more likely a remark.
  return text.startsWith("(") && !text.includes(",") ? undefined : value;
}

/** `{"error": "..."}` and nothing else, as Pydantic AI and many loops send, or MCP's result with `isError`. */
function wrapsError(value: Json | undefined): boolean {
  if (!isObject(value)) return false;
  if (Array.isArray(value.content) && value.isError === true) return true;
  const { error, ...rest } = value;
  const isSet =
    typeof error === "string" ? error !== "" : typeof error === "object" && Object.keys(error ?? {}).length > 0;
  return isSet && Object.keys(rest).length === 0;
}
