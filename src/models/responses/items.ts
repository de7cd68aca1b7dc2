import type { Attachment, Part, ToolMessage, UserMessage } from "../../log/messages.ts";
import { dataUrl, isPdf } from "../wire/attachments.ts";
import type { Writer } from "../wire/history.ts";
import { type Fields, toWire } from "../wire/json.ts";
import type { Profile } from "../wire/profile.ts";

export const responsesWriter = (profile: Profile): Writer => ({
  reply(all) {
    // A reasoning item is refused without the item that followed it.
    const parts = all.slice(0, all.findLastIndex((part) => part.type !== "reasoning") + 1);
    // An item's id refers to its reasoning, so ids are sent back only if all the reasoning is.
    const reasoning = parts.filter((part) => part.type === "reasoning");
    const keepsIds = reasoning.length > 0 && reasoning.every((part) => part.opaque?.encrypted);
    // DeepSeek refuses a message between a call and its output. Items with ids must keep their order.
    const ordered = keepsIds ? parts : parts.toSorted((a, b) => Number(a.type === "call") - Number(b.type === "call"));
    return ordered.flatMap((part) => itemOf(part, keepsIds ? part.opaque?.item : undefined, profile));
  },
  input: (results, users) => [
    ...results.map((result) => ({ type: "function_call_output", call_id: result.call, output: contentOf(result) })),
    ...users.map((user) => ({ role: "user", content: contentOf(user) })),
  ],
});

function itemOf(part: Part, id: unknown, { phases }: Profile): Fields | [] {
  if (part.type === "call") {
    return { type: "function_call", id, call_id: part.id, name: part.name, arguments: toWire(part.args) };
  }
  const { encrypted, summary = [], content } = part.opaque ?? {};
  if (part.type === "text") {
    // Earlier releases logged the phase in `opaque`.
    const phase = phases ? (part.phase ?? part.opaque?.phase) : undefined;
    if (!id) return { role: "assistant", content: part.text, phase };
    const said = [{ type: "output_text", text: part.text, annotations: [] }];
    return { type: "message", id, role: "assistant", status: "completed", content: said, phase };
  }
  // Nothing is stored on the server, so it could not look up reasoning by its id alone.
  if (encrypted) return { type: "reasoning", id, summary, encrypted_content: encrypted };
  return content ? { type: "reasoning", summary, content } : [];
}

function contentOf({ text, attachments }: UserMessage | ToolMessage): unknown {
  return attachments?.length ? [{ type: "input_text", text }, ...attachments.map(attachmentPart)] : text;
}

function attachmentPart(attachment: Attachment): Fields {
  const url = dataUrl(attachment);
  if (!isPdf(attachment)) return { type: "input_image", image_url: url, detail: "auto" };
  return { type: "input_file", filename: attachment.name ?? "document.pdf", file_data: url };
}
