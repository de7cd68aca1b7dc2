// What an agent sends to one of its models.
import type { Omission } from "../log/omission.ts";
import type { Transcript } from "../log/transcript.ts";
import type { ModelRequest } from "../models/model.ts";
import type { Candidate, CompiledAgent } from "./compiled.ts";

/** `omission` applies to this request alone. */
type Turn = Pick<ModelRequest, "toolChoice" | "signal"> & { transcript: Transcript; omission?: Omission };

export function modelRequest(agent: CompiledAgent, { model, prefix }: Candidate, turn: Turn): ModelRequest {
  const { transcript, omission, toolChoice, signal } = turn;
  return {
    instructions: agent.instructions,
    messages: model.acceptsUnsignedCalls
      ? transcript.messagesWithRuntimeCalls(prefix, omission)
      : transcript.messages(prefix, omission),
    tools: agent.offer.specs,
    readOnlyTools: agent.offer.readOnly,
    toolChoice,
    output: agent.policy.rules.output ? undefined : agent.policy.output?.json,
    settings: agent.settings,
    idleTimeoutMs: agent.limits.idleTimeoutMs,
    signal,
  };
}
