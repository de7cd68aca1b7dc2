// The grammar of a whole reply. The engine samples only what it allows, so an invalid call cannot be written.
import type { JsonObject, JsonSchema } from "../../base/json.ts";
import { ModelError, type ModelRequest, type ToolChoice, type ToolSpec } from "../model.ts";
import { Grammar, literal } from "./json-grammar.ts";
import { CALL, CALL_TAIL, callHead, THOUGHT, type Thinking } from "./syntax.ts";

export type ReplyConstraints = Pick<ModelRequest, "tools" | "readOnlyTools" | "toolChoice" | "output">;

const GAP = String.raw`[ \n]{0,2}`;

/** GBNF, or `undefined` where any reply will do. */
export function replyGrammar(constraints: ReplyConstraints, thinking: Thinking): string | undefined {
  if (constraints.tools.length === 0 && !constraints.output) return undefined;
  const grammar = new Grammar();
  const body = grammar.define(replyBody(grammar, constraints));
  if (thinking === "off") return grammar.text(body);
  const thought = until(grammar, THOUGHT.close, { next: `${GAP} ${body}`, mayEnd: false });
  return grammar.text(thinking === "open" ? thought : `${literal(THOUGHT.open)} ${thought} | ${body}`);
}

function replyBody(grammar: Grammar, constraints: ReplyConstraints): string {
  const { tools, toolChoice, output } = constraints;
  const open = literal(CALL.open);
  const call = tools.length > 0 && toolChoice !== "none" ? oneCall(grammar, tools, tools) : undefined;
  // Only the first call is forced. Holding the next to the same tools would turn it into a call that was never meant,
  // so the reader ends the reply there instead.
  const first = call && typeof toolChoice !== "string" ? oneCall(grammar, tools, toolChoice) : call;
  const calls = call && `${first} (${GAP} ${open} ${call})* ${GAP}`;
  if (calls && toolChoice !== "auto") return `${open} ${calls}`;
  if (!output) return until(grammar, CALL.open, { next: calls, mayEnd: true });
  const answer = grammar.json(output);
  if (!answer) throw new ModelError("bad_request", "No answer can fit the output schema. Correct the schema.");
  return calls ? `${answer} | ${open} ${calls}` : answer;
}

/** What may follow the tag that opens a call. */
function oneCall(grammar: Grammar, tools: readonly ToolSpec[], wanted: Exclude<ToolChoice, string>): string {
  const forms = wanted.flatMap(({ name, args = {} }) => {
    const input = tools.find((tool) => tool.name === name)?.input;
    if (!input) return [];
    // If the schema forbids the forced arguments, the model chooses its own, which are checked as usual.
    const rule = grammar.json(input, containing(args)) ?? grammar.json(input, containing({}));
    return rule ? `${literal(callHead(name))} ${rule}` : [];
  });
  if (forms.length > 0) return grammar.define(`(${forms.join(" | ")}) ${literal(CALL_TAIL)}`);
  const names = wanted.map(({ name }) => name).join(", ");
  throw new ModelError("bad_request", `No arguments can fit the input schema of ${names}. Correct the schema.`);
}

/** A schema for objects that contain `args`. */
function containing(args: JsonObject): JsonSchema {
  const entries = Object.entries(args).map(([key, value]) => [key, { const: value }]);
  if (entries.length === 0) return { type: "object" };
  return { type: "object", properties: Object.fromEntries(entries), required: Object.keys(args) };
}

/**
 * Any text up to the first `tag`, and then `next`. Without `next` the tag is forbidden.
 * There is one rule for each prefix of the tag. This assumes that "<" appears only at the tag's start.
 */
function until(grammar: Grammar, tag: string, { next, mayEnd }: { next?: string; mayEnd: boolean }): string {
  const [start, afterBracket] = [grammar.name(), grammar.name()];
  const define = (forms: string[], name?: string): string =>
    grammar.define([...forms, `"<" ${afterBracket}`, ...(mayEnd ? ['""'] : [])].join(" | "), name);
  let rest = next;
  for (let seen = tag.length - 1; seen >= 1; seen--) {
    const onward = rest ? [`"${tag[seen]}" ${rest}`] : [];
    rest = define([...onward, `[^<${tag[seen]}] ${start}`], seen === 1 ? afterBracket : undefined);
  }
  return define([`[^<] ${start}`], start);
}
