import type { JsonObject } from "../../base/json.ts";
import { badReply, cutOff } from "../http/classify.ts";
import type { Decoder, Progress } from "../http/dialect.ts";
import type { Reply, Tokens } from "../model.ts";
import { argumentsText, asCount, asFields, asList, asText, type Fields, withAllDigits } from "../wire/json.ts";
import type { OpenCall, ReplyBuilder, TextOrReasoning } from "../wire/reply.ts";
import { stopFor, worseReason } from "../wire/stops.ts";

export class AnthropicDecoder implements Decoder {
  readonly #reply: ReplyBuilder;
  readonly #blocks = new Map<unknown, TextOrReasoning | OpenCall>();
  /** The `input` in each call's opening event. It is used only if no argument deltas follow. */
  readonly #openingInputs = new Map<OpenCall, string>();
  #uncached = 0;
  #stopReason = "";
  #explanation = "";

  constructor(reply: ReplyBuilder) {
    this.#reply = reply;
  }

  whole(body: JsonObject, source: string): void {
    if (!Array.isArray(body.content)) throw badReply(`The reply has no content: ${source}`);
    this.#readMessage(withAllDigits(body, source));
  }

  event(event: JsonObject, source: string): Progress {
    switch (event.type) {
      case "content_block_delta": {
        const delta = asFields(event.delta);
        if (delta.text && !this.#blocks.has(event.index)) this.#open(event.index, { type: "text" });
        return this.#append(this.#blocks.get(event.index), delta);
      }
      case "content_block_start":
        this.#open(event.index, asFields(withAllDigits(event, source).content_block), asCount(event.index));
        return this.#reply.progress;
      case "content_block_stop":
        this.#close(event.index);
        return this.#reply.progress;
      case "message_start":
        if (this.#blocks.size > 0) throw badReply("A second message began in the middle of the reply.");
        this.#readMessage(asFields(withAllDigits(event, source).message));
        return "nothing";
      case "message_delta":
        this.#readEnding(asFields(event.delta), asFields(event.usage));
        return "nothing";
      case "message_stop":
        return "done";
      default:
        return "nothing";
    }
  }

  finish(done: boolean): Reply {
    const rawStop = this.#stopReason;
    if (!done && !rawStop) throw cutOff();
    if (rawStop === "schema_enforcement_failed") throw badReply("The server could not hold the reply to its schema.");
    const stop = stopFor(rawStop);
    return this.#reply.finish({ stop, rawStop, refusal: this.#explanation, promisesCalls: rawStop === "tool_use" });
  }

  usage(): Tokens {
    return this.#reply.usage;
  }

  #readMessage(message: Fields): void {
    this.#readEnding(message, asFields(message.usage));
    for (const [index, block] of asList(message.content).entries()) {
      this.#open(index, asFields(block));
      this.#close(index);
    }
  }

  #readEnding({ stop_reason, stop_details }: Fields, usage: Fields): void {
    this.#stopReason = worseReason(this.#stopReason, asText(stop_reason));
    this.#explanation = asText(asFields(stop_details).explanation) || this.#explanation;
    this.#uncached = asCount(usage.input_tokens) || this.#uncached;
    this.#reply.count({
      output: asCount(usage.output_tokens),
      cached: asCount(usage.cache_read_input_tokens),
      cacheWrites: asCount(usage.cache_creation_input_tokens),
      hourCacheWrites: asCount(asFields(usage.cache_creation).ephemeral_1h_input_tokens),
    });
    const { cached, cacheWrites = 0 } = this.#reply.usage;
    this.#reply.count({ input: this.#uncached + cached + cacheWrites });
  }

  /** Blocks of other types, such as those of the server's own tools, are ignored. */
  #open(index: unknown, block: Fields, statedIndex?: number): void {
    if (block.type === "tool_use") {
      const call = this.#reply.openCall(asText(block.name), asText(block.id), statedIndex);
      const input = argumentsText(block.input);
      if (input !== "{}") this.#openingInputs.set(call, input);
      this.#blocks.set(index, call);
    } else if (block.type === "redacted_thinking") {
      this.#reply.open("reasoning").opaque = { redacted: asText(block.data) };
    } else if (block.type === "text" || block.type === "thinking") {
      const part = this.#reply.open(block.type === "text" ? "text" : "reasoning");
      this.#blocks.set(index, part);
      this.#append(part, block);
    }
  }

  #append(part: TextOrReasoning | OpenCall | undefined, { text, thinking, signature, partial_json }: Fields): Progress {
    if (part?.type === "call") this.#reply.writeArguments(part, asText(partial_json));
    else if (part) {
      this.#reply.write(part, asText(part.type === "text" ? text : thinking));
      if (asText(signature)) part.opaque = { signature: asText(part.opaque?.signature) + asText(signature) };
    }
    return this.#reply.progress;
  }

  #close(index: unknown): void {
    const call = this.#blocks.get(index);
    if (call?.type !== "call") return;
    call.arguments ||= this.#openingInputs.get(call) ?? "";
    this.#reply.closeCall(call);
  }
}
