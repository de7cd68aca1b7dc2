// Continues a client's conversation for one reply, and remembers the part that the client will not see.
import type { JsonObject } from "../../base/json.ts";
import { HistoryImport, startsRun } from "../../check/import.ts";
import { aliasOf } from "../../check/policy.ts";
import type { RunEvent, Warning } from "../../log/events.ts";
import type { CallPart } from "../../log/messages.ts";
import type { Result } from "../../log/result.ts";
import type { Reply, ReplyCall } from "../../models/model.ts";
import type { Envelope, Failure } from "../../models/server/codec.ts";
import type { CompiledAgent } from "../../run/compiled.ts";
import type { Listener } from "../../run/journal.ts";
import type { RunReport } from "../../run/sub-agent.ts";
import type { Identity } from "../access.ts";
import type { Service } from "../service.ts";
import type { ClientReply } from "./client-reply.ts";
import { constraintsOf } from "./constraints.ts";
import { errorOf, RETRACTED, stopOf } from "./endings.ts";
import { belongsToTurn, type HiddenTurns } from "./hidden-turns.ts";
import { eventsAfter, restoreHistory } from "./history.ts";
import { ConversationKeys, callId } from "./keys.ts";
import { findFailedRun } from "./retries.ts";

/** One request. `id` is its run's, and `agent` has the request's tools and settings. */
export type Exchange = {
  id: string;
  envelope: Envelope;
  agent: CompiledAgent;
  identity: Identity;
  reply: ClientReply;
  stop: AbortController;
  listener: Listener;
  /** Logged at the start of the run. */
  warnings: readonly Warning[];
};

export async function converse(
  gateway: Service & { turns: HiddenTurns },
  exchange: Exchange,
): Promise<Reply | Failure> {
  const { runner, options, turns } = gateway;
  const { id, envelope, agent, identity, reply, stop } = exchange;
  const { request } = envelope;

  const keys = new ConversationKeys(identity, request.instructions);
  const history = new HistoryImport(runner.agent.policy, { at: Date.now(), toolErrors: options.toolErrors });
  const { basis, doubtfulTriggers } = await restoreHistory(history, request.messages, keys, turns);
  const hasEffects = [...agent.policy.tools.values()].some(
    (tool) => tool.kind !== "external" && !tool.definition.readOnly,
  );
  const failed = hasEffects ? await findFailedRun(runner, keys.hash, stop.signal) : undefined;
  const events = failed ? [...eventsAfter(basis, failed)] : [];
  history.addEvents(events);

  let length = 0;
  const listener = (event: RunEvent): void => {
    exchange.listener(event);
    reply.take(event);
    // The model is trying again, and a stream cannot start over.
    if (reply.retracted && (event.type === "text.delta" || event.type === "model.replied")) stop.abort();
    if (belongsToTurn(event)) events.push(event);
    if ("seq" in event && event.seq !== undefined) length = event.seq + 1;
  };
  // Later requests must find a run that had an effect, and must see which run went on from a failed one.
  const keep = ({ calls }: RunReport): boolean => failed !== undefined || calls.some((call) => call.startedEffect);
  const message = request.messages.findLast(startsRun);
  const constraints = constraintsOf(request, agent.policy, doubtfulTriggers);
  const result = await runner.start(message?.text ?? "", {
    ...{ id, kind: "gateway", owner: identity.name, context: identity.context, history: history.events },
    ...{ request: hasEffects ? keys.hash : undefined, retries: failed?.id },
    // Several requests may follow one message of the user's, and only the first of them logs its attachments.
    attachments: message === request.messages.at(-1) ? message?.attachments : undefined,
    ...{ agent, constraints, signal: stop.signal, listener, keep, warnings: exchange.warnings },
  });

  const stopped = stopOf(result);
  if ("error" in result && !stopped) {
    return reply.retracted && result.status === "aborted" ? RETRACTED : errorOf(result, identity.role);
  }
  const calls = handedOver(result, exchange);
  await turns.remember(keys.keyOf([...reply.pieces, ...calls]), { events, basis }, { id, length });
  return { parts: [...reply.pieces, ...calls.map(asWritten)], stop: stopped ?? "end", usage: result.usage };
}

/** The client gets the arguments that the rules passed, and not the model's own text of them. */
function handedOver(result: Result, { envelope, agent }: Exchange): CallPart[] {
  const ids = (result.status === "done" && result.handedOver) || [];
  return result.calls
    .filter(({ id }) => ids.includes(id))
    .map(({ id, tool, args }, index) => ({
      type: "call",
      id,
      name: aliasOf(agent.policy, tool),
      args: args as JsonObject,
      providerId: envelope.request.functions ? undefined : callId({ reply: envelope.id, index, at: Date.now() }),
    }));
}

function asWritten({ name, args, providerId }: CallPart): ReplyCall {
  return { type: "call", name, arguments: JSON.stringify(args), providerId };
}
