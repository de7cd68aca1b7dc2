// Renders a request as a prompt, using the chat template in the model's file.
import { Template } from "@huggingface/jinja";
import { toJson } from "../../base/json.ts";
import type { Message, Part } from "../../log/messages.ts";
import { ModelError, type ModelRequest, type ToolSpec } from "../model.ts";
import { CALL, CALL_TAIL, callHead, spaced, THOUGHT, type Thinking } from "./syntax.ts";

/** Only the template's own `markup` may hold control tokens, so that no message can forge a turn. */
export type Prompt = { pieces: ({ markup: string } | { text: string })[]; thinking: Thinking };

export type Conversation = Pick<ModelRequest, "instructions" | "messages" | "tools" | "settings">;

type ChatMessage = { role: "system" | "user" | "assistant"; content: string };

/** A placeholder for a turn's content while the template runs. */
const SLOT = /\ue000(\d+)\ue001/;

export class ChatFormat {
  readonly #template: Template;
  readonly #tokens: { bos_token: string; eos_token: string };
  readonly #thinks: boolean;
  readonly #hasSystemTurn: boolean;

  constructor(template: string, tokens: { bos_token: string; eos_token: string }) {
    this.#template = new Template(template);
    this.#tokens = tokens;
    this.#thinks = template.includes(THOUGHT.open) || template.includes(THOUGHT.close);
    this.#hasSystemTurn = this.#acceptsSystemTurn();
  }

  prompt({ instructions, messages, tools, settings }: Conversation): Prompt {
    const preamble = [instructions, describeTools(tools)].filter(Boolean).join("\n\n");
    const opening: ChatMessage = { role: this.#hasSystemTurn ? "system" : "user", content: preamble };
    const turns = alternate([...(preamble ? [opening] : []), ...messages.map(toChatMessage)]);
    const mayThink = this.#thinks && settings.reasoning !== "none";
    let layout = this.#layOut(turns, mayThink);
    const isOpen = layout.trimEnd().endsWith(THOUGHT.open);
    if (isOpen && !mayThink) layout += `\n${THOUGHT.close}\n\n`;
    const pieces = layout
      .split(SLOT)
      .map((piece, i) => (i % 2 === 0 ? { markup: piece } : { text: turns[Number(piece)]?.content ?? "" }));
    return { pieces, thinking: !mayThink ? "off" : isOpen ? "open" : "optional" };
  }

  #layOut(turns: readonly Pick<ChatMessage, "role">[], mayThink: boolean): string {
    const messages = turns.map(({ role }, i) => ({ role, content: `\ue000${i}\ue001` }));
    return this.#template.render({ ...this.#tokens, messages, add_generation_prompt: true, enable_thinking: mayThink });
  }

  /** Some templates throw on a system turn, and some leave it out. */
  #acceptsSystemTurn(): boolean {
    try {
      return SLOT.exec(this.#layOut([{ role: "system" }, { role: "user" }], false))?.[1] === "0";
    } catch {
      return false;
    }
  }
}

/** Word for word what Qwen's models were trained on. */
function describeTools(tools: readonly ToolSpec[]): string {
  if (tools.length === 0) return "";
  const signatures = tools.map(({ name, description, input: { $schema: _, ...parameters } }) =>
    spaced(toJson({ type: "function", function: { name, description, parameters } })),
  );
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

function toChatMessage(message: Message): ChatMessage {
  if (message.role === "assistant") return { role: "assistant", content: message.parts.flatMap(writePart).join("\n") };
  const types = message.attachments?.map(({ mediaType }) => mediaType).join(", ");
  if (message.role === "tool") {
    const lines = [message.text, types && `[Left out, since you read only text: ${types}]`].filter(Boolean);
    return { role: "user", content: `<tool_response>\n${lines.join("\n")}\n</tool_response>` };
  }
  if (!types) return { role: "user", content: message.text };
  throw new ModelError("unsupported_input", `A local model reads only text, not ${types}. Use a hosted model.`);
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
