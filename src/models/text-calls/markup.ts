// Calls written as text, in the form that ERNIE-Functions was trained on:
//   Action: get_weather
//   Action Input: {"city": "Lima"}
import type { ReplyCall } from "../model.ts";

/** Models often put the markup in a code fence or in bold. */
const LEAD = /(?:```\w{0,12}\s{0,8})?\*{0,2}/.source;
const ACTION = new RegExp(`${LEAD}Action\\*{0,2}[:：]`, "g");
/** Matches the end of a text that could still become `ACTION`. */
const UNFINISHED_ACTION = /(?:`{1,3}\w{0,12}\s{0,8})?\*{0,2}(?:A|Ac|Act|Acti|Actio|Action\*{0,2})?$/;
/** Also accepts a literal backslash and `n` for the line break, as Baidu's own prompt has it. */
const INPUT = /(?:\\n)?\*{0,2}Action Input\*{0,2}[:：]\**(?:\s*(?:```\w*\s*)?(?=\{))?/;
const OBSERVATION = /^\W{0,4}Observation\b/m;
const MAX_NAME_LENGTH = 200;

export function writeCall(name: string, args: string): string {
  return `Action: ${name}\nAction Input: ${args}`;
}

/** Splits a reply into the prose before its first call, and its calls. Text after a call is dropped. */
export function readCalls(text: string, tools: readonly { name: string }[]): { prose: string; calls: ReplyCall[] } {
  const calls: ReplyCall[] = [];
  let prose = text;
  let end = 0;
  for (const action of text.matchAll(ACTION)) {
    if (action.index < end) continue;
    // The model has made up a result, so any later call is based on it and is dropped.
    if (calls.length > 0 && OBSERVATION.test(text.slice(end, action.index))) break;
    const startsLine = action.index === 0 || text[action.index - 1] === "\n";
    const found = readCall(text, action.index + action[0].length, startsLine ? tools : []);
    if (!found) continue;
    if (calls.length === 0) prose = text.slice(0, action.index);
    calls.push(found.call);
    end = found.end;
  }
  return { prose, calls };
}

/** "Action: buy milk" is prose. A call needs an "Action Input", or the exact name of one of `tools`. */
function readCall(
  text: string,
  start: number,
  tools: readonly { name: string }[],
): { call: ReplyCall; end: number } | undefined {
  const ahead = text.slice(start, start + MAX_NAME_LENGTH);
  const input = INPUT.exec(ahead);
  const name = input && bare(ahead.slice(0, input.index));
  if (name && !name.includes("\n")) {
    const from = start + input.index + input[0].length;
    const end = endOfArguments(text, from);
    return { call: { type: "call", name, arguments: text.slice(from, end).trim() }, end };
  }
  const [line = ""] = ahead.split("\n", 1);
  const tool = tools.find((each) => each.name === bare(line));
  return tool && { call: { type: "call", name: tool.name, arguments: "" }, end: start + line.length };
}

function bare(name: string): string {
  return name.replace(/^[\s*`"]+|[\s*`"]+$/g, "");
}

/** Where the JSON object at `from` closes, over any number of lines. Anything else ends with its line. */
function endOfArguments(text: string, from: number): number {
  if (text[from] === "{") {
    const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"?|[{}]/gs;
    tokens.lastIndex = from;
    let depth = 0;
    for (const token of text.matchAll(tokens)) {
      if (token[0] === "{") depth++;
      else if (token[0] === "}" && --depth === 0) return token.index + 1;
    }
    return text.length;
  }
  const lineEnd = text.indexOf("\n", from);
  return lineEnd < 0 ? text.length : lineEnd;
}

/** Passes streamed text on, but holds back anything that is or may become a call. */
export class ProseFilter {
  /** How much has been let through. */
  shown = 0;
  #held = "";
  #closed = false;

  push(piece: string): string {
    if (this.#closed) return "";
    const text = this.#held + piece;
    const action = text.search(ACTION);
    this.#closed = action >= 0;
    const safe = this.#closed ? action : text.search(UNFINISHED_ACTION);
    this.#held = text.slice(safe);
    this.shown += safe;
    return text.slice(0, safe);
  }
}
