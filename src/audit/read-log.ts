// The conversations in a log file.
import { messageOf } from "../base/errors.ts";
import { isObject, type Json } from "../base/json.ts";
import type { Policy } from "../check/policy.ts";
import type { Conversation, Unread } from "./conversation.ts";
import { isTurn, NO_CONVERSATION, readMessages, turnsOf } from "./messages.ts";
import { readRecords } from "./records.ts";

/** `open` is called once, when the log's turn comes. The message of an error that it throws is reported. */
export type Log = { name: string; open(): AsyncIterable<Uint8Array> };

/** Reads all the logs of one command, since a conversation may go on in the next file. */
export async function* readLogs(logs: Iterable<Log>, policy: Policy): AsyncGenerator<Conversation | Unread> {
  for (const log of logs) {
    let isEmpty = true;
    try {
      for await (const entry of readConversations(log.name, log.open(), policy)) {
        isEmpty = false;
        yield entry;
      }
      if (isEmpty) yield { place: log.name, problem: "This log has no conversations." };
    } catch (error) {
      yield { place: log.name, problem: messageOf(error) };
    }
  }
}

/** A conversation with no `id` gets its `file:line` as its id. */
export async function* readConversations(
  file: string,
  chunks: AsyncIterable<Uint8Array>,
  policy: Policy,
): AsyncGenerator<Conversation | Unread> {
  for await (const record of readRecords(chunks)) {
    const place = `${file}:${record.line}`;
    if ("problem" in record) yield { place, problem: record.problem };
    else if (!Array.isArray(record.value) || record.value.some(isTurn))
      yield readConversation(record.value, file, place, policy);
    else for (const [i, each] of record.value.entries()) yield readConversation(each, file, `${place}[${i}]`, policy);
  }
}

function readConversation(log: Json, file: string, place: string, policy: Policy): Conversation | Unread {
  const read = turnsOf(log)?.length === 0 ? { problem: NO_CONVERSATION } : readMessages(log, policy);
  if ("problem" in read) return { place, problem: read.problem };
  const { messages } = read;
  if (messages.length === 0) return { place, problem: "This conversation has no message from a user or a model." };
  const { id, context } = isObject(log) ? log : { id: undefined, context: undefined };
  return {
    id: typeof id === "string" || typeof id === "number" ? id : place,
    log: file,
    messages,
    context,
    repeated: 0,
  };
}
