import type { Usage } from "../log/result.ts";
import { type Model, ModelError, type Tokens } from "./model.ts";
import { costOf, type Prices } from "./prices.ts";

/** What one request adds to a run's usage. */
export async function usageOf(model: Model, tokens: Tokens, prices: Prices | undefined): Promise<Usage> {
  const usage: Usage = { requests: 1, input: tokens.input, output: tokens.output, cached: tokens.cached };
  const cost = prices && (await costOf(prices, model.id, tokens));
  return cost === undefined ? usage : { ...usage, cost };
}

/** The same for a request that failed, if it is known to have used tokens. */
export async function usageOfFailure(
  model: Model,
  error: unknown,
  prices: Prices | undefined,
): Promise<Usage | undefined> {
  return error instanceof ModelError && error.usage ? usageOf(model, error.usage, prices) : undefined;
}
