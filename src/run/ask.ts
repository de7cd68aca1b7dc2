// Gets one reply: from the model in use, after compacting if need be, or from the next in the list.
import { messageOf } from "../base/errors.ts";
import { type Failure, failure } from "../log/result.ts";
import { refusesReasoning } from "../models/http/classify.ts";
import { ModelError, type ModelRequest, type ToolChoice } from "../models/model.ts";
import type { Owed } from "../rules/rulebook.ts";
import { clientsChoice } from "./client.ts";
import { compact, fitWindow } from "./compaction.ts";
import { choiceFor } from "./duties.ts";
import { IncomingReply } from "./reply.ts";
import type { Candidate, Run } from "./run.ts";
import type { Schedule } from "./schedule.ts";

/** How often a request that the provider finds too long is halved and sent again. */
const MAX_SHRINKS = 3;

/** Gives the schedule of the reply's calls, some of which may be running already. */
export async function ask(run: Run, owed: readonly Owed[]): Promise<Schedule | Failure> {
  const failures: string[] = [];
  while (true) {
    const [candidate, next] = run.models as [Candidate, ...Candidate[]];
    try {
      return await askWithinWindow(run, candidate, owed);
    } catch (error) {
      failures.push(messageOf(error));
      if (!next || run.journal.signal.aborted) {
        return failure("failed", error instanceof ModelError ? error.code : "model_failed", failures.join(" Then: "));
      }
      const message = `${candidate.model.id} failed, so the run goes on with ${next.model.id}. ${messageOf(error)}`;
      run.journal.record({ type: "warning", code: "fallback", message });
      run.models = run.models.slice(1);
    }
  }
}

async function askWithinWindow(run: Run, candidate: Candidate, owed: readonly Owed[]): Promise<Schedule | Failure> {
  const { prefix } = run.thread.transcript;
  if (prefix && prefix !== candidate.prefix) {
    const message = "The model, instructions or tools have changed, so earlier reasoning is not sent again.";
    run.journal.record({ type: "warning", code: "prefix_changed", message });
  }
  await fitWindow(run, candidate.model);
  for (let shrinks = 0; ; ) {
    try {
      return await askOnce(run, candidate, owed);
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

async function askOnce(run: Run, candidate: Candidate, owed: readonly Owed[]): Promise<Schedule | Failure> {
  const { agent, journal, thread } = run;
  await journal.commit();
  journal.signal.throwIfAborted();
  const request: ModelRequest = {
    instructions: agent.instructions,
    messages: thread.transcript.messages(candidate.prefix),
    tools: agent.specs,
    toolChoice: toolChoiceOf(run, owed),
    output: agent.rules.output ? undefined : agent.output?.json,
    settings: agent.options.settings ?? {},
    idleTimeoutMs: agent.limits.idleTimeoutMs,
    signal: journal.signal,
  };
  const incoming = new IncomingReply(run, candidate, owed.length > 0);
  try {
    return await incoming.finish(await candidate.model.generate(request, (delta) => incoming.take(delta)));
  } catch (error) {
    await incoming.fail(error);
    throw error;
  }
}

/** An answer in the wrong form is rewritten with tools off, which lets any server enforce the schema. */
function toolChoiceOf(run: Run, owed: readonly Owed[]): ToolChoice {
  if (owed.length > 0) return choiceFor(run, owed);
  return run.thread.run.turnedDown === "output" && run.agent.specs.length > 0 ? "none" : clientsChoice(run);
}
