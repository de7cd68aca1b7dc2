// Puts the hidden turns back into a client's history, so that rules and the model see all that happened.
import { equal } from "../../base/json.ts";
import { type HistoryImport, NO_PREFIX, startsRun } from "../../check/import.ts";
import type { LogEvent } from "../../log/events.ts";
import { type Message, textOf } from "../../log/messages.ts";
import { type HiddenTurn, type HiddenTurns, handedOverIn, rewritesMessages } from "./hidden-turns.ts";
import {
  type ConversationKeys,
  digestOf,
  type ReplyStep,
  readCallId,
  type Step,
  type StepKeys,
  stepsOf,
} from "./keys.ts";

export type Restored = {
  /** The `basis` of the turn that comes next. */
  basis: string;
  /**
   * The triggers of the last run that came before a reply whose turn was not found: ids of calls, and `undefined` for
   * the start of the run. The runtime may have met their duties in that turn.
   */
  doubtfulTriggers: ReadonlySet<string | undefined>;
  placed: ReadonlyMap<RecalledStep, Placed>;
};

/** Where a step's events end in the history, and how each of its calls ended, by its index among those handed over. */
export type Placed = { end: number; results?: Results };

type Results = Map<number, LogEvent | undefined>;

/** A step of the client's history. A reply has its `turn` if that was found. */
export type RecalledStep = StepKeys & { step: Step; turn?: HiddenTurn };

/** Moves `keys` past the messages. */
export function recallSteps(
  messages: readonly Message[],
  keys: ConversationKeys,
  turns: HiddenTurns,
  user?: string,
): Promise<RecalledStep[]> {
  const steps = stepsOf(messages);
  const lastReply = steps.findLast(({ role }) => role === "assistant");
  return Promise.all(
    steps.map(async (step) => {
      const { key, digest, before, origin } = keys.advance(step);
      const turn = key ? await turns.recall(key, step === lastReply, user) : undefined;
      return { step, digest, before, key, origin, turn };
    }),
  );
}

/**
 * Leaves out the questions that a later turn stands for, with the user's answers. `asked` has the keys of those that the
 * coming turn will stand for.
 */
export function withoutQuestions(steps: readonly RecalledStep[], asked: readonly string[] = []): RecalledStep[] {
  const questions = new Set([...asked, ...steps.flatMap(({ turn }) => turn?.questions ?? [])]);
  let isAnswer = false;
  return steps.filter(({ step, key }) => {
    if (step.role === "user") return !(isAnswer && startsRun(step));
    isAnswer = key !== undefined && questions.has(key);
    return !isAnswer;
  });
}

export async function restoreHistory(history: HistoryImport, steps: readonly RecalledStep[]): Promise<Restored> {
  let basis = "";
  let lastUnknownReply = 0;
  const placed = new Map<RecalledStep, Placed>();
  for (const recalled of steps) {
    const { step, digest, turn } = recalled;
    let results: Results | undefined;
    if (step.role === "user") history.addUser(step);
    else if (turn && fits(turn, step)) results = await addHiddenTurn(history, turn, step, basis);
    else {
      lastUnknownReply = history.events.length;
      results = await addAsSent(history, step);
    }
    placed.set(recalled, { end: history.events.length, results });
    basis = digestOf(basis, digest, turn?.events.at(-1)?.run, turn?.basis === basis);
  }
  const start = history.events.findLastIndex(({ type }) => type === "run.started");
  const earlier = history.events.slice(start, lastUnknownReply);
  const doubtfulTriggers = new Set(earlier.map((event) => ("call" in event ? event.call : undefined)));
  return { basis, doubtfulTriggers, placed };
}

/** After any other conversation than its own, a turn loses its reasoning, and its changes to earlier messages. */
export function eventsAfter(basis: string, turn: HiddenTurn): readonly LogEvent[] {
  if (turn.basis === basis) return turn.events;
  return turn.events
    .filter((event) => !rewritesMessages(event))
    .map((event) => (event.type === "model.replied" ? { ...event, prefix: NO_PREFIX } : event));
}

/** A call with an id of the gateway's was handed over with the arguments that the schema had made, at a known time. */
async function addAsSent(history: HistoryImport, step: ReplyStep): Promise<Results> {
  const calls = new Map(
    callsByIndex(step).map(([index, call]) => [call.id, { index, ...readCallId(call.providerId) }]),
  );
  await history.addReply(step.parts, (call) => calls.get(call.id)?.reply !== undefined);
  const results: Results = new Map();
  for (const result of step.results) {
    const call = calls.get(result.call);
    await history.addResult(result, call?.at);
    if (call) results.set(call.index, history.events.at(-1));
  }
  return results;
}

/** The client's calls, by their index among those that were handed over. */
function callsByIndex({ parts }: ReplyStep) {
  const calls = parts.filter((part) => part.type === "call");
  return calls.map((call, i) => [readCallId(call.providerId)?.index ?? i, call] as const);
}

/** False if the client's reply has a call that the turn did not hand over. */
function fits(turn: HiddenTurn, step: ReplyStep): boolean {
  const indexes = callsByIndex(step).map(([index]) => index);
  const handed = handedOverIn(turn).length;
  return new Set(indexes).size === indexes.length && indexes.every((index) => index < handed);
}

/** Each call that the turn handed over ends as the client says it went, at the time that it was handed over. */
async function addHiddenTurn(
  history: HistoryImport,
  turn: HiddenTurn,
  step: ReplyStep,
  basis: string,
): Promise<Results> {
  history.addEvents(eventsAfter(basis, turn), textOf(step.parts));
  const sent = new Map(callsByIndex(step));
  const reported = new Map(step.results.map((result) => [result.call, result]));
  const at = turn.events.at(-1)?.at;
  const results: Results = new Map();
  for (const [index, { call, tool, args }] of handedOverIn(turn).entries()) {
    const made = sent.get(index);
    const result = made && reported.get(made.id);
    if (result) {
      if (!equal(made.args, args)) history.addEvents([{ type: "call.started", call, tool, args: made.args, at }]);
      await history.addResult({ ...result, call, name: tool }, at);
    } else {
      const error = turn.asks ? "The user sent a message before this call ran." : "The client did not run it.";
      history.addEvents([{ type: "call.ended", call, tool, outcome: "cancelled", error, at }]);
    }
    results.set(index, history.events.at(-1));
  }
  return results;
}
