// The conversations in a command's logs. This tells what kind each record is, and `exports/` has a reader for each.
import { messageOf } from "../base/errors.ts";
import { deeperThan, isObject, type Json, type JsonObject } from "../base/json.ts";
import type { Policy } from "../check/policy.ts";
import type { Conversation, Unread } from "./conversation.ts";
import { readBatchLine } from "./exports/batch.ts";
import { type Body, findBody, findLoneReply, NO_CONVERSATION } from "./exports/body.ts";
import { Conversations } from "./exports/conversations.ts";
import { readLangfuse } from "./exports/langfuse.ts";
import { readLangSmith } from "./exports/langsmith.ts";
import { callsIn, missingCalls } from "./exports/leftovers.ts";
import { readOtlp } from "./exports/otlp.ts";
import { isMessage } from "./exports/request.ts";
import type { Span } from "./exports/span.ts";
import { holdsMessages } from "./exports/trace.ts";
import { decoded, fieldsOf, itemsOf, MAX_NESTING, TOO_DEEP } from "./exports/values.ts";
import { type ReadOptions, readTurns } from "./forms/index.ts";
import { rulesNeedingHistory } from "./lone-reply.ts";
import { readRecords } from "./records.ts";

/** `open` is called once, when the log's turn comes. The message of an error that it throws is reported. */
export type Log = { name: string; open(): AsyncIterable<Uint8Array> };

type Output = Generator<Conversation | Unread>;

/** Reads all the logs of one command, since a conversation may go on in the next file. */
export async function* readLogs(
  logs: Iterable<Log>,
  policy: Policy,
  options?: ReadOptions,
): AsyncGenerator<Conversation | Unread> {
  const conversations = new Conversations((turns) => readTurns(turns, policy, options), rulesNeedingHistory(policy));
  for (const log of logs) {
    const reader = new LogReader(log.name, conversations, policy);
    for await (const record of recordsOf(log)) {
      const place = record.line === undefined ? log.name : `${log.name}:${record.line}`;
      const entries = "problem" in record ? reader.refuse(place, record.problem) : reader.read(record.value, place);
      for (const entry of entries) yield entry;
    }
    if (reader.isEmpty) yield { place: log.name, problem: "This log has no conversations." };
  }
  for (const entry of conversations.takeAll()) yield entry;
}

async function* recordsOf(log: Log): AsyncGenerator<{ line?: number } & ({ value: Json } | { problem: string })> {
  try {
    yield* readRecords(log.open());
  } catch (error) {
    yield { problem: messageOf(error) };
  }
}

class LogReader {
  /** The log has shown neither messages nor a problem. */
  isEmpty = true;
  readonly #log: string;
  readonly #conversations: Conversations;
  readonly #policy: Policy;

  constructor(log: string, conversations: Conversations, policy: Policy) {
    this.#log = log;
    this.#conversations = conversations;
    this.#policy = policy;
  }

  *refuse(place: string, problem: string): Output {
    this.isEmpty = false;
    yield { place, problem };
  }

  *read(written: Json, place: string, isItem = false): Output {
    const value = decoded(written);
    if (!isItem && Array.isArray(value) && !isOneConversation(value)) {
      for (const item of itemsOf(value, place)) yield* this.read(item.value, item.path, true);
      return;
    }
    if (deeperThan(value, MAX_NESTING)) yield* this.refuse(place, TOO_DEEP);
    else if (isObject(value)) yield* this.#readObject(value, place);
    else yield* this.#addBody(Array.isArray(value) ? findBody(value, "messages") : undefined, place);
    yield* this.#conversations.takeExcess();
  }

  *#readObject(record: JsonObject, place: string): Output {
    const isTool = (name: string): boolean => this.#policy.names.has(name);
    const spans =
      !("messages" in record) &&
      (readOtlp(record, isTool) ?? readLangSmith(record, isTool) ?? readLangfuse(record, isTool));
    if (spans) return this.#addSpans(spans, place);
    const { transcripts } = this.#conversations;
    if (transcripts.takes(record, this.#log)) {
      const { hasMessage, unread } = transcripts.add(record, this.#log, place);
      if (hasMessage) this.isEmpty = false;
      if (unread) yield* this.refuse(place, unread);
      return;
    }
    const half = readBatchLine(record);
    if (half) {
      this.isEmpty = false;
      return yield* this.#conversations.addBatchLine(this.#placed(half, place));
    }
    const body = findBody(record);
    yield* body ? this.#addBody(body, place) : this.#readOther(record, place);
  }

  /** An object with no request: it lists records, as a page from an API does, or is a reply. */
  *#readOther(record: JsonObject, place: string): Output {
    const keys = Object.keys(record).filter((key) => listsRecords(key, record[key]));
    if (keys.length === 0) return yield* this.#addBody(findLoneReply(record), place);
    for (const key of keys) {
      for (const { value, path } of itemsOf(record[key] as Json[], `${place}.${key}`))
        yield* this.read(value, path, true);
    }
    for (const problem of missingCalls(callsIn(fieldsOf(record, "", keys)), [])) yield* this.refuse(place, problem);
  }

  *#addBody(body: Body | undefined, place: string): Output {
    if (!body) return yield* this.refuse(place, NO_CONVERSATION);
    this.isEmpty = false;
    yield* this.#conversations.addEntry(this.#placed(body, place));
  }

  #placed<T extends object>(found: T, place: string): T & { log: string; place: string } {
    return Object.assign(found, { log: this.#log, place });
  }

  #addSpans(spans: readonly Span[], place: string): void {
    for (const span of spans) {
      if (span.kind !== "other" || span.problem || holdsMessages(span)) this.isEmpty = false;
      this.#conversations.addSpan(this.#placed(span, place));
    }
  }
}

function listsRecords(key: string, value: Json | undefined): boolean {
  if (!Array.isArray(value) || value.length === 0) return false;
  return /^(data|runs|traces|spans)$/.test(key) || value.some((item) => findBody(item)?.request.length);
}

/** As opposed to a list of records, or of a transcript's lines. */
function isOneConversation(list: readonly Json[]): boolean {
  const isRecord = (item: Json): boolean =>
    isObject(item) && ["uuid", "traceId", "trace_id", "run_type"].some((key) => key in item);
  return list.some(isMessage) && !list.some(isRecord);
}
