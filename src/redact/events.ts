// Says which parts of an event people, models and tools wrote, and redacts those.
import { isObject, type Json, type JsonObject } from "../base/json.ts";
import type { EventBody, LogEvent } from "../log/events.ts";
import type { Part } from "../log/messages.ts";
import { data, each, type Fields, kept, redactFields, type Words } from "./fields.ts";
import { redactParts } from "./parts.ts";
import { mapItems, type Redactor } from "./redactor.ts";

const EVENT_FIELDS = {
  ...each("input ownWords text said lastAnswer principles principle critique summary question message deny user", data),
  ...each("args shown result calls context output saw problem", data),
  // A run's error also has a code, and a summary's `messages` is a count.
  error: (redactor, value): Json => (isObject(value) ? redactRecord(redactor, value) : redactor.json(value)),
  messages: (redactor, value) => (Array.isArray(value) ? redactor.json(value) : value),
  events: (redactor, value): EventBody[] => mapItems(value as EventBody[], (event) => redactEvent(redactor, event)),
  event: (redactor, value): EventBody => redactEvent(redactor, value as EventBody),
  parts: (redactor, value) => redactParts(redactor, value as Part[]),
  attachments: (redactor, value) => mapItems(value as JsonObject[], (file) => redactFile(redactor, file)),
  original: (redactor, value) => redactFields(redactor, value, MCP_FIELDS),
  ...each("passed skipped", redactReadings),
  // Their fields only share a name with those above. A notification is made from events that are redacted already.
  ...each("usage definition omitted payload", kept),
} satisfies Fields;

/** Text that is stored as it is: ids and hashes, the names that things are found by, and what the definition says. */
type KeptText = Words<
  | "run call trigger repeats retries request key releases id asker asked previous caller handedOver owed"
  | "policy heldUnder fingerprint prefix receiver thread conversation base hash owner by roles agent file model rawStop code"
  | "tool alias exposed rule rules role inherits test"
  // A limit's key comes from redacted values, and `redactEvent` sees to `reason`.
  | "per reason"
>;

/** The names of the fields that can hold any text, at any depth, other than in those that are `Known`. */
type TextFields<T, Known, Name = never> = string extends T
  ? Name
  : T extends readonly (infer Item)[]
    ? TextFields<Item, Known, Name>
    : T extends object
      ? { [Key in keyof T]-?: Key extends Known ? never : TextFields<T[Key], Known, Key> }[keyof T]
      : never;

type None<Names extends never> = Names;

/** Does not compile while an event has a field of text that is in neither `EVENT_FIELDS` nor `KeptText`. */
export type Unclassified = None<Exclude<TextFields<EventBody, keyof typeof EVENT_FIELDS>, KeptText | undefined>>;

const MCP_FIELDS: Fields = {
  ...each("text uri name title description structuredContent _meta", data),
  resource: (redactor, value) => redactFile(redactor, value as JsonObject),
};

/** Gives the same event if it has nothing to replace. */
export function redactEvent<Event extends EventBody>(redactor: Redactor, event: Event): Event {
  // Elsewhere, `reason` is one of a few fixed words.
  return redactFields(redactor, event, event.type === "reply.dropped" ? { reason: data } : EVENT_FIELDS);
}

/** As `redactEvent`, for a record with the same fields, such as a message or a verdict. */
export function redactRecord<T extends object>(redactor: Redactor, record: T): T {
  return redactFields(redactor, record, EVENT_FIELDS);
}

function redactReadings(redactor: Redactor, readings: Json): Json {
  return (readings as [string, ...Json[]][]).map(([rule, ...reads]) => [rule, ...redactor.json(reads)]);
}

const TEXT_TYPE = /^text\/|[/+](?:json|xml|yaml|csv)\b/i;

/** An attachment, or an MCP server's resource. Only text can be read, so images and PDFs keep their contents. */
export function redactFile(redactor: Redactor, given: JsonObject): JsonObject {
  const file = redactFields(redactor, given, MCP_FIELDS);
  const field = "blob" in file ? "blob" : "data";
  if (typeof file[field] !== "string" || !TEXT_TYPE.test(String(file.mediaType ?? file.mimeType))) return file;
  const text = Buffer.from(file[field], "base64").toString();
  const redacted = redactor.json(text);
  return redacted === text ? file : { ...file, [field]: Buffer.from(redacted).toString("base64") };
}

/** A stored log as today's rules read it. It may be older than the agent's `redact`. */
export function redactLog(redactor: Redactor | undefined, log: readonly LogEvent[]): readonly LogEvent[] {
  return redactor ? log.map((event) => redactEvent(redactor, event)) : log;
}
