// Reads the conversation in a Responses request.
import { isObject, type JsonObject } from "../../../base/json.ts";
import type { Conversation } from "../codec.ts";
import type { Field } from "../field.ts";
import { type PartReader, readContent, readDataUrl, readResult } from "../request-parts.ts";
import { customArguments, type IsDeclared, nameIn } from "../tools.ts";
import type { Transcript } from "../transcript.ts";
import { BUILT_IN, withoutBlanks } from "./built-in.ts";
import { isHosted } from "./tools.ts";

/** What the provider did with its own tools. No other model could be sent these. */
const HOSTED_ITEM =
  /^((web_search|file_search|code_interpreter|image_generation|clock)_call(_output)?|mcp_(call|list_tools))$/;

/** These say how the model is to work, and are no part of the conversation. */
const HINT_ITEM = /^(configuration_update|reasoning_deadline)$/;

export function readInput(body: Field, transcript: Transcript, isDeclared?: IsDeclared): Conversation {
  transcript.system(body.at("instructions").given?.text() ?? "");
  const input = body.at("input");
  if (typeof input.value === "string") transcript.user({ text: input.value });
  else {
    const reader = new ItemReader(transcript, isDeclared);
    for (const item of input.items()) reader.read(item);
  }
  return transcript.finish();
}

export class ItemReader {
  readonly #transcript: Transcript;
  readonly #isDeclared: IsDeclared | undefined;
  /** The ids of the calls that the provider ran. */
  readonly #hosted = new Set<string | undefined>();
  /** The ids of custom tools' calls that have had a result. */
  readonly #answered = new Set<string | undefined>();

  constructor(transcript: Transcript, isDeclared: IsDeclared | undefined) {
    this.#transcript = transcript;
    this.#isDeclared = isDeclared;
  }

  read(item: Field): void {
    const transcript = this.#transcript;
    const id = item.at("call_id").given?.text();
    const type = String(item.at("type").value ?? "message");
    switch (type) {
      case "message":
        readMessage(item, transcript);
        break;
      case "reasoning": {
        const parts = [...item.at("summary").items(), ...item.at("content").items()];
        const text = parts.map((part) => part.at("text").text()).join("\n\n");
        transcript.reasoning(text, item.at("encrypted_content").given?.text());
        break;
      }
      case "function_call":
        transcript.call(item, { id, name: this.#nameOf(item), args: item.at("arguments").value });
        break;
      case "custom_tool_call":
        this.#answered.delete(id);
        transcript.call(item, { id, name: this.#nameOf(item), args: customArguments(item.at("input")) });
        break;
      case "function_call_output":
        transcript.result(item, { id }, readResult(item.at("output"), readPart, transcript));
        break;
      case "custom_tool_call_output":
        this.#readCustomOutput(item, id);
        break;
      case "additional_tools":
        break;
      case "agent_message":
        // One of Codex's agents wrote this to another, so it is not what a user said.
        transcript.user({ ...readContent(item.at("content"), readAgentPart, transcript), isSystem: true });
        break;
      case "current_time_reminder":
        transcript.system(`The time is ${item.at("current_time").text()}.`);
        break;
      case "item_reference":
        transcript.unsupported(
          item.at("type"),
          "Nothing is stored here. Set store to false, and send the item itself.",
        );
        break;
      default:
        this.#readOther(item, type, id);
    }
  }

  #nameOf(call: Field): string {
    return nameIn(call.at("namespace").given?.text(), call.at("name").text(), this.#isDeclared);
  }

  /** A script in Codex may report more than once. A call has one result, so the rest is read as system text. */
  #readCustomOutput(item: Field, id: string | undefined): void {
    const content = readResult(item.at("output"), readPart, this.#transcript);
    if (this.#answered.has(id)) {
      this.#transcript.user({ ...content, text: `More output of an earlier call:\n${content.text}`, isSystem: true });
    } else this.#transcript.result(item, { id }, content);
    this.#answered.add(id);
  }

  #readOther(item: Field, type: string, id: string | undefined): void {
    const transcript = this.#transcript;
    const [, name = "", kind] = /^(.+?)_(call|call_output|output)$/.exec(type) ?? [];
    const builtIn = BUILT_IN.get(name);
    if (HOSTED_ITEM.test(type) || HINT_ITEM.test(type)) transcript.skip(type);
    else if (!builtIn)
      transcript.unsupported(item.at("type"), "Send messages, reasoning, and calls with their outputs.");
    else if (isHosted(item) || (kind !== "call" && id && this.#hosted.has(id))) {
      this.#hosted.add(id);
      transcript.skip(type);
    } else if (kind === "call") {
      const args = item.at(builtIn.field).value;
      transcript.call(item, { id, name, args: isObject(args) ? withoutBlanks(args as JsonObject) : args });
    } else {
      const of = { id: id ?? item.at("id").given?.text() };
      transcript.result(item, of, { text: this.#outputOf(item) }, item.at("status").value === "failed");
    }
  }

  /** A shell's output is a list, which rules read as JSON. A search gives the names of the tools that it found. */
  #outputOf(item: Field): string {
    const namesOf = (tool: Field): string[] => {
      if (tool.at("type").value !== "namespace") return [(tool.at("name").given ?? tool.at("type")).text()];
      const members = tool.at("tools").items();
      return members.map((member) => nameIn(tool.at("name").text(), member.at("name").text(), this.#isDeclared));
    };
    const output = item.at("tools").given?.items().flatMap(namesOf) ?? item.at("output").value ?? "";
    return typeof output === "string" ? output : JSON.stringify(output);
  }
}

function readMessage(message: Field, transcript: Transcript): void {
  const role = message.at("role");
  const content = readContent(message.at("content"), readPart, transcript);
  if (role.value === "assistant") transcript.text(content.text, message.at("phase").value);
  else if (role.value === "user") transcript.user(content);
  else if (role.value === "system" || role.value === "developer") transcript.system(content.text);
  else transcript.flaw(role, "must be one of system, developer, user, assistant.");
}

export const readPart: PartReader = (part, transcript) => {
  switch (part.at("type").value) {
    case "input_text":
    case "output_text":
      return part.at("text").text();
    case "refusal":
      return part.at("refusal").text();
    case "input_image":
      return readDataUrl(part.at("image_url"), transcript);
    case "input_file":
      return readDataUrl(part.at("file_data"), transcript, part.at("filename").given?.text());
    default:
      return transcript.unsupported(part.at("type"), "Send input_text, output_text, input_image or input_file parts.");
  }
};

/** Codex passes on an argument that it asked to have encrypted. The gateway never does that, so it is plain text. */
const readAgentPart: PartReader = (part, transcript) =>
  part.at("type").value === "encrypted_content" ? part.at("encrypted_content").text() : readPart(part, transcript);
