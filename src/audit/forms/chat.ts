// A message with a `role`, as in Chat Completions. Most other forms are this, with parts or spellings of their own.
import { isObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { asFields, asText, parseShallow } from "../../models/wire/json.ts";
import { readInvocations } from "./ai-sdk-ui.ts";
import { readCall } from "./calls.ts";
import { asCall, HIDDEN_CALLS, hidesCalls, holdsCalls, isNamedForCalls, withoutCopies } from "./copies.ts";
import { holdsAnything, isFailed, quote, readId, valueIn } from "./fields.ts";
import type { CallPiece, Form, Piece, Reader, Role } from "./form.ts";
import { isItem } from "./responses.ts";
import { contentOf, readResultContent, readValue } from "./results.ts";
import { writeMessage } from "./write.ts";

const ROLES = new Map<string, Role>([
  ["system", "system"],
  ["developer", "system"],
  ["user", "user"],
  ["human", "user"],
  ["assistant", "assistant"],
  ["model", "assistant"],
  ["ai", "assistant"],
  ["tool", "tool"],
  ["function", "tool"],
  ["ipython", "tool"],
  ["environment", "tool"],
]);

/** The fields that list calls. Of copies that differ, the first is the one that a library runs. */
const CALL_FIELDS = ["tool_calls", "toolCalls", "invalid_tool_calls", "tool_call_chunks", "function_call"];
const READ_FIELDS = [...CALL_FIELDS, "role", "toolInvocations", "additional_kwargs"];
/** What a message may have and still be an empty one. */
const LABEL =
  /^(type|name|status|model|index|weight|.*(id|_reason|_fields|metadata|usage)|reasoning.*|thinking|audio|images|created_?at|timestamp)$/i;
/** An object with one of these is meant as a part, in some form. */
const PART_KEY = /^(type|text|parts|content|(tool|function).*)$/;
const RESULT_PART = /^(tool[-_](result|approval-response|call_response)|function_result)$/;

export const chat: Form = {
  turns: {
    has: (value) => "role" in value || (Array.isArray(value.parts) && Object.keys(value).length === 1),
    read(turn, reader) {
      // Gemini takes a message with no role for the user's.
      const written = turn.at("parts").given && !turn.at("role").value ? "user" : turn.at("role").text();
      const role = roleNamed(written);
      if (role) readMessage(role, turn, reader);
      // Langfuse's handler for LangChain.js writes a tool's name as the role of its result.
      else if (reader.transcript.awaits({ name: written })) readToolMessage(turn, reader, written);
      else turn.at("role").refuse(`${quote(written)} is no role that Bylaw reads, such as user, assistant or tool.`);
    },
  },
};

/** Tracers of LangChain may write a message's class as its role. */
export function roleNamed(name: string): Role | undefined {
  return ROLES.get(name.replace(/Message(Chunk)?$/, "").toLowerCase());
}

export function readMessage(role: Role, message: Field, reader: Reader): void {
  if (role === "tool") {
    readToolMessage(message, reader);
    return;
  }
  const { transcript } = reader;
  const body = bodyOf(message);
  // LangChain lists here what the provider ran before it replied.
  const hosted = reader.readParts(message.at("additional_kwargs").at("tool_outputs"));
  const parts = [...hosted, ...reader.readParts(objectAsText(body))];
  const listed = readListedCalls(message, reader);
  const callParts = parts.filter((piece) => piece.type === "call");
  const unlisted = new Set<Piece>(withoutCopies(callParts, listed));
  const own = [...parts.filter((piece) => piece.type !== "call" || unlisted.has(piece)), ...listed];
  const pieces = [...readAside(message, own), ...readInvocations(message, own)];
  reportOtherFields(role, message, pieces, reader);
  // Logs split one reply over several messages of parts, or Responses items. Any other message is a whole reply.
  const isSplit = Array.isArray(body.value) || message.at("type").value === "message" || isItem(reader.previous);
  if (role === "assistant" && (listed.length > 0 || !isSplit)) transcript.endReply();
  writeMessage(role, pieces, transcript, message.at("phase").value);
}

/** A logger may keep the object that a message's text was made from. */
function objectAsText(body: Field): Field {
  const { key, value } = body;
  if (key !== "content" || !isObject(value)) return body;
  const isPart = Object.keys(value).some((each) => PART_KEY.test(each)) || holdsCalls(value);
  return isPart ? body : body.with(readValue(body).text);
}

function bodyOf(message: Field): Field {
  return holdsAnything(message.at("parts").value) ? message.at("parts") : message.at("content");
}

/** What a message has beside its content: reasoning, a refusal, Ollama's images, or text that its `parts` lack. */
function readAside(message: Field, pieces: readonly Piece[]): Piece[] {
  const reasoning = message.atAny("reasoning_content", "reasoning", "thinking").value;
  const text = message.atAny("refusal", "content").value;
  const hasText = pieces.some((piece) => piece.type === "text" && piece.text !== "");
  const aside: Piece[] = [];
  if (typeof reasoning === "string") aside.push({ type: "reasoning", text: reasoning });
  if (typeof text === "string" && text !== "" && !hasText) aside.push({ type: "text", text });
  if (holdsAnything(message.atAny("images", "experimental_attachments").value)) aside.push({ type: "media" });
  return aside;
}

/** LangChain keeps the provider's own fields under `additional_kwargs`. */
function readListedCalls(message: Field, { transcript }: Reader): CallPiece[] {
  let calls: CallPiece[] = [];
  for (const holder of [message, message.at("additional_kwargs")]) {
    for (const key of CALL_FIELDS) {
      const field = parsed(holder.at(key));
      if (isUnset(field.value) || (key === "function_call" && repeatsNames(field.value, calls))) continue;
      const items = transcript.attempt(() => (isObject(field.value) ? [field] : field.items())) ?? [];
      const found = items.flatMap((item) => transcript.attempt(() => readCall(item)) ?? []);
      calls = [...calls, ...withoutCopies(found, calls)];
    }
  }
  return calls;
}

/** Data sets with a fixed type for each column keep the calls as JSON text. */
function parsed(field: Field): Field {
  const value = typeof field.value === "string" ? parseShallow(field.value) : undefined;
  return value === undefined ? field : field.with(value);
}

/** Such data sets also give every message every field, as `{"name": null, "arguments": null}`. */
function isUnset(value: unknown): boolean {
  return isObject(value) ? !Object.values(value).some(holdsAnything) : !holdsAnything(value);
}

/** LangChain keeps Gemini's calls as one `function_call` too, and joins their names when they are streamed. */
function repeatsNames(call: unknown, listed: readonly CallPiece[]): boolean {
  return listed.length > 1 && asFields(call).name === listed.map(({ name }) => name).join("");
}

function reportOtherFields(role: Role, message: Field, pieces: readonly Piece[], reader: Reader): void {
  const { policy, transcript } = reader;
  const body = bodyOf(message);
  const calls = pieces.filter((piece) => piece.type === "call");
  const isEmpty = !body.given && pieces.every(({ type }) => type === "reasoning");
  // Apps keep data of their own in a user's message, and `{"action": "click", "input": "ok"}` is no call.
  const isTool = (name: string): boolean => role === "assistant" || policy.names.has(name);
  const own = asCall(message.object());
  if (own && isTool(own.name)) transcript.report(message, HIDDEN_CALLS);
  const extras = message.at("additional_kwargs").given?.except([...CALL_FIELDS, "tool_outputs", "parsed"]) ?? [];
  for (const field of [...message.except([...READ_FIELDS, String(body.key), "parsed"]), ...extras]) {
    if (hidesCalls(field, calls, isTool)) transcript.report(field, HIDDEN_CALLS);
    else if (isEmpty && holdsAnything(field.value) && !LABEL.test(String(field.key)))
      transcript.report(field, 'may be what this message says, which Bylaw reads from "content" or "parts".');
  }
}

function readToolMessage(message: Field, reader: Reader, nameAsRole?: string): void {
  const { transcript } = reader;
  const content = bodyOf(message);
  const id = callIdOf(message, reader);
  const name = nameAsRole ?? (message.atAny("name", "tool_name", "toolName").given?.text() || undefined);
  if (!id && isToolDefinition(content.value)) return;
  for (const field of message.except([]).filter(isNamedForCalls)) transcript.report(field, HIDDEN_CALLS);
  const hasParts = content.key === "parts" || holdsResultParts(content.value, id ?? name);
  const pieces = hasParts ? reader.readParts(content) : undefined;
  if (pieces && (pieces.length === 0 || pieces.some(({ type }) => type !== "text"))) {
    writeMessage("tool", pieces, transcript);
    return;
  }
  if (!(content.key in message.object())) {
    // In a live loop, the tool may have returned `undefined`.
    if (transcript.options.isLive) valueIn(message, ["content"]);
    else content.refuse("is required, and holds the tool's result.");
  }
  const result = pieces ? contentOf(pieces) : readResultContent(content, reader);
  transcript.toolMessage(message, { id, name }, result, isFailed(message));
}

/** Some loggers have the call's id under a name of their own, such as `id` or `call_id`. */
function callIdOf(message: Field, { transcript }: Reader): string | undefined {
  const named = message.atAny("tool_call_id", "toolCallId").given ?? message.at("additional_kwargs").at("tool_call_id");
  const isCallId = ({ key, value }: Field): boolean =>
    /id$/i.test(String(key)) && typeof value === "string" && transcript.awaits({ id: value });
  return readId(named.given ?? message.except([]).find(isCallId) ?? named);
}

/** In a message that has its call's id or name, what looks like the result of another call is only what the tool returned. */
function holdsResultParts(content: unknown, call: string | undefined): boolean {
  const isResult = (part: unknown): boolean =>
    isObject(part) &&
    (RESULT_PART.test(asText(part.type)) || "toolResult" in part || (!call && "toolCallId" in part)) &&
    (call === undefined || Object.values(part).includes(call));
  if (!Array.isArray(content)) return false;
  return call === undefined ? content.some(isResult) : content.length === 1 && isResult(content[0]);
}

/** Langfuse lists the tools that were offered among the messages. */
function isToolDefinition(content: unknown): boolean {
  if (!isObject(content)) return false;
  const tool = content.type === "function" && isObject(content.function) ? content.function : content;
  return typeof tool.name === "string" && (tool !== content || isObject(tool.input_schema) || tool.type === "function");
}
