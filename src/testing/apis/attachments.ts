// The files that Anthropic refuses.
import type { Field } from "../../models/server/field.ts";

const MAX_IMAGE_CHARS = 5 * 1024 * 1024;
const MAX_PIXELS = 8000;

export function checkAnthropicFiles(block: Field): void {
  const type = block.at("type").value;
  if (type === "image") checkImage(block.at("source").at("data"));
  const content = block.at("content");
  if (type !== "tool_result" || block.at("is_error").value !== true || typeof content.value === "string") return;
  if (content.items().some((part) => part.at("type").value !== "text")) {
    content.refuse("all content must be type `text` if `is_error` is true.");
  }
}

function checkImage(data: Field): void {
  const base64 = data.given?.text() ?? "";
  if (base64.length > MAX_IMAGE_CHARS) data.refuse("image exceeds 5 MB maximum.");
  const head = Buffer.from(base64.slice(0, 32), "base64");
  const isPng = head.length === 24 && head.toString("latin1", 1, 4) === "PNG";
  if (isPng && Math.max(head.readUInt32BE(16), head.readUInt32BE(20)) > MAX_PIXELS) {
    data.refuse(`image dimensions exceed ${MAX_PIXELS} pixels.`);
  }
}
