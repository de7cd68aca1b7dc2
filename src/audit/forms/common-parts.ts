// Text, reasoning and media, which nearly every form has, each under names of its own.
import { isObject } from "../../base/json.ts";
import { readPart as readBlock } from "../../models/server/anthropic/request.ts";
import { readPart as readChatPart } from "../../models/server/chat/request.ts";
import type { Field } from "../../models/server/field.ts";
import type { PartReader } from "../../models/server/request-parts.ts";
import { readPart as readInputPart } from "../../models/server/responses/items.ts";
import { Transcript } from "../../models/server/transcript.ts";
import { HIDDEN_CALLS, holdsCalls } from "./copies.ts";
import type { Form, Piece } from "./form.ts";

const TEXT = /^((input_|output_)?text|refusal)$/;
const REASONING = /^((redacted[-_])?(reasoning|thinking)([-_](content|text|file))?|thought)$/;
const MEDIA =
  /^((input_|output_)?(image|audio|video|file|document)([-_](url|data|id|file|reference))?|media|binary|blob|uri|attachment|resource(_link)?|computer_screenshot|container_upload)$/;
/** Citations, a provider's summary of earlier messages, and marks that say nothing of the conversation. */
const NOTE =
  /^(source([-_](url|document))?|citation|reference|custom|compaction|cache[-_]point|guard_content|mcp_tool_listing)$/;

export const isTextType = (type: string): boolean => TEXT.test(type);
export const isMediaType = (type: string): boolean => MEDIA.test(type);

export const commonParts: Form = {
  readPart(part, type, { transcript }) {
    const pieces = readContent(part, type);
    if (pieces && holdsCalls(part.value)) transcript.report(part, HIDDEN_CALLS);
    return pieces;
  },
};

function readContent(part: Field, type: string): Piece[] | undefined {
  if (isTextType(type)) return [{ type: "text", text: part.atAny("text", "content", "refusal").text() }];
  if (isMediaType(type)) return [readMedia(part, type)];
  if (NOTE.test(type)) return [];
  if (!REASONING.test(type)) return undefined;
  const text = part.atAny("text", "thinking", "reasoning", "content").value;
  return [{ type: "reasoning", text: typeof text === "string" ? text : "" }];
}

/** A file is kept where the gateway would keep it. Of any other, rules need only know that it was there. */
function readMedia(part: Field, type: string): Piece {
  const content = codecFor(part, type)?.(part, new Transcript(false));
  if (!isObject(content)) return { type: "media" };
  return "document" in content ? { type: "document", text: content.document } : { type: "media", attachment: content };
}

function codecFor(part: Field, type: string): PartReader | undefined {
  if (isObject(part.at("source").value)) return readBlock;
  if (type === "image_url" || isObject(part.at("file").value)) return readChatPart;
  return type.startsWith("input_") ? readInputPart : undefined;
}
