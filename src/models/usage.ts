import type { Usage } from "../log/result.ts";
import type { Model, Tokens } from "./model.ts";
import { costOf, type Prices } from "./prices.ts";

/** What one request adds to a run's usage. */
export async function usageOf(model: Model, tokens: Tokens, prices: Prices | undefined): Promise<Usage> {
  const usage: Usage = { requests: 1, input: tokens.input, output: tokens.output, cached: tokens.cached };
  const cost = prices && (await costOf(prices, model.id, tokens));
  return cost === undefined ? usage : { ...usage, cost };
}
