// The input and output files of OpenAI's and Anthropic's batches, which `custom_id` joins.
import type { JsonObject } from "../../base/json.ts";
import { type Body, type Entry, findBody } from "./body.ts";
import { type Memory, MIB, Recent } from "./recent.ts";
import { textIn, weightOf } from "./values.ts";

/** A line that has only a request, or only the reply. */
export function readBatchLine(record: JsonObject): Body | undefined {
  const id = textIn(record, "custom_id");
  if (id === undefined) return undefined;
  const { response, result, ...rest } = record;
  const request = findBody(rest);
  const isReply = response !== undefined || result !== undefined;
  if (isReply === (request !== undefined) || request?.reply.length) return undefined;
  const half = request ?? findBody({ ...rest, messages: [], response: response ?? result ?? null });
  return half && { ...half, id, session: id, isRequest: true };
}

export class Batches {
  /** The lines that wait for their other half. Two batches may use the same id. */
  readonly #waiting: Recent<unknown, Entry[]>;

  constructor(memory: Memory) {
    this.#waiting = new Recent(80 * MIB, memory);
  }

  /** Gives the request with its reply, once both have come. */
  add(half: Entry): Entry | undefined {
    const waiting = this.#waiting.get(half.id) ?? [];
    const [other] = waiting;
    if (!other || isRequest(other) === isRequest(half)) {
      waiting.push(half);
      this.#waiting.set(half.id, waiting, weightOf(half));
      return undefined;
    }
    waiting.shift();
    if (waiting.length === 0) this.#waiting.delete(half.id);
    const [{ request, rest, context, follows }, reply] = isRequest(half) ? [half, other] : [other, half];
    return { ...reply, request, context, follows, rest: [...rest, ...reply.rest] };
  }

  takeExcess(): Entry[] {
    return this.#waiting.takeExcess().flat().map(alone);
  }

  takeAll(): Entry[] {
    return this.#waiting.takeAll().flat().map(alone);
  }
}

function isRequest({ request }: Entry): boolean {
  return request.length > 0;
}

function alone(half: Entry): Entry {
  return isRequest(half) ? half : { ...half, isLoneReply: true };
}
