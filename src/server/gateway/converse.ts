// Goes on with a client's conversation for one reply, and remembers what the client will not see of it.
import type { JsonObject } from "../../base/json.ts";
import type { LogEvent, RunEvent } from "../../log/events.ts";
import type { CallPart } from "../../log/messages.ts";
import type { Result } from "../../log/result.ts";
import type { Reply, ReplyCall } from "../../models/model.ts";
import type { ClientRequest, Envelope, Failure } from "../../models/server/codec.ts";
import type { Definition } from "../../run/definition.ts";
import type { Listener } from "../../run/journal.ts";
import type { Adoption } from "../../run/runtime.ts";
import type { Identity } from "../access.ts";
import type { Service } from "../service.ts";
import { errorOf, RETRACTED, STOPS } from "./endings.ts";
import { restoreHistory } from "./history.ts";
import type { Shown } from "./shown.ts";
import { callId, Trail } from "./steps.ts";
import type { Turns } from "./turns.ts";

export type Asking = {
  id: string;
  envelope: Envelope;
  definition: Definition;
  identity: Identity;
  shown: Shown;
  stop: AbortController;
  listener: Listener;
};

/** Events that change nothing in how a conversation goes on. */
const INERT = new Set(["run.started", "run.ended", "warning", "review", "draft"]);

export async function converse(gateway: Service & { turns: Turns }, asking: Asking): Promise<Reply | Failure> {
  const { runtime, options, turns } = gateway;
  const { id, envelope, definition, identity, shown, stop } = asking;
  const { request } = envelope;
  const trail = new Trail(identity, request.instructions);
  const isFailure = (text: string): boolean => options.toolErrors !== undefined && text.search(options.toolErrors) >= 0;
  const history = await restoreHistory(request.messages, trail, { turns, names: definition.names, isFailure });

  const facts = [...history.turn.facts];
  let acted = false;
  const listener = (event: RunEvent): void => {
    asking.listener(event);
    shown.take(event);
    // The model is trying again, and a stream cannot start over.
    if (shown.retracted && (event.type === "text.delta" || event.type === "model.replied")) stop.abort();
    if (event.type === "call.started" && event.fingerprint) acted = true;
    if ("seq" in event && !INERT.has(event.type)) facts.push(event as LogEvent);
  };
  const start = { ...startOf(request), context: identity.context, owner: identity.name };
  const result = await runtime.adopt(
    id,
    { ...start, past: history.events, definition },
    { signal: stop.signal, listener },
  );

  const turn = { ...history.turn, facts };
  const stopped = "error" in result ? STOPS[result.error.code] : "end";
  if ("error" in result && !stopped) {
    if (acted) turns.setAttempt(trail.place, turn);
    return shown.retracted && result.status === "aborted" ? RETRACTED : errorOf(result, identity.role);
  }
  const calls = handedOver(result, asking);
  turns.setAttempt(trail.place, undefined);
  await turns.remember(trail.keyOf([...shown.pieces, ...calls]), turn);
  const parts = [...shown.pieces, ...calls.map(written)];
  return { parts, stop: stopped ?? "end", usage: result.usage };
}

/** A run goes on over several requests, and only the first of them logs its attachments. */
function startOf({ messages }: ClientRequest): Pick<Adoption, "input" | "attachments"> {
  const last = messages.findLast((message) => message.role === "user");
  return { input: last?.text ?? "", attachments: last === messages.at(-1) ? last?.attachments : undefined };
}

/** The client gets the arguments that the rules passed, and not the model's own text of them. */
function handedOver({ calls }: Result, { envelope, definition }: Asking): CallPart[] {
  return calls
    .filter(({ outcome }) => outcome === "pending")
    .map(({ id, tool, args }, index) => ({
      type: "call",
      id,
      name: definition.tools.get(tool)?.alias ?? tool,
      args: args as JsonObject,
      providerId: envelope.request.functions ? undefined : callId({ reply: envelope.id, index, at: Date.now() }),
    }));
}

function written({ name, args, providerId }: CallPart): ReplyCall {
  return { type: "call", name, arguments: JSON.stringify(args), providerId };
}
