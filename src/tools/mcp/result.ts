import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../base/json.ts";
import type { Attachment } from "../../log/messages.ts";
import { McpResult } from "../original.ts";

const ATTACHABLE = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;

/** Rules read the structured content and the model reads the rest. Either stands in when the other is missing. */
export function toToolResult(result: CallToolResult): McpResult {
  const { content = [], structuredContent, isError } = result;
  const pieces = content.map(readBlock);
  const texts = pieces.filter((piece) => typeof piece === "string");
  const attachments = pieces.filter((piece) => typeof piece !== "string");
  // With attachments, do not fall back to the structured content: it often repeats their bytes.
  let text = texts.join("\n") || (attachments.length > 0 ? "" : undefined);
  if (isError) text ||= JSON.stringify(structuredContent) ?? "The tool failed, and gave no reason.";
  return new McpResult(result as JsonObject, {
    value: structuredContent,
    text,
    attachments: attachments.length > 0 ? attachments : undefined,
    isError,
  });
}

function readBlock(block: ContentBlock): string | Attachment {
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
    case "audio":
      return readBytes(block.data, block.mimeType);
    case "resource_link":
      return `[${block.name}](${block.uri})${block.description ? `: ${block.description}` : ""}`;
    case "resource":
      return "text" in block.resource ? block.resource.text : readBytes(block.resource.blob, block.resource.mimeType);
  }
}

function readBytes(data: string, mediaType = "application/octet-stream"): string | Attachment {
  if (ATTACHABLE.test(mediaType)) return { mediaType, data };
  const bytes = Buffer.from(data, "base64");
  return mediaType.startsWith("text/") ? bytes.toString() : `[${bytes.length} bytes of ${mediaType}, not shown]`;
}
