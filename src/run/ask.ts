// Gets one reply: from the model in use, after compacting if need be, or from the next in the list.
import { messageOf } from "../base/errors.ts";
import { failure } from "../log/result.ts";
import { refusesReasoning } from "../models/http/classify.ts";
import { ModelError, type ModelRequest } from "../models/model.ts";
import { holdsText } from "./answer.ts";
import { compact, fitWindow } from "./compaction.ts";
import type { Candidate } from "./compiled.ts";
import { tellOfDuties } from "./duties.ts";
import { requestLimit } from "./limits.ts";
import { IncomingReply } from "./reply.ts";
import type { Run } from "./run.ts";
import { end, type ModelStep, type Step } from "./step.ts";
import { toolChoiceOf } from "./tool-choice.ts";

/** How often a request that the provider finds too long is halved and sent again. */
const MAX_SHRINKS = 3;

/** The next step is the reply's calls, some of which may be running already. */
export async function askModel(run: Run, step: ModelStep): Promise<Step> {
  const overLimit = await requestLimit(run);
  if (overLimit) return end(overLimit);
  const failures: string[] = [];
  while (true) {
    const [candidate, next] = run.models as [Candidate, ...Candidate[]];
    tellOfDuties(run, step.forced, candidate.model);
    try {
      return await askWithinWindow(run, candidate, step);
    } catch (error) {
      failures.push(messageOf(error));
      if (!next || run.journal.signal.aborted) {
        const code = error instanceof ModelError ? error.code : "model_failed";
        return end(failure("failed", code, failures.join(" Then: ")));
      }
      const message = `${candidate.model.id} failed, so the run goes on with ${next.model.id}. ${messageOf(error)}`;
      run.journal.record({ type: "warning", code: "fallback", message });
      run.models = run.models.slice(1);
    }
  }
}

async function askWithinWindow(run: Run, candidate: Candidate, step: ModelStep): Promise<Step> {
  const { prefix } = run.thread.transcript;
  if (prefix && prefix !== candidate.prefix) {
    const message = "The model, instructions or tools have changed, so earlier reasoning is not sent again.";
    run.journal.record({ type: "warning", code: "prefix_changed", message });
  }
  await fitWindow(run, candidate.model);
  for (let shrinks = 0; ; ) {
    try {
      return await askOnce(run, candidate, step);
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      if (refusesReasoning(error) && run.thread.transcript.sendsReasoning(candidate.prefix)) {
        const message = `Earlier reasoning was refused, and is not sent again. ${error.message}`;
        run.journal.record({ type: "warning", code: "reasoning_refused", message });
        continue;
      }
      const overflowed = error.code === "context_overflow";
      if (!overflowed || shrinks++ === MAX_SHRINKS || !(await compact(run, candidate.model))) throw error;
    }
  }
}

async function askOnce(run: Run, candidate: Candidate, step: ModelStep): Promise<Step> {
  const { agent, journal } = run;
  const { transcript } = run.thread;
  const { model, prefix } = candidate;
  await journal.commit();
  journal.signal.throwIfAborted();
  const request: ModelRequest = {
    instructions: agent.instructions,
    messages: model.acceptsUnsignedCalls ? transcript.messagesWithRuntimeCalls(prefix) : transcript.messages(prefix),
    tools: agent.offer.specs,
    readOnlyTools: agent.offer.readOnly,
    toolChoice: toolChoiceOf(run, step.forced),
    output: agent.policy.rules.output ? undefined : agent.policy.output?.json,
    settings: agent.settings,
    idleTimeoutMs: agent.limits.idleTimeoutMs,
    signal: journal.signal,
  };
  const incoming = new IncomingReply(run, candidate, holdsText(run, step.owed));
  try {
    return await incoming.finish(await model.generate(request, (delta) => incoming.take(delta)));
  } catch (error) {
    await incoming.fail(error);
    throw error;
  }
}
