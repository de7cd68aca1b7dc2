// Reads one record's conversation as a draft, which may then be joined with those of other records.
import { canonical } from "../../base/json.ts";
import { callsOf, type Message } from "../../log/messages.ts";
import type { Unread } from "../conversation.ts";
import { type Entry, type ReadTurns, readBody } from "./body.ts";
import { hashOf } from "./hash.ts";
import { wordsOf } from "./leftovers.ts";
import { type Draft, isUnique, stepsOf } from "./steps.ts";

const NO_MESSAGE = "This conversation has no message from a user or a model.";
const MASKED = "A message was masked or cut when it was logged, so it could not be checked.";
/** What Langfuse, OpenInference and LiteLLM log in place of a text. */
const MASK = /^(<(fully masked|truncated) due to .*>|__REDACTED__|redacted-by-litellm)$/;
/** A user might have typed one of these, but a reply is never only that. */
const COMMON_MASK = /^[[<](redacted|masked|truncated)[\]>]$/i;

export function draftOf(entry: Entry, read: ReadTurns): (Draft | Unread)[] {
  const { log, place } = entry;
  const { messages, unread } = readEntry(entry, read);
  const scope = scopeOf(entry, messages);
  const steps = stepsOf(messages, scope);
  const last = steps.at(-1);
  if (!last) return unread.length > 0 ? unread : [{ place, problem: NO_MESSAGE }];
  const hasReplies = entry.reply.length > 0;
  last.end = !hasReplies && last.kind === "answer" ? "whole" : "request";
  return [{ id: idOf(entry), log, context: entry.context, scope, steps, hasReplies, unread }];
}

export function readEntry(entry: Entry, read: ReadTurns): { messages: readonly Message[]; unread: Unread[] } {
  const { messages, unread } = readBody(entry, read);
  const problems = messages.some(isMasked) ? [...unread, MASKED] : unread;
  return { messages, unread: problems.map((problem) => ({ place: entry.place, problem })) };
}

export function idOf({ id, session, place }: Entry): string | number {
  return id ?? session ?? place;
}

function isMasked(message: Message): boolean {
  const text = message.role === "tool" ? message.text : wordsOf(message);
  return MASK.test(text) || (message.role === "assistant" && COMMON_MASK.test(text));
}

/** A hash of what records must share to be of one conversation. */
function scopeOf(entry: Entry, messages: readonly Message[]): number {
  const { session, user, context } = entry;
  const name = session ?? (hasRequestId(entry, messages) ? undefined : entry.id);
  return hashOf(`${name} ${user} ${context === undefined || canonical(context)}`);
}

/** Whether a record's `id` may be that of one request, and so says nothing of its conversation. */
function hasRequestId({ isRequest, namesModel }: Entry, messages: readonly Message[]): boolean {
  if (isRequest || !namesModel) return isRequest;
  // A request does not end with the model's turn. Where a logger has added the reply, calls' ids tell conversations apart.
  return messages.at(-1)?.role !== "assistant" || callsOf(messages).some(({ providerId }) => isUnique(providerId));
}
