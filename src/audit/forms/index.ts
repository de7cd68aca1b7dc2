// Reads a list of messages into the one history form.
import { isObject, type Json } from "../../base/json.ts";
import type { Policy } from "../../check/policy.ts";
import { anthropicServer } from "../../models/server/anthropic/index.ts";
import { chatServer } from "../../models/server/chat/index.ts";
import { RequestError } from "../../models/server/codec.ts";
import { responsesServer } from "../../models/server/responses/index.ts";
import type { Reading, Turn } from "../conversation.ts";

export type ReadOptions = {
  /** Matches the text of a result that means failure. */
  toolErrors?: RegExp;
  /** The conversation is still going on, as it is for a policy's check. */
  isLive?: boolean;
};

export function readTurns(turns: readonly Turn[], policy: Policy, _options: ReadOptions = {}): Reading {
  const values = turns.map(({ value }) => value);
  const text = JSON.stringify(values);
  const codec = text.includes('"call_id"')
    ? responsesServer
    : text.includes('"tool_use"')
      ? anthropicServer
      : chatServer;
  try {
    return { messages: codec.read(values, (name) => policy.names.has(name)).messages, unread: [] };
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    return { messages: [], unread: [error.message] };
  }
}

export function isTurn(value: Json): boolean {
  return isObject(value) && ("role" in value || "call_id" in value);
}
