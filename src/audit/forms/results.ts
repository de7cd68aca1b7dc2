// A tool's result, as the text that a model would be sent. Rules then read the same value, whatever the form.
import { isObject, type Json } from "../../base/json.ts";
import { resultText } from "../../log/messages.ts";
import type { Field } from "../../models/server/field.ts";
import { joinContents, type PartContent } from "../../models/server/request-parts.ts";
import type { Content } from "../../models/server/transcript.ts";
import { isMediaType, isTextType } from "./common-parts.ts";
import type { Piece, Reader } from "./form.ts";

const MEDIA_KEYS = /^(source|data|base64|image|file|fileId|(image|file)_(url|id|data)|m(edia|ime)_?type)$/i;

/** For a field that holds what the tool returned. */
export function readValue({ value = null }: Field): Content {
  return { text: resultText(value as Json) };
}

/** For a field that holds text or parts on the wire, but in a log may hold what the tool returned. */
export function readResultContent(content: Field, reader: Reader): Content {
  if (!content.given) return { text: "" };
  return isContentList([content.value].flat()) ? readParts(content, reader) : readValue(content);
}

export function isContentList(value: unknown): boolean {
  return Array.isArray(value) && value.some(isContentPart) && value.every(hasType);
}

/** For a field in which any list of objects with a `type` is a list of parts. */
export function readResultParts(content: Field, reader: Reader): Content {
  const { value } = content;
  const isParts = Array.isArray(value) && value.length > 0 && value.every(hasType);
  return isParts ? readParts(content, reader) : readResultContent(content, reader);
}

function readParts(content: Field, reader: Reader): Content {
  const pieces = reader.readParts(content);
  for (const piece of pieces)
    if ("source" in piece) reader.transcript.report(piece.source, `a ${piece.type} cannot stand within a result.`);
  return contentOf(pieces);
}

function hasType(item: unknown): item is { type: string; [key: string]: unknown } {
  return isObject(item) && typeof item.type === "string";
}

/** A tool's own records may have a `type` too, such as "file". */
function isContentPart(item: unknown): boolean {
  if (!hasType(item)) return false;
  const keys = Object.keys(item);
  if (typeof item.text === "string") return isTextType(item.type) || keys.length === 2;
  if (isMediaType(item.type)) return keys.some((key) => MEDIA_KEYS.test(key));
  return item.type === "tool_reference" || (item.type === "search_result" && Array.isArray(item.content));
}

/** The text and the files among some pieces. */
export function contentOf(pieces: readonly Piece[]): Content {
  const contents = pieces.map((piece): PartContent => {
    if (piece.type === "text") return piece.text;
    if (piece.type === "document") return { document: piece.text };
    return piece.type === "media" ? piece.attachment : null;
  });
  return joinContents(contents);
}
