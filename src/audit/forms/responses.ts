// The items of the Responses API. The gateway's reader has most of them, but leaves out what the provider ran.
import { isObject, pick } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { nameIn } from "../../models/server/tools.ts";
import { asText } from "../../models/wire/json.ts";
import { readCall } from "./calls.ts";
import { holdsAnything, isFailed, readId } from "./fields.ts";
import type { CallPiece, Form, Piece, Reader, ResultPiece } from "./form.ts";
import { readResultParts, readValue } from "./results.ts";
import { writeMessage } from "./write.ts";

const ITEM =
  /^(\w+_call(_output)?|tool_search_output|program(_output)?|mcp_(list_tools|approval_re\w+)|reasoning(_deadline)?|item_reference|compaction|additional_tools|agent_message|current_time_reminder|configuration_update)$/;

/** The fields that hold the arguments of each hosted tool. Its name is the item's type, without `_call`. */
const HOSTED: ReadonlyMap<string, readonly string[]> = new Map([
  ["web_search_call", ["action"]],
  ["file_search_call", ["queries"]],
  ["code_interpreter_call", ["code"]],
  ["image_generation_call", ["revised_prompt"]],
  ["computer_call", ["action", "actions"]],
  ["clock_call", []],
  ["program", ["code"]],
]);
const OUTPUT = /^((function|computer|clock)_call|program)_output$/;

export const responses: Form = {
  turns: { has: isItem, read: readItem },
  // LangChain keeps items as a message's content.
  readPart: (part, type, reader) => (type === "function_call" ? [named(part, reader)] : readHosted(part, type, reader)),
};

/** Whether a value is an item other than a message. */
export function isItem(value: unknown): boolean {
  if (!isObject(value) || ("role" in value && "content" in value)) return false;
  return "call_id" in value || ITEM.test(asText(value.type));
}

export function readItem(item: Field, reader: Reader): void {
  const type = item.at("type").text();
  // A loop that compacts its history has chosen to drop those messages, as one that trims it has.
  if (type === "compaction" && reader.transcript.options.isLive) return;
  if (type === "item_reference" || type === "compaction")
    item.refuse("only refers to messages that the provider holds. Rules need the messages themselves.");
  const pieces = responses.readPart?.(item, type, reader);
  if (!pieces) reader.items.read(forGateway(item, type, reader));
  else if (pieces.length > 0) writeMessage("assistant", pieces, reader.transcript);
}

/** The gateway's reader takes no result as a tool returned it, and leaves out a shell or a search that the provider ran. */
function forGateway(item: Field, type: string, reader: Reader): Field {
  const output = type === "custom_tool_call_output" && { output: readResultParts(item.at("output"), reader).text };
  return item.with({ ...item.object(), ...output, environment: null, execution: "client" });
}

function named(item: Field, { policy }: Reader): CallPiece {
  const call = readCall(item);
  const namespace = item.atAny("namespace", "server_label").given?.text();
  return { ...call, name: nameIn(namespace, call.name, (name) => policy.names.has(name)) };
}

function readHosted(item: Field, type: string, reader: Reader): Piece[] | undefined {
  if (type.startsWith("mcp_")) return readMcp(item, type, reader);
  if (OUTPUT.test(type)) {
    if (!("output" in item.object())) item.at("output").refuse("is required, and holds the tool's result.");
    return [resultOf(item, readResultParts(item.at("output"), reader))];
  }
  const fields = HOSTED.get(type);
  if (!fields) return undefined;
  const id = readId(item.atAny("call_id", "id"));
  const args =
    item.at("action").given && fields.includes("action") ? item.at("action").value : pick(item.object(), fields);
  const call: Piece = { type: "call", source: item, id, name: type.replace(/_call$/, ""), args };
  // An item with a `call_id` gets its result in another item.
  return item.at("call_id").given ? [call] : [call, resultOf(item, readValue(item.atAny("results", "outputs")))];
}

/** A call that needs approval first appears as a request, to which the answer and the call itself then refer. */
function readMcp(item: Field, type: string, reader: Reader): Piece[] | undefined {
  if (type === "mcp_list_tools") return [];
  if (type === "mcp_approval_request") return [named(item, reader)];
  const request = readId(item.at("approval_request_id"));
  if (type === "mcp_approval_response") {
    const refusal: Piece = {
      type: "result",
      source: item,
      id: request,
      content: { text: "Not approved." },
      isError: true,
    };
    return item.at("approve").flag() ? [] : [refusal];
  }
  if (type !== "mcp_call") return undefined;
  const call = named(item, reader);
  const isError = isFailed(item) || holdsAnything(item.at("error").value);
  const result = { ...resultOf(item, readValue(item.atAny("output", "error"))), isError };
  return request && reader.transcript.awaits({ name: call.name }) ? [{ ...result, id: request }] : [call, result];
}

function resultOf(item: Field, content: ResultPiece["content"]): ResultPiece {
  return { type: "result", source: item, id: readId(item.atAny("call_id", "id")), content, isError: isFailed(item) };
}
