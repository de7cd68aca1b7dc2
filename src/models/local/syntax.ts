// How every local model writes thoughts and calls. This is the syntax that Qwen and Hermes models are
// trained on. Other models learn it from the prompt, and the grammar enforces it.
import { isObject, type Json } from "../../base/json.ts";

export const THOUGHT = { open: "<think>", close: "</think>" };

/** `close` starts with a raw line break, so no JSON string can hold it. */
export const CALL = { open: "<tool_call>", close: "\n</tool_call>" };

export const RESULT = { open: "<tool_response>", close: "</tool_response>" };

/** Where a reply starts: in its answer, at a point where a thought may open, or inside an open thought. */
export type Thinking = "off" | "optional" | "open";

/** The text between `CALL.open` and the arguments. */
export function callHead(name: string): string {
  return `\n{"name": ${JSON.stringify(name)}, "arguments": `;
}

/** What follows the arguments. */
export const CALL_TAIL = `}${CALL.close}`;

/** The name and the raw arguments in the text between a call's tags, which may be cut short. */
export function splitCall(body: string): { name: string; arguments: string } {
  const [, name = "", args = ""] = /^\n\{"name": "([^"]*)(?:", "arguments": (.*))?/s.exec(body) ?? [];
  return { name, arguments: args };
}

/** JSON with a space after each comma and colon, as chat templates and models write it. */
export function spaced(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(spaced).join(", ")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}: ${spaced(each)}`);
  return `{${members.join(", ")}}`;
}
