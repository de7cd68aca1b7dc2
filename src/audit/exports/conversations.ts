// Gathers conversations from the bodies, spans and lines that the readers find, and hands them out when they seem whole.
import { canonical } from "../../base/json.ts";
import type { Conversation, Unread } from "../conversation.ts";
import { Batches } from "./batch.ts";
import { type Entry, type ReadTurns, readBody } from "./body.ts";
import { Joiner } from "./joiner.ts";
import { MIB, Recent } from "./recent.ts";
import { Repeats } from "./repeats.ts";
import { keepBetterCopy } from "./span.ts";
import { type Draft, hashOf, stepsOf } from "./steps.ts";
import { StoredTurns } from "./stored.ts";
import { joinTrace, type PlacedSpan } from "./trace.ts";
import { Transcripts } from "./transcript.ts";
import { weightOf } from "./values.ts";

type Output = Generator<Conversation | Unread>;

export class Conversations {
  readonly transcripts = new Transcripts();
  readonly #batches = new Batches();
  readonly #traces = new Recent<string, PlacedSpan[]>(40 * MIB);
  readonly #stored = new StoredTurns();
  readonly #joiner = new Joiner(40 * MIB);
  readonly #repeats = new Repeats();
  readonly #read: ReadTurns;

  constructor(read: ReadTurns) {
    this.#read = read;
  }

  *addEntry(entry: Entry | Unread): Output {
    for (const each of "problem" in entry ? [entry] : this.#draftsOf(entry)) yield* this.#add(each);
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
    yield* this.#stored.takeExcess();
  }

  *takeAll(): Output {
    for (const entry of [...this.transcripts.takeAll(), ...this.#batches.takeAll()]) yield* this.addEntry(entry);
    const traces = this.#traces.takeAll().sort((a, b) => (a[0]?.start ?? 0) - (b[0]?.start ?? 0));
    for (const spans of traces) yield* this.#addTrace(spans);
    yield* this.#stored.takeAll();
    for (const draft of this.#joiner.takeAll()) yield* this.#repeats.handOut(draft);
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
      for (const quiet of this.#joiner.takeExcess()) yield* this.#repeats.handOut(quiet);
    }
  }

  #draftsOf(entry: Entry): (Draft | Unread)[] {
    return this.#stored.add(entry).flatMap((whole) => draftOf(whole, this.#read));
  }
}

/** Whether no other record could change its verdicts, by giving a call its result or a message an earlier time. */
function isSettled({ steps }: Draft): boolean {
  const last = steps.at(-1);
  return last?.end === "whole" && last.messages[0]?.at === undefined;
}

function draftOf(entry: Entry, read: ReadTurns): (Draft | Unread)[] {
  const { log, place, session, user, context, isRequest } = entry;
  const reading = readBody(entry, read);
  const unread = reading.unread.map((problem) => ({ place, problem }));
  const name = session ?? (isRequest ? undefined : entry.id);
  const scope = hashOf(`${name} ${user} ${context === undefined || canonical(context)}`);
  const steps = stepsOf(reading.messages, scope);
  const last = steps.at(-1);
  if (!last)
    return unread.length > 0
      ? unread
      : [{ place, problem: "This conversation has no message from a user or a model." }];
  const hasReplies = entry.reply.length > 0;
  last.end = !hasReplies && last.kind === "answer" ? "whole" : "request";
  return [{ id: entry.id ?? session ?? place, log, context, scope, steps, hasReplies, unread }];
}
