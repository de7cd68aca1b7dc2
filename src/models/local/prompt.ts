// Renders a request as a prompt, using the chat template in the model's file.
import { Template } from "@huggingface/jinja";
import { toJson, tryParse } from "../../base/json.ts";
import type { Message, Part } from "../../log/messages.ts";
import { filesOf } from "../../log/omission.ts";
import type { Emit } from "../http/dialect.ts";
import { ModelError, type ModelRequest, type ToolSpec } from "../model.ts";
import { startOfNewInput } from "../wire/attachments.ts";
import { CALL, CALL_TAIL, callHead, RESULT, spaced, THOUGHT, type Thinking } from "./syntax.ts";

/** Only the template's own `markup` may hold control tokens, so that no message can forge a turn. */
export type Prompt = { pieces: ({ markup: string } | { text: string })[]; thinking: Thinking };

export type Conversation = Pick<ModelRequest, "instructions" | "messages" | "tools" | "settings">;

type ChatMessage = { role: "system" | "user" | "assistant"; content: string };

/** A placeholder for a turn's content, or for a tool, while the template runs. */
const SLOT = /\ue000(\d+)\ue001/;
/** A tool's text is JSON already, so the quotes that `tojson` puts around its placeholder are dropped. */
const QUOTED_SLOT = /"(\ue000\d+\ue001)"/g;

const slot = (index: number): string => `\ue000${index}\ue001`;

export class ChatFormat {
  readonly #template: Template;
  readonly #tokens: { bos_token: string; eos_token: string };
  readonly #thinks: boolean;
  readonly #hasSystemTurn: boolean;
  readonly #describesTools: boolean;
  readonly #wrapsResults: boolean;

  constructor(template: string, tokens: { bos_token: string; eos_token: string }) {
    this.#template = new Template(template);
    this.#tokens = tokens;
    this.#thinks = template.includes(THOUGHT.open) || template.includes(THOUGHT.close);
    this.#wrapsResults = template.includes(RESULT.open);
    // Some templates throw on a system turn, and some leave it out.
    this.#hasSystemTurn = SLOT.exec(this.#probe(["system", "user"], 0))?.[1] === "0";
    // Its own words about tools serve only if they ask for calls in the form that the grammar holds the model to.
    const withTool = this.#probe(["user"], 1);
    this.#describesTools = [slot(1), CALL.open, '"arguments"'].every((text) => withTool.includes(text));
  }

  prompt({ instructions, messages, tools, settings }: Conversation, on: Emit = () => {}): Prompt {
    checkFiles(messages, on);
    const signatures = tools.map(signatureOf);
    const forTemplate = this.#describesTools ? signatures : [];
    const preamble = [instructions, !this.#describesTools && describeTools(signatures)].filter(Boolean).join("\n\n");
    const opening: ChatMessage = { role: this.#hasSystemTurn ? "system" : "user", content: preamble };
    const turns = alternate([
      ...(preamble ? [opening] : []),
      ...messages.map((each) => toChatMessage(each, this.#wrapsResults)),
    ]);
    const mayThink = this.#thinks && settings.reasoning !== "none";
    const roles = turns.map(({ role }) => role);
    let layout = this.#layOut(roles, forTemplate.length, mayThink);
    const isOpen = layout.trimEnd().endsWith(THOUGHT.open);
    if (isOpen && !mayThink) layout += `\n${THOUGHT.close}\n\n`;
    const texts = [...turns.map(({ content }) => content), ...forTemplate];
    const pieces = layout
      .split(SLOT)
      .map((piece, i) => (i % 2 === 0 ? { markup: piece } : { text: texts[Number(piece)] ?? "" }));
    return { pieces, thinking: !mayThink ? "off" : isOpen ? "open" : "optional" };
  }

  /** The slots of the tools are numbered on from those of the turns. */
  #layOut(roles: readonly ChatMessage["role"][], toolCount: number, mayThink: boolean): string {
    const messages = roles.map((role, i) => ({ role, content: slot(i) }));
    const tools = toolCount > 0 ? { tools: Array.from({ length: toolCount }, (_, i) => slot(roles.length + i)) } : {};
    const variables = { ...this.#tokens, ...tools, messages, add_generation_prompt: true, enable_thinking: mayThink };
    return this.#template.render(variables).replace(QUOTED_SLOT, "$1");
  }

  /** The layout, or nothing if the template refuses it. */
  #probe(roles: readonly ChatMessage["role"][], toolCount: number): string {
    try {
      return this.#layOut(roles, toolCount, false);
    } catch {
      return "";
    }
  }
}

function signatureOf({ name, description, input: { $schema: _, ...parameters } }: ToolSpec): string {
  return spaced(toJson({ type: "function", function: { name, description, parameters } }));
}

/** For a template with no words of its own for tools. These are the ones that Qwen's models were trained on. */
function describeTools(signatures: readonly string[]): string {
  if (signatures.length === 0) return "";
  return `# Tools

You may call one or more functions to assist with the user query.

You are provided with function signatures within <tools></tools> XML tags:
<tools>
${signatures.join("\n")}
</tools>

For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>`;
}

/** A result is written bare where the template does so. Otherwise it names its tool, or the model may call that again. */
function toChatMessage(message: Message, bareResults: boolean): ChatMessage {
  if (message.role === "assistant") return { role: "assistant", content: message.parts.flatMap(writePart).join("\n") };
  const types = typesOfFiles(message);
  const text = [message.text, types && `[Left out, since you read only text: ${types}]`].filter(Boolean).join("\n");
  if (message.role === "user") return { role: "user", content: text };
  return {
    role: "user",
    content: `${RESULT.open}\n${bareResults ? text : namedResult(message.name, text)}\n${RESULT.close}`,
  };
}

/** Throws if the user has just sent a file. Any other file is left out, so that it does not block the thread. */
function checkFiles(messages: readonly Message[], on: Emit): void {
  const firstNew = startOfNewInput(messages);
  for (const [i, message] of messages.entries()) {
    const types = message.role === "user" && typesOfFiles(message);
    if (!types) continue;
    const problem = `A local model reads only text, not ${types}. Use a hosted model.`;
    if (i >= firstNew) throw new ModelError("unsupported_input", problem);
    on({ type: "warning", code: "attachment_left_out", message: problem });
  }
}

function typesOfFiles(message: Message): string {
  return filesOf(message)
    .map(({ mediaType }) => mediaType)
    .join(", ");
}

/** The form that Hermes models are trained on. */
function namedResult(name: string, text: string): string {
  return `{"name": ${JSON.stringify(name)}, "content": ${tryParse(text) === undefined ? JSON.stringify(text) : text}}`;
}

/** Earlier reasoning is left out, as the templates of thinking models do. */
function writePart(part: Part): string[] {
  if (part.type === "call") return [CALL.open + callHead(part.name) + spaced(part.args) + CALL_TAIL];
  return part.type === "text" && part.text ? [part.text] : [];
}

/** Many templates insist that roles take turns. */
function alternate(turns: readonly ChatMessage[]): ChatMessage[] {
  const merged: ChatMessage[] = [];
  for (const turn of turns) {
    const last = merged.at(-1);
    if (last?.role === turn.role) last.content += `\n${turn.content}`;
    else merged.push(turn);
  }
  return merged;
}
