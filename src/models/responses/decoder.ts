import type { JsonObject } from "../../base/json.ts";
import { type Opaque, withPhase } from "../../log/messages.ts";
import { badReply, classify, cutOff, unfinished } from "../http/classify.ts";
import type { Decoder, Progress } from "../http/dialect.ts";
import type { Reply, Tokens } from "../model.ts";
import { argumentsText, asCount, asFields, asList, asText, type Fields } from "../wire/json.ts";
import type { OpenCall, ReplyBuilder, TextOrReasoning } from "../wire/reply.ts";
import { stopFor } from "../wire/stops.ts";
import { isEmptyArguments } from "../wire/streamed-arguments.ts";

type Item = TextOrReasoning | OpenCall;

export class ResponsesDecoder implements Decoder {
  readonly #reply: ReplyBuilder;
  readonly #byIndex = new Map<unknown, Item>();
  readonly #byId = new Map<unknown, Item>();
  readonly #items: Item[] = [];
  readonly #finished = new Set<Item>();
  #refusal = "";
  #ending: Fields | undefined;

  constructor(reply: ReplyBuilder) {
    this.#reply = reply;
  }

  whole(body: JsonObject, source: string): void {
    if (!Array.isArray(body.output)) throw badReply(`The reply has no output: ${source}`);
    this.#end(body);
  }

  event(event: JsonObject): Progress {
    switch (event.type) {
      case "response.output_text.delta":
        return this.#append(event, "text");
      case "response.function_call_arguments.delta":
        return this.#append(event, "call");
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        return this.#append(event, "reasoning");
      case "response.reasoning_summary_part.added":
        return event.summary_index ? this.#append({ ...event, delta: "\n\n" }, "reasoning") : "reasoning";
      case "response.refusal.delta":
        return "content";
      case "response.output_item.added":
        this.#open(asFields(event.item), event.output_index);
        return this.#reply.progress;
      case "response.output_item.done": {
        const item = asFields(event.item);
        this.#complete(
          item,
          this.#find(item.id, event.output_index, typeOf(item)) ?? this.#open(item, event.output_index),
        );
        return this.#reply.progress;
      }
      case "response.completed":
      case "response.done":
      case "response.incomplete":
      case "response.failed":
        this.#end({ status: event.type.slice("response.".length), ...asFields(event.response) });
        return "done";
      default:
        return "nothing";
    }
  }

  finish(): Reply {
    if (!this.#ending) throw cutOff();
    const status = asText(this.#ending.status);
    const reason = asText(asFields(this.#ending.incomplete_details).reason);
    const refusal = this.#refusal;
    const stated = stopFor(reason);
    const stop = refusal ? "refusal" : stated === "end" && status === "incomplete" ? "length" : stated;
    return this.#reply.finish({ stop, rawStop: reason || status, refusal });
  }

  usage(): Tokens {
    return this.#reply.usage;
  }

  /** Some proxies give an item a new id in every event, and some servers give no index. */
  #find(id: unknown, index: unknown, type: Item["type"] | undefined): Item | undefined {
    const item = (index === undefined && this.#byId.get(id)) || this.#byIndex.get(index);
    return item && item.type === type && !this.#finished.has(item) ? item : undefined;
  }

  #open(item: Fields, index: unknown, type = typeOf(item)): Item | undefined {
    if (!type) return undefined;
    const opened =
      type === "call"
        ? this.#reply.openCall(asText(item.name), asText(item.call_id), asCount(index))
        : this.#reply.open(type);
    if (opened.type === "text") Object.assign(opened, withPhase(item.phase));
    this.#items.push(opened);
    this.#byIndex.set(index, opened);
    if (item.id) this.#byId.set(item.id, opened);
    return opened;
  }

  #append({ item_id, output_index, delta }: Fields, type: Item["type"]): Progress {
    const item = this.#find(item_id, output_index, type) ?? this.#open({ id: item_id }, output_index, type);
    if (item?.type === "call") this.#reply.writeArguments(item, asText(delta));
    else if (item) this.#reply.write(item, asText(delta));
    return delta ? this.#reply.progress : "nothing";
  }

  /** A finished item has its full content. Some servers send no deltas before it. */
  #complete(item: Fields, part: Item | undefined): void {
    if (!part) return;
    this.#finished.add(part);
    const opaque = opaqueOf(item);
    if (Object.keys(opaque).length > 0) part.opaque = opaque;
    if (part.type === "call") {
      part.name ||= asText(item.name);
      part.providerId ||= asText(item.call_id);
      const stated = argumentsText(item.arguments);
      if (!isEmptyArguments(stated) || part.arguments === "") part.arguments = stated;
      if (item.status !== "incomplete") this.#reply.closeCall(part);
      return;
    }
    if (part.type === "text") Object.assign(part, withPhase(item.phase));
    this.#reply.setFullText(part, joined(item.content, "text", "") || joined(item.summary, "text", "\n\n"));
    this.#refusal += joined(item.content, "refusal", "");
  }

  #end(response: Fields): void {
    const usage = asFields(response.usage);
    const details = asFields(usage.input_tokens_details);
    this.#reply.count({
      input: asCount(usage.input_tokens),
      output: asCount(usage.output_tokens),
      cached: asCount(details.cached_tokens),
      cacheWrites: asCount(details.cache_write_tokens),
    });
    const failure = classify(response as JsonObject, 200);
    if (failure) throw failure;
    const status = asText(response.status);
    if (/^(failed|cancelled|queued|in_progress)$/.test(status)) throw unfinished(status);
    // The closing output may be empty, or may hold items that the stream never finished.
    const calls = this.#reply.distinctCalls();
    const unmatched = this.#items.filter((item) => item.type !== "call" || calls.includes(item));
    for (const item of asList(response.output).map(asFields)) {
      const hasId = (part: Item): boolean => part.type === "call" && part.providerId === item.call_id;
      // A call whose id was streamed is matched by that id, and any other item by its order.
      const at = unmatched.findIndex(item.call_id && calls.some(hasId) ? hasId : ({ type }) => type === typeOf(item));
      const part = at < 0 ? this.#open(item, undefined) : unmatched.splice(at, 1)[0];
      if (part && !this.#finished.has(part)) this.#complete(item, part);
    }
    this.#ending = response;
  }
}

function typeOf({ type }: Fields): Item["type"] | undefined {
  if (type === "function_call") return "call";
  return type === "message" ? "text" : type === "reasoning" ? type : undefined;
}

function joined(parts: unknown, key: string, separator: string): string {
  return asList(parts)
    .map((part) => asText(asFields(part)[key]))
    .join(separator);
}

function opaqueOf({ type, id, encrypted_content, summary, content }: Fields): Opaque {
  const kept = { item: id, encrypted: encrypted_content };
  const reasoning = type === "reasoning" ? { summary, content: encrypted_content ? undefined : content } : {};
  const entries = [
    ...Object.entries(kept).filter(([, value]) => asText(value)),
    ...Object.entries(reasoning).filter(([, value]) => asList(value).length > 0),
  ];
  return Object.fromEntries(entries) as Opaque;
}
