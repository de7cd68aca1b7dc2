// Asks the reviewer model to judge an answer or a call. Fails closed: any error gives a rejecting verdict.
import { messageOf } from "../base/errors.ts";
import { abbreviate } from "../base/text.ts";
import type { ReviewVerdict } from "../log/events.ts";
import { type Message, textOf } from "../log/messages.ts";
import { addUsage, NO_USAGE, type Usage } from "../log/result.ts";
import type { Thread } from "../log/thread.ts";
import { refusedContent } from "../models/http/classify.ts";
import { type Model, ModelError, type ModelRequest, type Settings } from "../models/model.ts";
import type { Prices } from "../models/prices.ts";
import { usageOf, usageOfFailure } from "../models/usage.ts";
import { instructionsFor, type LeftOut, materialFor, type Question, questionOn, REMINDER } from "./reviewer-input.ts";
import { type Finding, readReply, verdictOf } from "./verdict.ts";

export type Reviewer = {
  /** Tried in order, until one gives a verdict. */
  models: readonly Model[];
  settings: Settings;
  signal: AbortSignal;
  idleTimeoutMs?: number;
  prices?: Prices;
};

/** `error` says why there was no verdict. */
type Review = ReviewVerdict & { error?: string; model?: string; usage: Usage; ms: number };

const NO_TOOLS: ModelRequest["tools"] = [];
const ASKS_PER_PRINCIPLE = 2;
const MAX_ROOM_CHARS = 300_000;

class NoVerdict extends Error {}
/** The last reply was filtered, or a refusal. */
class Withheld extends NoVerdict {}

export async function review(reviewer: Reviewer, thread: Thread, question: Question): Promise<Review> {
  const began = Date.now();
  const spent = { usage: NO_USAGE };
  let error = "";
  for (const model of reviewer.models) {
    try {
      const verdict = await askPastRefusal({ ...reviewer, model, spent }, thread, question);
      return { ...verdict, model: model.id, ...spent, ms: Date.now() - began };
    } catch (cause) {
      spent.usage = addUsage(spent.usage, (await usageOfFailure(model, cause, reviewer.prices)) ?? NO_USAGE);
      error = cause instanceof NoVerdict ? cause.message : `The reviewer failed: ${messageOf(cause)}`;
      if (reviewer.signal.aborted) break;
    }
  }
  return { acceptable: false, principle: null, critique: null, error, ...spent, ms: Date.now() - began };
}

/** One of the reviewer's models, and what the review has used so far. */
type Asker = Omit<Reviewer, "models"> & { model: Model; spent: { usage: Usage } };

/** The reviewer reads everything. If its provider refuses that, it is asked again with less. */
async function askPastRefusal(asker: Asker, thread: Thread, question: Question): Promise<ReviewVerdict> {
  let leftOut: LeftOut = {};
  const lesser = lesserViews(thread, question);
  while (true) {
    try {
      return await askInTurn(asker, thread, question, leftOut);
    } catch (error) {
      const isRefusal = error instanceof Withheld || (error instanceof ModelError && refusedContent(error));
      const next = isRefusal && lesser.shift();
      if (!next) throw error;
      leftOut = next;
    }
  }
}

/**
 * First goes what the agent's model is no longer sent. A call is never judged without its own run's results, nor without
 * anything else that the model read, since that may be the reason to deny it. An answer may also lose the earlier runs,
 * or one message in them would fail every later review.
 */
function lesserViews(thread: Thread, { call }: Question): LeftOut[] {
  const hidden = thread.omitted;
  if (call && thread.callsOf(thread.run).some((each) => hidden.has(each))) return [];
  const views: LeftOut[] = hidden.size > 0 ? [{ hidden }] : [];
  return call || thread.runs.length === 1 ? views : [...views, { hidden, earlierRuns: true }];
}

/**
 * Each principle gets a request of its own, since a model that is asked about several skips some. The requests differ
 * only in their last lines, so a prompt cache serves the rest.
 */
async function askInTurn(asker: Asker, thread: Thread, question: Question, leftOut: LeftOut): Promise<ReviewVerdict> {
  // A character may cost a whole token, and the draft or the call needs room too.
  const room = Math.min(MAX_ROOM_CHARS, (asker.model.contextWindow ?? Infinity) * 0.6);
  const [instructions, material] = [instructionsFor(question), materialFor(question, thread, { room, ...leftOut })];
  const findings: (Finding & { principle: string })[] = [];
  for (const principle of question.principles) {
    const reply = await ask(asker, instructions, `${material}\n\n${questionOn(principle, question)}`);
    if ("acceptable" in reply) return findings.every(({ isKept }) => isKept) ? reply : verdictOf(findings);
    findings.push({ principle, ...reply });
  }
  return verdictOf(findings);
}

async function ask(asker: Asker, instructions: string, input: string): Promise<Finding | ReviewVerdict> {
  const { model, settings, signal, idleTimeoutMs, prices, spent } = asker;
  const request = { instructions, tools: NO_TOOLS, settings, idleTimeoutMs, signal };
  let said = "";
  let isWithheld = false;
  for (let asked = 0; asked < ASKS_PER_PRINCIPLE; asked++) {
    const messages: Message[] = [{ role: "user", text: asked === 0 ? input : `${input}\n${REMINDER}` }];
    const reply = await model.generate({ ...request, messages, toolChoice: "auto" }, () => {});
    spent.usage = addUsage(spent.usage, await usageOf(model, reply.usage, prices));
    said = textOf(reply.parts);
    isWithheld = reply.stop === "filtered" || reply.stop === "refusal";
    const read = reply.stop === "end" ? readReply(said) : undefined;
    if (read) return read;
  }
  const message = `The reviewer gave no verdict. It said: ${JSON.stringify(abbreviate(said, 200))}`;
  throw isWithheld ? new Withheld(message) : new NoVerdict(message);
}
