// Gathers conversations from the bodies, spans and lines that the readers find, and hands them out when they seem whole.
// Batch lines, transcripts' lines and spans first wait for the rest of their kind. Each body then becomes a draft, the
// joiner makes one draft of a conversation's requests, and `Repeats` marks what has been handed out before.
import { nameList } from "../../base/text.ts";
import type { Conversation, Unread } from "../conversation.ts";
import { Batches } from "./batch.ts";
import type { Entry, ReadTurns } from "./body.ts";
import { draftOf, idOf, readEntry } from "./draft.ts";
import { Joiner } from "./joiner.ts";
import { Memory, MIB, Recent } from "./recent.ts";
import { Repeats } from "./repeats.ts";
import { keepBetterCopy } from "./span.ts";
import type { Draft } from "./steps.ts";
import { StoredTurns } from "./stored.ts";
import { joinTrace, type PlacedSpan } from "./trace.ts";
import { Transcripts } from "./transcript.ts";
import { weightOf } from "./values.ts";

type Output = Generator<Conversation | Unread>;

export class Conversations {
  readonly #memory = new Memory(120 * MIB);
  readonly transcripts = new Transcripts(this.#memory);
  readonly #batches = new Batches(this.#memory);
  readonly #traces = new Recent<string, PlacedSpan[]>(40 * MIB, this.#memory);
  readonly #stored = new StoredTurns(this.#memory);
  readonly #joiner = new Joiner(40 * MIB, this.#memory);
  readonly #repeats = new Repeats();
  readonly #logsWithLoneReplies = new Set<string>();
  readonly #read: ReadTurns;
  readonly #rulesNeedingHistory: readonly string[];

  constructor(read: ReadTurns, rulesNeedingHistory: readonly string[]) {
    this.#read = read;
    this.#rulesNeedingHistory = rulesNeedingHistory;
  }

  *addEntry(entry: Entry): Output {
    if (entry.isLoneReply) yield* this.#handOutLoneReply(entry);
    else for (const each of this.#draftsOf(entry)) yield* this.#add(each);
  }

  *addBatchLine(half: Entry): Output {
    const whole = this.#batches.add(half);
    if (whole) yield* this.addEntry(whole);
  }

  addSpan(span: PlacedSpan): void {
    keepBetterCopy(span, this.#read);
    const key = span.trace ?? span.place;
    const spans = this.#traces.get(key) ?? [];
    spans.push(span);
    this.#traces.set(key, spans, weightOf(span));
  }

  /** Hands out what has been quiet longest, until the rest fits in memory. */
  *takeExcess(): Output {
    for (const entry of [...this.transcripts.takeExcess(), ...this.#batches.takeExcess()]) yield* this.addEntry(entry);
    for (const spans of this.#traces.takeExcess()) yield* this.#addTrace(spans);
    for (const entry of this.#stored.takeExcess()) yield* this.#handOutWithoutStoredTurns(entry);
    yield* this.#takeExcessDrafts();
  }

  *takeAll(): Output {
    for (const entry of [...this.transcripts.takeAll(), ...this.#batches.takeAll()]) yield* this.addEntry(entry);
    const traces = this.#traces.takeAll().sort((a, b) => (a[0]?.start ?? 0) - (b[0]?.start ?? 0));
    for (const spans of traces) yield* this.#addTrace(spans);
    for (const draft of this.#joiner.takeAll()) yield* this.#repeats.handOut(draft);
    for (const entry of this.#stored.takeAll()) yield* this.#handOutWithoutStoredTurns(entry);
  }

  *#addTrace(spans: readonly PlacedSpan[]): Output {
    for (const each of joinTrace(spans, this.#read, (entry) => this.#draftsOf(entry))) yield* this.#add(each);
  }

  *#add(draft: Draft | Unread): Output {
    if ("problem" in draft) yield draft;
    // Once a conversation is held, the rest wait too, to keep their order.
    else if (this.#joiner.isEmpty && isSettled(draft)) yield* this.#repeats.handOut(draft);
    else {
      this.#joiner.add(draft);
      yield* this.#takeExcessDrafts();
    }
  }

  *#takeExcessDrafts(): Output {
    for (const draft of this.#joiner.takeExcess()) yield* this.#repeats.handOut(draft);
  }

  #draftsOf(entry: Entry): (Draft | Unread)[] {
    return this.#stored.add(entry).flatMap((whole) => draftOf(whole, this.#read));
  }

  /** A batch's output has thousands of these, so the rules that they escape are reported once for a log. */
  *#handOutLoneReply(entry: Entry): Output {
    const { log, place } = entry;
    yield* this.#readReply(entry);
    if (this.#rulesNeedingHistory.length === 0 || this.#logsWithLoneReplies.has(log)) return;
    this.#logsWithLoneReplies.add(log);
    const problem =
      "The request of this reply was not found. Such replies were not checked by the rules that read what came before: " +
      `${nameList(this.#rulesNeedingHistory)}. For a batch, name its input file too.`;
    yield { place, problem };
  }

  *#handOutWithoutStoredTurns(entry: Entry): Output {
    const problem = `This request was not checked in full, since the turns that it goes on from (${entry.follows}) were not found.`;
    yield { place: entry.place, problem };
    yield* this.#readReply({ ...entry, request: [], rest: [] });
  }

  /** A request that failed has no reply, and counts as a conversation in which nothing happened. */
  *#readReply(entry: Entry): Output {
    const { log, context } = entry;
    const { messages, unread } = readEntry(entry, this.#read);
    yield* unread;
    yield { id: idOf(entry), log, context, messages, repeated: 0, isLoneReply: true };
  }
}

/** Whether no other record could change its verdicts, by giving a call its result or a message an earlier time. */
function isSettled({ steps }: Draft): boolean {
  const last = steps.at(-1);
  return last?.end === "whole" && last.messages[0]?.at === undefined;
}
