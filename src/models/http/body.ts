// Reads a response body, streamed or whole, into a reply.
import { createParser } from "eventsource-parser";
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { ModelError, Reply } from "../model.ts";
import { parseShallow } from "../wire/json.ts";
import { badReply } from "./classify.ts";
import type { Decoder, Progress } from "./dialect.ts";

export type Classify = (body: Json, status: number) => ModelError | undefined;

type OnProgress = (progress: Progress) => void;

export type BodyReader = {
  /** True once the reply is complete, whether or not the body goes on. */
  take(text: string): boolean;
  finish(): Reply;
};

/** Tells a stream from a whole reply by its first character, since servers may send the wrong form or content type. */
export function bodyReader(decoder: Decoder, classify: Classify, onProgress: OnProgress): BodyReader {
  let reader: BodyReader | undefined;
  return {
    take(text) {
      if (reader) return reader.take(text);
      const start = text.trimStart();
      if (start === "") return false;
      reader = /^[{[<]/.test(start) ? wholeReader(decoder, classify) : streamReader(decoder, classify, onProgress);
      return reader.take(start);
    },
    finish() {
      if (!reader) throw badReply("The reply was empty.");
      return reader.finish();
    },
  };
}

function wholeReader(decoder: Decoder, classify: Classify): BodyReader {
  let source = "";
  return {
    take(text) {
      source += text;
      return false;
    },
    finish() {
      decoder.whole(accept(parseShallow(source), source, classify), source);
      return decoder.finish(true);
    },
  };
}

function streamReader(decoder: Decoder, classify: Classify, onProgress: OnProgress): BodyReader {
  let done = false;
  let latest: Progress = "nothing";
  const handle = (data: string, name?: string): void => {
    if (done || data === "" || name === "ping") return;
    done = data.startsWith("[DONE]");
    if (done) return;
    const event = parseShallow(data);
    const isBareError = name === "error" && !(isObject(event) && event.error);
    const progress = decoder.event(accept(isBareError ? { error: event ?? data } : event, data, classify), data);
    done = progress === "done";
    if (progress !== "nothing") latest = progress;
  };
  const parser = createParser({
    onEvent: ({ data, event }) => handle(data, event),
    // Some servers end a stream with an error as a plain JSON line.
    onError: ({ line }) => line?.startsWith("{") && handle(line),
  });
  return {
    take(text) {
      latest = "nothing";
      parser.feed(text);
      onProgress(latest);
      return done;
    },
    finish() {
      parser.feed("\n\n"); // The last event may lack its blank line.
      return decoder.finish(done);
    },
  };
}

export function accept(value: Json | undefined, source: string, classify: Classify): JsonObject {
  if (!isObject(value)) throw badReply(`The reply is cut off, or is not a JSON object: ${source}`);
  const failure = classify(value, 200);
  if (failure) throw failure;
  return value;
}
