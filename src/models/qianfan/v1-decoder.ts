// Reads v1 replies. A whole reply has the same fields as a chunk.
import { isObject, type JsonObject } from "../../base/json.ts";
import { badReply, cutOff, missingCall } from "../http/classify.ts";
import type { Decoder, Emit, Progress } from "../http/dialect.ts";
import type { Reply, ReplyCall, Tokens } from "../model.ts";
import { argumentsText, asCount, asText } from "../wire/json.ts";
import { withoutRepeatedArguments } from "../wire/repeats.ts";
import { stopFor } from "../wire/stops.ts";
import { StreamedArguments } from "../wire/streamed-arguments.ts";
import { Safety } from "./safety.ts";

export class V1Decoder implements Decoder {
  readonly #safety: Safety;
  #text = "";
  #thoughts = "";
  readonly #call: ReplyCall = { type: "call", name: "", arguments: "" };
  readonly #arguments = new StreamedArguments();
  #reason: string | undefined;
  #truncated = false;
  #usage: Tokens = { input: 0, output: 0, cached: 0 };

  constructor(on: Emit) {
    this.#safety = new Safety(on);
  }

  whole(body: JsonObject, source: string): void {
    if (typeof body.result !== "string" && !body.function_call) throw badReply(`The reply has no result: ${source}`);
    this.event(body);
  }

  event(chunk: JsonObject): Progress {
    const { function_call: call, usage } = chunk;
    const text = asText(chunk.result);
    this.#safety.note(chunk);
    if (isObject(call)) this.#addToCall(call);
    if (text) this.#safety.emit({ type: "text", text });
    this.#text += text;
    this.#reason = asText(chunk.finish_reason) || this.#reason;
    this.#truncated ||= chunk.is_truncated === true;
    if (isObject(usage)) {
      this.#usage = {
        input: asCount(usage.prompt_tokens) ?? 0,
        output: asCount(usage.completion_tokens) ?? 0,
        cached: 0,
      };
    }
    if (chunk.is_end === true) return "done";
    return text || call ? "content" : "nothing";
  }

  /** `finish_reason` may be on every chunk or on none, so it says nothing of whether the reply is complete. */
  finish(done: boolean): Reply {
    if (!done) throw cutOff();
    const parts: Reply["parts"] = [];
    if (this.#thoughts) parts.push({ type: "reasoning", text: this.#thoughts });
    if (this.#text) parts.push({ type: "text", text: this.#text });
    if (this.#call.name) parts.push({ ...this.#call, arguments: withoutRepeatedArguments(this.#call.arguments) });
    const stated = stopFor(this.#reason ?? "");
    const stop = stated === "end" && this.#truncated ? "length" : stated;
    const reply = this.#safety.apply({ parts, stop, rawStop: this.#reason, usage: this.#usage });
    if (reply.stop === "end" && this.#reason === "function_call" && !this.#call.name) throw missingCall(this.#reason);
    return reply;
  }

  usage(): Tokens {
    return this.#usage;
  }

  /** How a call is split over chunks is undocumented, so both fragments and whole repeats are accepted. */
  #addToCall(piece: JsonObject): void {
    const thoughts = asText(piece.thoughts);
    this.#call.name ||= asText(piece.name);
    this.#arguments.add(argumentsText(piece.arguments));
    this.#call.arguments = this.#arguments.text;
    if (thoughts === "" || thoughts === this.#thoughts) return;
    this.#thoughts += thoughts;
    this.#safety.emit({ type: "reasoning", text: thoughts });
  }
}
