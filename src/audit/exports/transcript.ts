// Files with one message on each line: plain, as Claude Code writes them, or as Codex does.
import { equal, isObject, type Json, type JsonObject, valueAt } from "../../base/json.ts";
import type { Turn } from "../conversation.ts";
import { type Entry, findBody } from "./body.ts";
import { callsIn } from "./leftovers.ts";
import { type Memory, MIB, Recent } from "./recent.ts";
import { hasRequestKey, isMessage } from "./request.ts";
import { startOf } from "./time.ts";
import { fieldsOf, objectIn, sessionIn, textIn, weightOf } from "./values.ts";

/** The types of the lines that come before a transcript's first message. */
const OPENING =
  /^(summary|file-history-snapshot|queue-operation|system|session(_meta)?|\w+_change|turn_context|event_msg)$/;
/** How the notes begin that coding agents send in the user's name. */
const NOTE =
  /^\s*(<(local-command-|bash-std|environment_context>|user_instructions>|task-notification>)|# AGENTS\.md inst)/;

type Transcript = Entry & { key: string; name?: string; lineIds: Set<string> };

export class Transcripts {
  readonly #open: Recent<string, Transcript>;
  /** The transcripts that were given up for want of room, and whether that has been reported. */
  readonly #closed = new Recent<string, { isReported: boolean }>(4 * MIB);
  /** Of each log's latest message, and its session. */
  #latest: { log: string; session?: string; transcript?: Transcript } = { log: "" };
  /** What only a line's parent tells: the side chain of a line, and the first id of a session that was resumed. */
  readonly #links = new Recent<string, string>(4 * MIB);

  constructor(memory: Memory) {
    this.#open = new Recent(64 * MIB, memory);
  }

  /** Whether the record is a message, or another line of a transcript. */
  takes(record: JsonObject, log: string): boolean {
    if (messageIn(record)) return true;
    if (typeof record.type !== "string" || hasRequestKey(record)) return false;
    if (OPENING.test(record.type) || (this.#latest.log === log && this.#latest.transcript)) return true;
    return "sessionId" in record && !findBody(record);
  }

  add(record: JsonObject, log: string, place: string): { hasMessage: boolean; unread?: string } {
    if (this.#latest.log !== log) this.#latest = { log };
    if (record.type === "session_meta") this.#latest.session = textIn(objectIn(record.payload), "id");
    const message = messageIn(record);
    const unread = message ? this.#addMessage(message, record, log, place) : this.#addOther(record, place);
    return { hasMessage: message !== undefined, unread };
  }

  #addMessage(message: Logged, record: JsonObject, log: string, place: string): string | undefined {
    const session = this.#sessionOf(record);
    const chain = this.#chainOf(record);
    const key = JSON.stringify([session ?? log, chain]);
    const closed = this.#closed.get(key);
    if (closed) {
      const problem = "This conversation is too long, or its lines are too far apart. It was not read from here on.";
      const { isReported } = closed;
      closed.isReported = true;
      return isReported ? undefined : problem;
    }
    const id = [session ?? place, ...(chain ? [chain] : [])].join("/");
    const transcript = this.#open.get(key) ?? {
      ...emptyBody(),
      key,
      name: session,
      id,
      log,
      place,
      lineIds: new Set(),
    };
    this.#latest.transcript = transcript;
    transcript.context ??= record.context;
    const lineId = textIn(message.line, "uuid");
    if (lineId !== undefined && transcript.lineIds.has(lineId)) return undefined;
    if (lineId !== undefined) transcript.lineIds.add(lineId);
    const where = log === transcript.log ? lineAt(place) : place;
    const turn = { value: asSent(message), path: where, at: startOf(message.line) };
    addTurn(transcript.request, turn);
    const beside =
      message.value === record ? [] : fieldsOf(record, where, ["message", "payload", "data", "toolUseResult"]);
    const rest = beside.filter((field) => callsIn([field]).length > 0);
    transcript.rest.push(...rest);
    this.#open.set(key, transcript, 200 + weightOf(turn) + weightOf(rest));
    return undefined;
  }

  takeExcess(): Entry[] {
    const taken = this.#open.takeExcess();
    for (const { key } of taken) this.#closed.set(key, { isReported: false }, 100 + weightOf(key));
    if (taken.some((each) => each === this.#latest.transcript)) this.#latest.transcript = undefined;
    this.#closed.takeExcess();
    return taken.flatMap(entriesOf);
  }

  takeAll(): Entry[] {
    return this.#open.takeAll().flatMap(entriesOf);
  }

  /** Summaries, events and the like are passed over, unless they show a call that no message has. */
  #addOther(record: JsonObject, place: string): string | undefined {
    if (record.type === "user" || record.type === "assistant") return "This line has no message in a known form.";
    const lineId = textIn(record, "uuid");
    const { transcript } = this.#latest;
    const calls = callsIn([{ value: record, path: "" }]);
    if (!transcript)
      return calls.length > 0 ? "This line has a call outside any message, so it was not checked." : undefined;
    if (lineId !== undefined) transcript.lineIds.add(lineId);
    const value = calls.map(({ name, id = null, args = {} }) => ({ name, id, args }));
    if (calls.length > 0) transcript.rest.push({ value, path: lineAt(place) });
    this.#open.set(transcript.key, transcript, weightOf([value, lineId]));
    return undefined;
  }

  /** A session that was resumed has a new id from there on, and is known by the parent of its first line. */
  #sessionOf(record: JsonObject): string | undefined {
    const { transcript, session: announced } = this.#latest;
    const session = sessionIn(record) ?? announced;
    const parent = textIn(record, "parentUuid");
    if (session === undefined) return undefined;
    if (
      transcript?.name !== undefined &&
      transcript.name !== session &&
      parent !== undefined &&
      transcript.lineIds.has(parent)
    )
      this.#link(session, transcript.name);
    return this.#links.get(session) ?? session;
  }

  #link(id: string, root: string): void {
    this.#links.set(id, root, 300);
    this.#links.takeExcess();
  }

  /** A sub-agent's lines are a conversation of their own. */
  #chainOf(record: JsonObject): string | undefined {
    const agent =
      textIn(record, "parent_tool_use_id") ??
      textIn(objectIn(record.data), "agentId") ??
      (record.isSidechain === true ? textIn(record, "agentId") : undefined);
    if (agent !== undefined || record.isSidechain !== true) return agent;
    const lineId = textIn(record, "uuid") ?? "side";
    const chain = this.#links.get(textIn(record, "parentUuid") ?? "") ?? lineId;
    this.#link(lineId, chain);
    return chain;
  }
}

/** A file of a provider's responses also has a message on each line, but each stands alone. */
function entriesOf(transcript: Transcript): Entry[] {
  const { request, log, place, rest } = transcript;
  if (!request.every(isReply)) return [transcript];
  return request.map((turn, i) => {
    const id = turn.path.replace(/^line /, `${log}:`);
    return { ...emptyBody(), id, log, place, reply: [turn], rest: i === 0 ? rest : [], isLoneReply: true };
  });
}

function isReply({ value }: Turn): boolean {
  return isObject(value) && value.role === "assistant";
}

function lineAt(place: string): string {
  return `line ${place.slice(place.lastIndexOf(":") + 1)}`;
}

function emptyBody(): Pick<Entry, "request" | "reply" | "rest" | "unread" | "isRequest"> {
  return { request: [], reply: [], rest: [], unread: [], isRequest: false };
}

type Logged = { value: Json; line: JsonObject };

function messageIn(record: JsonObject): Logged | undefined {
  if (record.type === "response_item") return { value: record.payload ?? null, line: record };
  // Claude Code reports a sub-agent's lines as progress.
  const line = record.type === "progress" ? objectIn(objectIn(record.data).message) : record;
  if (isObject(line.message) && isMessage(line.message) && !hasRequestKey(line)) return { value: line.message, line };
  const isNotice = line.type === "system" && ("subtype" in line || "uuid" in line);
  return isMessage(line) && !isNotice && !("message" in line && "uuid" in line) ? { value: line, line } : undefined;
}

/** What the agent's program wrote in the name of the user or the model becomes system text. */
function asSent({ value, line }: Logged): Json {
  if (!isObject(value)) return value;
  const { content } = value;
  const parts = Array.isArray(content) ? content : [{ text: content ?? null }];
  const texts = parts.map((part) => valueAt(part, ["text"]));
  if (!texts.every((text) => typeof text === "string")) return value;
  const isNote = value.role === "user" && texts.length > 0 && texts.every((text) => NOTE.test(text));
  const isMadeUp = line.isMeta === true || line.isCompactSummary === true || value.model === "<synthetic>";
  return isNote || isMadeUp ? { role: "system", content: texts.join("\n") } : value;
}

/** Each block of a reply has a line, and the results of its first calls may come between them. */
function addTurn(turns: Turn[], turn: Turn): void {
  const [id, added] = [valueAt(turn.value, ["id"]), blocksOf(turn)];
  const hasBlock = (each: Turn, type: string): boolean =>
    blocksOf(each).some((block) => valueAt(block, ["type"]) === type);
  const earlier = hasBlock(turn, "tool_use") ? turns.findLast((each) => !hasBlock(each, "tool_result")) : turns.at(-1);
  const before = earlier && isReply(earlier) && id && valueAt(earlier.value, ["id"]) === id ? blocksOf(earlier) : [];
  if (isObject(earlier?.value) && before.length > 0 && added.length > 0 && isReply(turn)) {
    const isNew = (block: Json): boolean => !before.some((each) => equal(each, block));
    earlier.value = { ...earlier.value, content: [...before, ...added.filter(isNew)] };
  } else turns.push(turn);
}

function blocksOf({ value }: Turn): Json[] {
  return isObject(value) && Array.isArray(value.content) ? value.content : [];
}
