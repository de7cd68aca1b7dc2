// The schemas of `GET /api/conversation`.
import type { Turn } from "../../log/conversation.ts";
import { about, fields, listOf, optional } from "./schema-builder.ts";
import { digits, json, named, object, text, yes } from "./schema-parts.ts";

export const DEFAULT_TURNS = 20;

// The name is in the query, since a thread may be called "..", which no path can hold.
export const conversationQuery = fields({
  name: optional(about("A thread, or the `conversation` of a gateway run. Not needed with `run` or `before`.", text)),
  run: optional(about("Gives the turns around this run's, in place of the latest.", text)),
  before: optional(about("The `earlier` of the page after.", text)),
  limit: about("The most turns on a page. Long turns make a page shorter.", digits(1, 40, DEFAULT_TURNS)),
});

export const conversation = named(
  "Conversation",
  fields({
    turns: about("Oldest first. Each has its `runs`, and its messages and calls as `entries`.", listOf(object<Turn>())),
    earlier: optional(about("The `before` of the page before, if there is one.", text)),
    later: optional(about("The `run` that shows more, if these turns are not the latest.", text)),
    isHeadless: optional(about("The turns before these are no longer stored.", yes)),
    context: optional(about("The context that the last of these turns had.", json)),
  }),
);
