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
    ...(results.length > 0
      ? [{ role: "user", content: [...results.map(resultBlock), ...results.flatMap(filesOfError)] }]
      : []),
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
  const { call, isError, text } = result;
  const content = isError ? text : contentOf(result);
  return { type: "tool_result", tool_use_id: call, content, is_error: isError || undefined };
}

/** A result with `is_error` may hold only text, so its files follow the results. */
function filesOfError({ call, isError, attachments }: ToolMessage): Fields[] {
  if (!isError || !attachments?.length) return [];
  return [{ type: "text", text: `[Files from the result of call ${call}:]` }, ...attachments.map(attachmentBlock)];
}

function contentOf({ text, attachments }: UserMessage | ToolMessage): unknown {
  return attachments?.length ? [...attachments.map(attachmentBlock), { type: "text", text }] : text;
}

function attachmentBlock(attachment: Attachment): Fields {
  const source = { type: "base64", media_type: attachment.mediaType, data: attachment.data };
  return isPdf(attachment) ? { type: "document", source, title: attachment.name } : { type: "image", source };
}
