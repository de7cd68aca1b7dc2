import { textOf } from "../log/messages.ts";
import { type Model, ModelError, type ModelErrorCode, type ModelRequest } from "../models/model.ts";
import { play, replyOf, type Script, type ScriptedError, streamReply } from "./script.ts";

export type ScriptedModel = Model & {
  /** Every request so far, each as it was when made. */
  readonly requests: readonly ModelRequest[];
  /** Throws if a step is unused, a request found no step, or a step's function threw. */
  assertDone(): void;
};

/** A model that follows a script, in process. A request past the last step fails. */
export function scripted(script: Script, options: { id?: string; contextWindow?: number } = {}): ScriptedModel {
  const player = play(script);
  const requests: ModelRequest[] = [];
  return {
    id: "scripted:model",
    ...options,
    requests,
    assertDone: player.assertDone,
    async generate(live, on) {
      live.signal.throwIfAborted();
      const request = { ...live, messages: [...live.messages] };
      requests.push(request);
      const step = await player.next(request);
      const reply = replyOf(step);
      const streamed = request.settings.stream !== false;
      if (streamed) await streamReply(reply, on, request.signal);
      if (step.error !== undefined) throw errorOf(step.error);
      if (!streamed && step.text) on({ type: "text", text: textOf(reply.parts) });
      return reply;
    },
  };
}

function errorOf(error: ScriptedError): Error {
  if (error instanceof Error) return error;
  if (typeof error === "string") return new ModelError("bad_request", error);
  const { status, message = `HTTP ${status}`, retryAfterMs } = error;
  const retryable = status === 429 || status >= 500;
  return new ModelError(codeOf(status), message, { status, retryable, retryAfterMs });
}

function codeOf(status: number): ModelErrorCode {
  if (status === 401 || status === 403) return "auth";
  if (status === 429) return "rate_limited";
  return status >= 500 ? "unavailable" : "bad_request";
}
