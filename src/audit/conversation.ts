// What the readers of logs give, whatever form a log has.
import type { Json } from "../base/json.ts";
import type { Message } from "../log/messages.ts";

/** One message as it was logged, in any form. `path` names it in errors, and `at` is a time that stood beside it. */
export type Turn = { value: Json; path: string; at?: number };

/** `at` is in milliseconds since 1970, and is absent where the log has no time for the message. */
export type LoggedMessage = Message & { at?: number };

/** `unread` has a sentence for each part that `messages` lacks, starting with its path. */
export type Reading = { messages: readonly LoggedMessage[]; unread: readonly string[] };

export type Conversation = {
  id: string | number;
  /** The name of the log that it came from. */
  log: string;
  messages: readonly LoggedMessage[];
  context?: Json;
  /** How many of the first messages an earlier record had too. They are history here, and are not checked again. */
  repeated: number;
  /** The messages are a reply whose request the logs lack. */
  isLoneReply?: true;
};

/** Something that could not be read. `place` is `file:line`, with an index for an item of a list. */
export type Unread = { place: string; problem: string };
