// A request may end with the assistant's own message. That is the start of the reply, or a draft for it to follow.
import { LRUCache } from "lru-cache";
import { type AssistantMessage, type Message, textOf, VOICE } from "../../log/messages.ts";
import type { ClientRequest } from "../../models/server/codec.ts";
import { hasContent } from "../../models/wire/history.ts";
import { digestOf } from "./keys.ts";
import { isFinished } from "./prefill.ts";

/** Many models refuse a conversation that ends with their own message, and others answer it with nothing. */
const GO_ON: Message = {
  role: "user",
  text: `${VOICE} Write your next message now, as your instructions and the conversation ask.`,
  isSystem: true,
};

export type LastMessage = {
  /** The conversation as a model can answer it. */
  messages: Message[];
  /** The text that the answer must begin with. */
  prefill?: string;
  /** To be called if the request is answered, and not only counted. */
  rememberDraft?(): void;
};

export class LastMessages {
  /** The drafts that a note was put after. It goes there in later requests too, or their hidden turns would not be found. */
  readonly #drafts = new LRUCache<string, true>({ max: 100_000 });

  read(request: ClientRequest, caller: string): LastMessage {
    const end = request.messages.findLastIndex((message) => message.role !== "assistant" || hasContent(message));
    const sent = request.messages.slice(0, end + 1);
    const last = sent.at(-1);
    if (last?.role !== "assistant") return { messages: this.#withNotes(sent, caller) };
    const text = textOf(last.parts);
    if (request.prefill === "always" || (request.prefill === "unfinished" && !isFinished(text))) {
      return { messages: this.#withNotes(sent.slice(0, -1), caller), prefill: text };
    }
    const draft = placeOf(caller, sent.at(-2)) + last.parts.reduce(extend, "");
    const messages = this.#withNotes(sent, caller);
    return {
      messages: messages.at(-1) === GO_ON ? messages : [...messages, GO_ON],
      rememberDraft: () => this.#drafts.set(draft, true),
    };
  }

  #withNotes(messages: Message[], caller: string): Message[] {
    if (this.#drafts.size === 0) return messages;
    return messages.flatMap((message, i) =>
      message.role === "assistant" ? this.#split(message, placeOf(caller, messages[i - 1])) : message,
    );
  }

  /** Puts the note after each draft in a message. Some APIs join a draft and the reply that followed it into one. */
  #split(message: AssistantMessage, place: string): Message[] {
    const { parts } = message;
    const messages: Message[] = [];
    let start = 0;
    let hash = "";
    for (const [i, part] of parts.entries()) {
      if (part.type === "call") break;
      hash = extend(hash, part);
      if (part.type !== "text" || !this.#drafts.has(place + hash)) continue;
      messages.push({ role: "assistant", parts: parts.slice(start, i + 1) }, GO_ON);
      start = i + 1;
    }
    if (start === 0) return [message];
    const rest: AssistantMessage = { role: "assistant", parts: parts.slice(start) };
    return hasContent(rest) ? [...messages, rest] : messages;
  }
}

/** Adds a part to the hash of a draft. Clients drop reasoning, so only text counts. */
function extend(hash: string, part: AssistantMessage["parts"][number]): string {
  return part.type === "text" ? digestOf(hash, part.text) : hash;
}

/** A draft is known by its caller, its text and the message before it. */
function placeOf(caller: string, before: Message | undefined): string {
  return digestOf(caller, before?.role === "assistant" ? textOf(before.parts) : before?.text);
}
