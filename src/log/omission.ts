// Replaces what a provider has refused with notes. Only the model's view changes: rules read the log, which keeps it all.
import { type Attachment, type Message, type Part, VOICE } from "./messages.ts";

/** Positions among the messages of a transcript: those that lose their `files`, and those that lose all their `content`. */
export type Omission = { files?: readonly number[]; content?: readonly number[] };

const LEFT_OUT = "Left out, since the provider refused a request that held it";
const TELL_USER = "If it matters, tell the user that you cannot read it.";

/** The messages that stand in for others, and so have nothing more to lose. */
const notes = new WeakSet<Message>();

export function omit(messages: readonly Message[], omission: Omission): Message[] {
  const [files, content] = [new Set(omission.files), new Set(omission.content)];
  return messages.map((message, i) => {
    if (!content.has(i)) return files.has(i) ? withoutFiles(message) : message;
    const note = withoutContent(message);
    notes.add(note);
    return note;
  });
}

export function isOmitted(message: Message | undefined): boolean {
  return message !== undefined && notes.has(message);
}

export function filesOf(message: Message | undefined): readonly Attachment[] {
  return (message?.role !== "assistant" && message?.attachments) || [];
}

export function describeFile({ name = "an attachment", mediaType }: Attachment): string {
  return `${name} (${mediaType})`;
}

function withoutFiles(message: Message): Message {
  if (message.role === "assistant" || !message.attachments?.length) return message;
  const { attachments, ...rest } = message;
  const advice = message.role === "user" ? ` ${TELL_USER}` : "";
  return { ...rest, text: `${message.text}\n[${LEFT_OUT}: ${attachments.map(describeFile).join(", ")}.${advice}]` };
}

/** Calls and their outcomes stay, so that the model does not repeat an effect. */
function withoutContent(message: Message): Message {
  if (message.role === "user")
    return { role: "user", text: `${VOICE} [${LEFT_OUT}: an earlier message. ${TELL_USER}]` };
  if (message.role === "tool") {
    const { call, name, isError } = message;
    const outcome = isError ? "The call did not report success." : "The call succeeded.";
    return { role: "tool", call, name, isError, text: `${outcome} [${LEFT_OUT}: its result.]` };
  }
  const calls = message.parts.filter((part) => part.type === "call");
  const bare = calls.map(({ id, name, providerId }): Part => ({ type: "call", id, name, args: {}, providerId }));
  return { role: "assistant", parts: [{ type: "text", text: `[${LEFT_OUT}: an earlier reply.]` }, ...bare] };
}
