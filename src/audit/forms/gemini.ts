// The parts of Gemini's contents, in the spelling of its REST API or of its Python library. A part has no type.
import { isObject, valueAt } from "../../base/json.ts";
import { nameOf } from "../../check/policy.ts";
import type { Field } from "../../models/server/field.ts";
import { readCall } from "./calls.ts";
import { holdsAnything, readId } from "./fields.ts";
import type { Form, Piece, Reader } from "./form.ts";
import { readValue } from "./results.ts";

const CODE_TOOL = "code_execution";
/** A response must be an object, so libraries put any other value under one of these. */
const WRAPPERS = ["output", "result", "content"];
const NOTE = /^(thought(Signature)?|media(Resolution|Processing)|\w+Metadata)$/;

export const gemini: Form = {
  readPart(part, type, reader) {
    // LangChain.js adds a type, which is the name of the one member.
    const isPart = type === "" || (type !== "text" && part.at(type).given !== undefined);
    if (!isPart) return undefined;
    const members = part.except(["type"]).map((member) => readMember(member, part, reader));
    return members.every((pieces) => pieces !== undefined) ? members.flat() : undefined;
  },
};

function readMember(source: Field, part: Field, reader: Reader): Piece[] | undefined {
  const key = String(source.key).replace(/_(\w)/g, (_, letter) => letter.toUpperCase());
  switch (key) {
    case "text":
      return [{ type: part.at("thought").value === true ? "reasoning" : "text", text: source.text() }];
    case "functionCall":
      return [readCall(source)];
    case "functionResponse":
      return [readResponse(source, reader)];
    case "executableCode":
      return [{ type: "call", source, name: CODE_TOOL, args: source.object() }];
    case "codeExecutionResult": {
      const isError = source.at("outcome").value !== "OUTCOME_OK";
      return [{ type: "result", source, name: CODE_TOOL, content: readValue(source.at("output")), isError }];
    }
    case "toolCall": {
      const name = source.atAny("toolName", "tool_name", "toolType", "tool_type").text();
      return [{ type: "call", source, id: readId(source.at("id")), name, args: source.at("args").value }];
    }
    case "toolResponse":
      return [{ type: "result", source, id: readId(source.at("id")), content: readValue(source.at("response")) }];
    case "inlineData":
    case "fileData":
      return [{ type: "media" }];
    default:
      return NOTE.test(key) ? [] : undefined;
  }
}

function readResponse(source: Field, { policy }: Reader): Piece {
  const name = source.at("name").given?.text();
  const response = source.at("response");
  if (!response.given) response.refuse("is required, and holds the tool's result.");
  const members = isObject(response.value) ? Object.keys(response.value) : [];
  // The AI SDK repeats the tool's name beside the content.
  const [key = "", another] = members.filter((each) => each !== "name" || response.at(each).value !== name);
  const schema = policy.tools.get(nameOf(policy, name ?? ""))?.output?.json;
  const isWrapper = another === undefined && valueAt(schema, ["properties", key]) === undefined;
  const isError = isWrapper && key === "error" && holdsAnything(response.at(key).value);
  const value = isError || (isWrapper && WRAPPERS.includes(key)) ? response.at(key) : response;
  return { type: "result", source, id: readId(source.at("id")), name, content: readValue(value), isError };
}
