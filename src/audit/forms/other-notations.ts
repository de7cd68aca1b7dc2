// Notices calls in a model's text that are in a notation which Bylaw does not read, so that they are reported.
import { CODE_BLOCK, writesCall } from "../../check/leaks.ts";

type Names = { has(name: string): boolean };

/** Tags and special tokens, beyond those that a run looks for in an answer. One in backticks is being explained. */
const MARKUP = new RegExp(
  `(?<!\`)(?:${[
    // Nemotron, MiniMax, LongCat, FunctionGemma, Cline, and tags that prompts make up.
    "</?\\w{0,20}:?(?:tool[-_]?(?:calls?|use|code)|function[-_]?calls?|use_mcp_tool)(?:>| \\w+=)",
    "<(?:\\w+:)?(?:invoke|function) name=",
    // DeepSeek, Kimi, Granite, Apertus, InternLM, Command R, Llama 4 and Functionary.
    "<[|｜](?:tools?[_▁](?:calls?|prefix)|action_start|start_action|python_start|recipient|DSML)",
    // gpt-oss.
    "\\bto=functions\\.|<\\|call\\|>",
    // Qwen-Agent, Gorilla, Phi and LM Studio.
    "✿FUNCTION✿|<<function>>|\\bfunctools\\[\\{|\\[TOOL_REQUEST\\]",
    // ReAct.
    "^\\W{0,4}Action:.{1,100}\\s{1,8}\\W{0,4}Action Input:",
  ].join("|")})`,
  "im",
);
/** A provider's message, written out as JSON. */
const MESSAGE_JSON = /(?<!`)"(?:tool_calls|tool_uses|toolCallId|toolUse|functionCall)"\s*:\s*[[{"]/;
/** Gemma writes its calls in a block of code. */
const CALL_BLOCK = /```tool_(?:code|call)/;
const NO_TOOLS: Names = new Set();

/** Each of these captures a word that makes the text a call if it is a tool's name. */
const NAMED_CALLS = [
  // refund(amount=5), at the start of a line or in a list
  /(?:^|[[,:>] ?)([\w.-]{1,64})\(\w+ ?=/gm,
  // Action: refund
  /^\W{0,4}Action(?: \d+)?:\W{0,4}([\w.-]{1,64})(?:[[(:]|$)/gm,
  // The name on one line, and the arguments on the next
  /^(?:>>>)?([\w.-]{1,64})\r?\n[{`]/gm,
  // <refund><amount>
  /<([\w.-]{1,64})>\s{0,16}<\w/g,
  // {"tool": "refund", "params": {
  /"\w*(?:name|tool|function)": ?"(?:functions\.)?([\w.-]{1,64})",\s{0,16}"\w*(?:args|arguments|input|params|parameters)": ?\{/g,
];
/** smolagents runs its model's code, so there a call may be anywhere in it. */
const RUNS_AS_CODE = /<end_code>|<\/code>\s*$/;
const CODE_CALL = /\b(\w{1,64})\(/g;

/** Whether a text has a call or a result in a notation that is made for them, outside blocks of code. */
export function hasMarkup(text: string): boolean {
  const prose = text.replace(CODE_BLOCK, "");
  return CALL_BLOCK.test(text) || MARKUP.test(prose) || MESSAGE_JSON.test(prose) || writesCall(NO_TOOLS, text);
}

/** Whether a text has what may be a call, or only an example of one: plain JSON or code, or markup in a block of code. */
export function hasBareCall(names: Names, text: string): boolean {
  const unfenced = text.replaceAll("```", "\n");
  if (writesCall(names, text) || writesCall(NO_TOOLS, unfenced) || MARKUP.test(unfenced)) return true;
  const namesTool = (within: string, call: RegExp): boolean =>
    [...within.matchAll(call)].some(([, name = ""]) => names.has(name));
  // Other code may define a function that has a tool's name, and call it.
  const prose = text.replace(CODE_BLOCK, "```");
  return NAMED_CALLS.some((call) => namesTool(prose, call)) || (RUNS_AS_CODE.test(text) && namesTool(text, CODE_CALL));
}
