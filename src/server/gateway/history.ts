// Puts the hidden turns back into a client's history, so that rules and the model see all that happened.
import { equal } from "../../base/json.ts";
import type { EventBody, LogEvent } from "../../log/events.ts";
import { type ImportOptions, importEvents, importResult, NO_PREFIX, type Recorded } from "../../log/import.ts";
import { type Message, textOf } from "../../log/messages.ts";
import { digestOf, type ReplyStep, readCallId, stepsOf, type Trail } from "./steps.ts";
import { openCalls, type Turn, type Turns } from "./turns.ts";

export type History = {
  events: Iterable<LogEvent>;
  /** The turn that this request adds to: empty, unless an earlier try of it failed after an effect. */
  turn: Turn;
};

export type Sources = Pick<ImportOptions, "isFailure"> & {
  turns: Turns;
  /** Tools' names, by what the model calls them. */
  names: ReadonlyMap<string, string>;
};

/** Moves `trail` to the end of the messages. */
export async function restoreHistory(messages: readonly Message[], trail: Trail, sources: Sources): Promise<History> {
  const { turns, names, isFailure } = sources;
  const steps = await Promise.all(
    stepsOf(messages).map(async (step) => {
      const { key, digest } = trail.pass(step);
      return { step, digest, turn: key ? await turns.recall(key) : undefined };
    }),
  );

  let basis = "";
  const items = steps.flatMap(({ step, digest, turn }): (Message | Recorded)[] => {
    const before = basis;
    basis = digestOf(before, digest, turn?.facts.at(-1)?.run, turn?.basis === before);
    if (step.role === "user") return [step];
    const results = turn && resultsOf(turn, step, isFailure);
    if (!turn || !results) return asTheClientTellsIt(step, isFailure);
    return [{ role: "recorded", facts: [...factsAfter(before, turn), ...results], answer: textOf(step.parts) }];
  });

  const attempt = turns.attempt(trail.place);
  const facts = attempt ? factsAfter(basis, attempt) : [];
  items.push({ role: "recorded", facts, answer: "" });
  const events = [...importEvents(items, { thread: "", runId: String, at: Date.now(), isFailure })];
  const named = events.map((event) =>
    event.type === "call.proposed" ? { ...event, tool: names.get(event.tool) ?? event.tool } : event,
  );
  return { events: named, turn: { facts, basis } };
}

function asTheClientTellsIt({ parts, results }: ReplyStep, isFailure: Sources["isFailure"]): (Message | Recorded)[] {
  const ids = new Map(parts.flatMap((part) => (part.type === "call" ? [[part.id, part.providerId]] : [])));
  const facts = results.map((result) => ({
    ...importResult(result, isFailure),
    at: readCallId(ids.get(result.call))?.at ?? Date.now(),
  }));
  return [
    { role: "assistant", parts },
    { role: "recorded", facts, answer: textOf(parts) },
  ];
}

/** After any other conversation than its own, a turn loses its reasoning, and its summary of earlier messages. */
function factsAfter(basis: string, turn: Turn): readonly LogEvent[] {
  if (turn.basis === basis) return turn.facts;
  return turn.facts
    .filter(({ type }) => type !== "history.compacted")
    .map((fact) => (fact.type === "model.replied" ? { ...fact, prefix: NO_PREFIX } : fact));
}

/**
 * Ends each call that the turn handed over as the client says it went, at the time that it was handed over.
 * Gives nothing if the client's reply has a call that the turn did not.
 */
function resultsOf(turn: Turn, step: ReplyStep, isFailure: Sources["isFailure"]): Recorded["facts"] | undefined {
  const handed = openCalls(turn);
  const calls = step.parts.filter((part) => part.type === "call");
  const sent = new Map(calls.map((call, i) => [readCallId(call.providerId)?.index ?? i, call]));
  if (sent.size < calls.length || [...sent.keys()].some((index) => index >= handed.length)) return undefined;

  const results = new Map(step.results.map((result) => [result.call, result]));
  const facts = handed.flatMap(({ call, tool, args }, index): EventBody[] => {
    const made = sent.get(index);
    const result = made && results.get(made.id);
    if (!result) return [{ type: "call.ended", call, tool, outcome: "cancelled", error: "The client did not run it." }];
    const ended = importResult({ ...result, call, name: tool }, isFailure);
    return equal(made.args, args) ? [ended] : [{ type: "call.started", call, tool, args: made.args }, ended];
  });
  const at = turn.facts.at(-1)?.at ?? Date.now();
  return facts.map((fact) => ({ ...fact, at }));
}
