import type { Attachment, Part, ToolMessage, UserMessage } from "../../log/messages.ts";
import { isPdf } from "../wire/attachments.ts";
import type { Writer } from "../wire/history.ts";
import type { Fields } from "../wire/json.ts";

/** The server merges consecutive messages of one role, so a message that was sent earlier never has to change. */
export const anthropicWriter: Writer = {
  reply(parts) {
    // A message cannot end with thinking.
    const said = parts.slice(0, parts.findLastIndex((part) => part.type !== "reasoning") + 1);
    return [{ role: "assistant", content: said.flatMap(replyBlock) }];
  },
  input: (results, users) => [
    ...(results.length > 0 ? [{ role: "user", content: results.map(resultBlock) }] : []),
    ...users.map((user) => ({ role: "user", content: contentOf(user) })),
  ],
};

function replyBlock(part: Part): Fields | [] {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.type === "call") return { type: "tool_use", id: part.id, name: part.name, input: part.args };
  const { signature, redacted } = part.opaque ?? {};
  if (redacted) return { type: "redacted_thinking", data: redacted };
  return signature ? { type: "thinking", thinking: part.text, signature } : [];
}

function resultBlock(result: ToolMessage): Fields {
  const { call, isError } = result;
  return { type: "tool_result", tool_use_id: call, content: contentOf(result), is_error: isError || undefined };
}

function contentOf({ text, attachments }: UserMessage | ToolMessage): unknown {
  return attachments?.length ? [...attachments.map(attachmentBlock), { type: "text", text }] : text;
}

function attachmentBlock(attachment: Attachment): Fields {
  const source = { type: "base64", media_type: attachment.mediaType, data: attachment.data };
  return isPdf(attachment) ? { type: "document", source, title: attachment.name } : { type: "image", source };
}
