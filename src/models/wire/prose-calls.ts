// Finds tool calls that a server left in the reply's text because it used the wrong parser.
import { isObject } from "../../base/json.ts";
import type { ReplyCall } from "../model.ts";
import { argumentsText, asText, parseShallow, withAllDigits } from "./json.ts";

/** The markup of Qwen and Hermes, Mistral, and Llama, unless it is being quoted. */
const MARKUP = /(?<!`)(<tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>)/;

export function hasCallMarkup(text: string): boolean {
  return MARKUP.test(text);
}

/** Takes each well-formed `<tool_call>` of an offered tool out of `text`. */
export function recoverCalls(text: string, isOffered: (name: string) => boolean): { text: string; calls: ReplyCall[] } {
  const calls: ReplyCall[] = [];
  const pieces = text.split(/(?<!`)(?=<tool_call>)/).map((piece) => {
    const [markup, json = ""] = /^<tool_call>(.*?)<\/tool_call>/s.exec(piece) ?? [];
    const parsed = parseShallow(json);
    if (!markup || !isObject(parsed) || !isOffered(asText(parsed.name))) return piece;
    const call = withAllDigits(parsed, json);
    calls.push({ type: "call", name: asText(call.name), arguments: argumentsText(call.arguments ?? call.parameters) });
    return piece.slice(markup.length);
  });
  return { text: pieces.join(""), calls };
}
