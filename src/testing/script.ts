// A script says what a fake model replies. `scripted` and `loopback` both play one.
import { setImmediate } from "node:timers/promises";
import { untilAborted } from "../base/abort.ts";
import { BylawError, describeFault } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { amount, anything, fields, listOf, oneOf, text } from "../base/shape.ts";
import type { Stop } from "../log/events.ts";
import type { ModelRequest, Reply, ReplyCall, Tokens } from "../models/model.ts";
import type { ReplyDelta } from "../models/server/codec.ts";

export type ScriptedCall = {
  tool: string;
  /** By default `{}`. */
  args?: Json;
  /** The arguments' text exactly, in place of `args`: for text that is cut off or not JSON. */
  raw?: string;
  /** The provider's id for the call. */
  id?: string;
};

export type ScriptedReply = {
  text?: string;
  reasoning?: string;
  calls?: readonly ScriptedCall[];
  stop?: Stop;
  usage?: Partial<Tokens>;
  /** Fails the request, after streaming whatever else the step has. */
  error?: ScriptedError;
};

/** A string fails with status 400. An `Error` is thrown by `scripted`, and makes `loopback` drop the connection. */
export type ScriptedError = string | Error | { status: number; message?: string; code?: string; retryAfterMs?: number };

/** A string is an answer. */
export type Step = string | ScriptedReply | Responder;
export type Responder = (request: ModelRequest) => string | ScriptedReply | Promise<string | ScriptedReply>;

/** A step for each request in turn, or one function that answers them all. */
export type Script = readonly Step[] | Responder;

export type Player = {
  next(request: ModelRequest): Promise<ScriptedReply>;
  /** Throws if a step is unused, a request found no step, or a step's function threw. */
  assertDone(): void;
};

export function play(script: Script): Player {
  let asked = 0;
  // An agent turns a model's failure into a result, so it is saved here for `assertDone` to throw.
  let failure: { cause: unknown } | undefined;
  return {
    async next(request) {
      try {
        return await resolveStep(script, asked++, request);
      } catch (cause) {
        if (!request.signal.aborted) failure ??= { cause };
        throw cause;
      }
    },
    assertDone() {
      if (failure) throw failure.cause;
      if (typeof script !== "function" && asked < script.length) {
        throw new BylawError("script", `Only ${asked} of the script's ${script.length} steps were used.`);
      }
    },
  };
}

const callShape = fields({ tool: text, args: anything, raw: text, id: text }, ["tool"]);
const replyShape = fields({
  text,
  reasoning: text,
  calls: listOf(callShape),
  stop: oneOf("end", "length", "filtered", "refusal"),
  usage: fields({ input: amount, output: amount, cached: amount, cacheWrites: amount, hourCacheWrites: amount }),
  error: anything,
});

async function resolveStep(script: Script, index: number, request: ModelRequest): Promise<ScriptedReply> {
  const step = typeof script === "function" ? script : script[index];
  if (step === undefined) {
    throw new BylawError("script", `Request ${index + 1} has no step: the script has only ${script.length}.`);
  }
  const reply = typeof step === "function" ? await untilAborted(step(request), request.signal) : step;
  if (typeof reply === "string") return { text: reply };
  const [fault] = replyShape(reply, ["steps", index]);
  if (fault) throw new BylawError("script", describeFault(fault));
  return reply;
}

export function replyOf(step: ScriptedReply): Reply {
  const parts: Reply["parts"] = [];
  if (step.reasoning !== undefined) parts.push({ type: "reasoning", text: step.reasoning });
  if (step.text) parts.push({ type: "text", text: step.text });
  parts.push(...(step.calls ?? []).map(callOf));
  return { parts, stop: step.stop ?? "end", usage: { input: 10, output: 5, cached: 0, ...step.usage } };
}

function callOf({ tool, args = {}, raw, id }: ScriptedCall): ReplyCall {
  const call: ReplyCall = { type: "call", name: tool, arguments: raw ?? JSON.stringify(args) };
  return id === undefined ? call : { ...call, providerId: id };
}

/** Sends a reply a word at a time. It yields to the event loop after each call, so a read can start mid-reply. */
export async function streamReply(reply: Reply, on: (delta: ReplyDelta) => void, signal: AbortSignal): Promise<void> {
  for (const part of reply.parts) {
    if (part.type !== "call") {
      for (const piece of part.text.split(/(?<=\s)(?=\S)/)) {
        signal.throwIfAborted();
        on({ type: part.type, text: piece });
        await undefined;
      }
    } else if (reply.stop === "end" || part !== reply.parts.at(-1)) {
      signal.throwIfAborted();
      on({ type: "call", call: part });
      await setImmediate();
    }
  }
  signal.throwIfAborted();
}
