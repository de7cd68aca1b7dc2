// Readers for the parts of a request that all dialects share.
import { isObject, type JsonSchema } from "../../base/json.ts";
import type { Attachment } from "../../log/messages.ts";
import type { RequestSettings, Settings } from "../model.ts";
import type { ClientRequest } from "./codec.ts";
import type { Field } from "./field.ts";
import type { Content, Transcript } from "./transcript.ts";

/** An attached document that came as plain text. Models get it as part of the message's text. */
type TextDocument = { document: string };

/** A part's text or file, `null` for a part that is ignored, or `undefined` for one that cannot be read. */
export type PartContent = string | TextDocument | Attachment | null | undefined;

export type PartReader = (part: Field, transcript: Transcript) => PartContent;

/** Reads content that is a string, a list of parts or absent. */
export function readContent(content: Field, readPart: PartReader, transcript: Transcript): Content {
  if (Array.isArray(content.value)) return joinParts(content.items(), readPart, transcript);
  if (content.value === undefined || typeof content.value === "string") return { text: content.value ?? "" };
  return content.refuse("must be a string or a list of parts.");
}

/** Like `readContent`, with a plainer error for a list that a tool returned and that was sent as it is. */
export function readResult(content: Field, readPart: PartReader, transcript: Transcript): Content {
  const { value } = content;
  if (Array.isArray(value) && !value.every((part) => isObject(part) && typeof part.type === "string"))
    content.refuse("must be a string or a list of parts, each with a type.");
  return readContent(content, readPart, transcript);
}

export function joinParts(parts: readonly Field[], readPart: PartReader, transcript: Transcript): Content {
  return joinContents(parts.map((part) => readPart(part, transcript)));
}

export function joinContents(contents: readonly PartContent[]): Content {
  const pieces = contents.filter((piece) => piece !== null);
  const words = pieces.filter((piece) => typeof piece === "string");
  const texts = pieces.flatMap((piece) => {
    if (typeof piece === "string") return piece;
    return piece && "document" in piece ? piece.document : [];
  });
  const attachments = pieces.filter((piece) => typeof piece === "object" && "mediaType" in piece);
  const content: Content = { text: texts.join("\n") };
  if (attachments.length > 0) content.attachments = attachments;
  if (texts.length > words.length) content.ownWords = words.join("\n");
  if (pieces.includes(undefined)) content.hasUnreadPart = true;
  return content;
}

export function readDataUrl(url: Field, transcript: Transcript, name?: string): Attachment | undefined {
  const [prefix, mediaType] = /^data:([^;,]+)[^,]*;base64,/.exec(url.given?.text() ?? "") ?? [];
  if (!prefix || !mediaType) return transcript.unsupported(url, "Send the file itself, as a base64 data: URL.");
  return { mediaType, data: url.text().slice(prefix.length), ...(name && { name }) };
}

export function requireItems(list: Field): Field[] {
  const items = list.items();
  return items.length > 0 ? items : list.refuse("is required, and must not be empty.");
}

/** Refuses the fields that ask the server to hold the conversation. */
export function refuseStored(body: Field, ...keys: readonly string[]): void {
  const problem = "conversations are not held here. Send the whole conversation with each request.";
  for (const key of keys) body.at(key).given?.refuse(problem, { code: "unsupported" });
}

export type Choice = Pick<ClientRequest, "toolChoice" | "allowedTools" | "hostedChoice">;

/** Restricts calls to the named tools and the chosen hosted ones. With `mode` "auto", the model may also call none. */
export function chooseFrom(
  { choice, names, chosenHosted = [] }: { choice: Field; names: string[]; chosenHosted?: Field[] },
  mode?: Field,
): Choice {
  const isOptional = mode?.oneOf("auto", "required") === "auto";
  const hostedChoice = { tools: chosenHosted, demand: names.length === 0 && !isOptional ? choice : undefined };
  const toolChoice = isOptional || names.length === 0 ? "auto" : names.map((name) => ({ name }));
  return { toolChoice, allowedTools: names, hostedChoice };
}

/** Each sequence is looked for in every piece of a stream, so they are few and short. */
const STOP_LIMITS = { sequences: 32, chars: 256 };

/** Reads a string or a list of them. An empty one asks for nothing. */
export function readStop(stop: Field): string[] | undefined {
  const { sequences, chars } = STOP_LIMITS;
  const fields = typeof stop.value === "string" ? [stop] : stop.items();
  if (fields.length > sequences) stop.refuse(`must have at most ${sequences} sequences.`);
  fields.find((field) => field.text().length > chars)?.refuse(`must have at most ${chars} characters.`);
  const given = fields.map((field) => field.text()).filter(Boolean);
  return given.length > 0 ? given : undefined;
}

export function readEffort(effort: Field): Settings["reasoning"] {
  return effort.given?.oneOf("none", "minimal", "low", "medium", "high", "xhigh", "max");
}

/** An output format as OpenAI writes it. `schema` is where this dialect keeps it. */
export function readFormat(format: Field, schema: Field): JsonSchema | undefined {
  const type = format.given?.at("type").oneOf("text", "json_object", "json_schema");
  if (type === "json_object") return { type: "object" };
  return type === "json_schema" ? schema.object() : undefined;
}

/** Leaves out what the client did not set, so that it can be spread over defaults. */
export function settingsOf(settings: RequestSettings): RequestSettings {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}
