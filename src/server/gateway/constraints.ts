// What a request demands of its run: the client's choice of tools, and a reply that the client can take.
import { aliasOf, type Policy } from "../../check/policy.ts";
import type { CallState } from "../../log/call-state.ts";
import { type Failure, failure, type Pending } from "../../log/result.ts";
import type { Thread } from "../../log/thread.ts";
import type { ClientRequest } from "../../models/server/codec.ts";
import type { Constraints } from "../../run/run.ts";
import { confirmationsIn } from "../../run/user-reply.ts";
import type { Restored } from "./history.ts";

const MAY_HAVE_BEEN_MADE = "It may have been made for an earlier reply, which the server does not recognise.";

export function constraintsOf(
  request: ClientRequest,
  policy: Policy,
  doubtfulTriggers: Restored["doubtfulTriggers"],
  answerTools: readonly string[] = [],
): Constraints {
  const { toolChoice, allowedTools } = request;
  const demandsCall = toolChoice !== "auto" && toolChoice !== "none";
  // A question is text, which a client that wants a call or JSON would not show to its user.
  const canAskUser = !demandsCall && !policy.output;
  const callable = allowedTools ?? request.tools.map(({ name }) => aliasOf(policy, name));
  const canAnswerByCall = answerTools.some((tool) => callable.includes(aliasOf(policy, tool)));
  // Without a tool for the answer, a denial may leave the model no call that it is allowed to make. So the demand lapses.
  const mustCall = (thread: Thread): boolean =>
    demandsCall && (canAnswerByCall || !ownCalls(thread).some(({ outcome }) => outcome === "denied"));
  return {
    toolChoice: (thread) => (toolChoice === "none" || mustCall(thread) ? toolChoice : "auto"),
    demandCall: (thread) =>
      mustCall(thread) ? `That answer was not accepted. Call ${callable.join(" or ")}.` : undefined,
    refuseCall(thread, call) {
      const isOwedEffect = call.by === "runtime" && !policy.tools.get(call.tool)?.definition.readOnly;
      if (isOwedEffect && doubtfulTriggers.has(call.proposal.trigger)) return MAY_HAVE_BEEN_MADE;
      return refuseCall(request, policy, thread, call, answerTools.includes(call.tool));
    },
    canAskUser,
    insteadOfPause: (pending) => insteadOfPause(pending, canAskUser),
    answerTools,
  };
}

function ownCalls({ calls, run }: Thread, before?: number): CallState[] {
  return calls.slice(run.firstOwnCall, before);
}

function refuseCall(
  request: ClientRequest,
  { tools }: Policy,
  thread: Thread,
  call: CallState,
  isAnswer: boolean,
): string | undefined {
  const { toolChoice, allowedTools, parallelCalls } = request;
  const tool = tools.get(call.tool);
  if (tool?.kind === "external") {
    if (toolChoice === "none") return "Tools are off. Answer in text.";
    if (allowedTools && !allowedTools.includes(tool.alias))
      return `This tool is off for now. You may call ${allowedTools.join(" or ")}.`;
    if (parallelCalls && !isAnswer) return undefined;
  }
  // The client makes its calls only after this run has ended, so nothing that has to follow one can run now.
  const ahead = ownCalls(thread, call.position).find(({ tool: name, running }) => {
    const other = tools.get(name);
    const areReads = other?.definition.readOnly && tool?.definition.readOnly && !isAnswer;
    return running && other?.kind === "external" && !areReads;
  });
  return ahead && `This call had to wait for ${ahead.tool}. Send it again.`;
}

function insteadOfPause(pending: readonly Pending[], canAskUser: boolean): Failure | undefined {
  const unknown = pending.find(({ kind }) => kind === "unknown");
  if (unknown)
    return failure("failed", "outcome_unknown", `A call of ${unknown.tool} may or may not have taken effect.`);
  if (canAskUser || confirmationsIn(pending).length === 0) return undefined;
  const message =
    "A sub-agent's call needs the user's confirmation, and this request cannot be answered with a question.";
  return failure("rejected", "approval_needed", message);
}
