// A request that goes to a model's provider and starts no run.
import type { Context } from "hono";
import { newRunId } from "../../base/hash.ts";
import { failure } from "../../log/result.ts";
import { ModelError } from "../../models/model.ts";
import type { Env } from "../access.ts";
import { errorResponse } from "../errors.ts";
import type { Service } from "../service.ts";
import { errorOf } from "./endings.ts";

/**
 * Answers with what `ask` gives. It holds a slot as a run would, and `signal` aborts if the client leaves or the server
 * closes. A provider's own words go only to an operator, and to the server's log. `advice` is added if it refuses
 * the request.
 */
export async function askProvider(
  c: Context<Env>,
  { slots, report }: Service,
  ask: (signal: AbortSignal) => Promise<object>,
  advice?: string,
): Promise<Response> {
  return slots.drive(newRunId("gw"), async (slot) => {
    const signal = AbortSignal.any([slot.signal, c.req.raw.signal]);
    try {
      return c.json(await ask(signal));
    } catch (error) {
      const { role } = c.var.identity;
      if (signal.aborted) return errorResponse(c, errorOf(failure("aborted", "aborted", ""), role));
      if (!(error instanceof ModelError)) throw error;
      if (role !== "operator") report(error);
      // The request has had its retries, and an SDK's own would multiply them.
      c.header("x-should-retry", "false");
      const shown = errorOf(failure("failed", error.code, error.message), role);
      return errorResponse(
        c,
        advice && error.code === "bad_request" ? { ...shown, message: `${shown.message} ${advice}` } : shown,
      );
    }
  });
}
