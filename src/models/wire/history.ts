// Prepares a conversation for sending, in the ways that all dialects share, and caches its encoding.
import type { AssistantMessage, Message, Part, ToolMessage, UserMessage } from "../../log/messages.ts";
import type { Emit } from "../http/dialect.ts";
import { checkAttachments, withoutUnreadable } from "./attachments.ts";
import { toWire } from "./json.ts";
import type { Profile } from "./profile.ts";

/** Converts messages to a dialect's items. It receives only valid ids and names, and no blank text. */
export type Writer = {
  reply(parts: readonly Part[]): unknown[];
  /** The tool results and user messages between two replies. */
  input(results: readonly ToolMessage[], users: readonly UserMessage[]): unknown[];
};

type EncodedTurn = {
  messages: readonly Message[];
  /** The previous turn. Ids depend on earlier turns, so the cached JSON is valid only after the same one. */
  after: EncodedTurn | undefined;
  /** From Bylaw's ids to those on the wire, for the latest reply. */
  ids: ReadonlyMap<string, string>;
  json: string;
};

const LEGAL_ID: Record<Profile["callIds"], RegExp> = {
  short: /^[\w-]{1,40}$/,
  long: /^[\w-]{1,64}$/,
  nineCharacters: /^[a-zA-Z0-9]{9}$/,
  any: /^[!-~]+$/,
};

/** Gives a conversation's items as JSON, joined by commas. Only the turns that are new since last time are encoded. */
export function historyEncoder(profile: Profile, writer: Writer): (messages: readonly Message[], on: Emit) => string {
  const cache = new WeakMap<Message, EncodedTurn>();

  function encodeTurn(messages: readonly Message[], after: EncodedTurn | undefined, used: Set<string>): EncodedTurn {
    const [first] = messages;
    const ids = first?.role === "assistant" ? chooseIds(first, LEGAL_ID[profile.callIds], used) : undefined;
    const items =
      first?.role === "assistant" && ids
        ? writer.reply(partsToSend(first, ids))
        : writer.input(resultsIn(messages, after?.ids, profile), usersIn(messages, profile));
    return { messages, after, ids: ids ?? NO_IDS, json: toWire(items).slice(1, -1) };
  }

  return (messages, on) => {
    checkAttachments(messages, profile, on);
    const used = new Set<string>();
    let json = "";
    let previous: EncodedTurn | undefined;
    for (const group of groupTurns(messages)) {
      const key = group.at(-1) as Message;
      const known = cache.get(key);
      const turn =
        known && known.after === previous && isSame(known.messages, group) ? known : encodeTurn(group, previous, used);
      if (turn !== known) cache.set(key, turn);
      for (const id of turn.ids.values()) used.add(id);
      json += previous ? `,${turn.json}` : turn.json;
      previous = turn;
    }
    return json;
  };
}

const NO_IDS: ReadonlyMap<string, string> = new Map();

/** One group for each reply, and one for the messages between replies. Drops empty replies, which providers reject. */
function groupTurns(messages: readonly Message[]): Message[][] {
  const groups: Message[][] = [];
  let input: Message[] | undefined;
  for (const message of messages) {
    if (message.role === "assistant") {
      if (!hasContent(message)) continue;
      groups.push([message]);
      input = undefined;
    } else if (input) input.push(message);
    else {
      input = [message];
      groups.push(input);
    }
  }
  return groups;
}

export function hasContent({ parts }: AssistantMessage): boolean {
  return parts.some((part) => part.type === "call" || (part.type === "text" && !isBlank(part.text)));
}

function isSame(a: readonly Message[], b: readonly Message[]): boolean {
  return a.length === b.length && a.every((message, i) => message === b[i]);
}

function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

/** Keeps the provider's id if it is valid and unused. A replacement is valid everywhere, and the same each time. */
function chooseIds({ parts }: AssistantMessage, legal: RegExp, used: Set<string>): Map<string, string> {
  const ids = new Map<string, string>();
  for (const part of parts) {
    if (part.type !== "call") continue;
    let id = part.providerId ?? "";
    for (let n = used.size; !legal.test(id) || used.has(id); n++) id = `call${n.toString(36).padStart(5, "0")}`;
    used.add(id);
    ids.set(part.id, id);
  }
  return ids;
}

function partsToSend({ parts }: AssistantMessage, ids: ReadonlyMap<string, string>): Part[] {
  return parts.flatMap((part): Part | [] => {
    if (part.type === "call") return { ...part, id: ids.get(part.id) ?? part.id, name: legalName(part.name) };
    return part.type === "text" && isBlank(part.text) ? [] : part;
  });
}

export function legalName(name: string): string {
  return name.slice(0, 64).replace(/[^\w-]/g, "_") || "unnamed";
}

function resultsIn(messages: readonly Message[], ids = NO_IDS, profile: Profile): ToolMessage[] {
  return messages
    .filter((message) => message.role === "tool")
    .map((result) => ({ ...fill(result, "(no output)", profile), call: ids.get(result.call) ?? result.call }));
}

function usersIn(messages: readonly Message[], profile: Profile): UserMessage[] {
  return messages.filter((message) => message.role === "user").map((user) => fill(user, "(no text)", profile));
}

function fill<M extends UserMessage | ToolMessage>(message: M, placeholder: string, profile: Profile): M {
  const readable = withoutUnreadable(message, profile);
  if (!isBlank(readable.text)) return readable;
  return { ...readable, text: readable.attachments?.length ? "(attached)" : placeholder };
}
