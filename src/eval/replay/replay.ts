// Walks a stored run and takes each of the loop's decisions again, with today's rules and the logged clock.
// The log stands in for the model, the tools, the reviewer and the people who approved.
import { equal, type Json } from "../../base/json.ts";
import type { LogEvent } from "../../log/events.ts";
import { Thread } from "../../log/thread.ts";
import type { Owed } from "../../rules/rulebook.ts";
import type { Definition } from "../../run/definition.ts";
import { owedCalls } from "../../run/duties.ts";
import type { Standing } from "../../run/run.ts";
import { replayAnswer, replayBuiltAnswer } from "./answer.ts";
import { replayCalls } from "./calls.ts";
import { type Change, Findings } from "./changes.ts";
import { type Step, splitRun } from "./steps.ts";

export type Replay = {
  run: string;
  changes: Change[];
  /** The model's replies. */
  replies: { replayed: number; stored: number };
  /** The reviewer's stored verdicts that were taken as they stand. */
  reused: number;
  /** Why the stored run can say no more, if today's would have gone another way. */
  stopped?: string;
};

/** `log` is the whole thread of the run `id`. Its earlier runs are history, as they were stored. */
export async function replayRun(agent: Definition, log: readonly LogEvent[], id: string): Promise<Replay> {
  const { past, steps } = splitRun(log, id);
  const run: Standing = { agent, thread: new Thread(past) };
  const findings = new Findings();
  for (const step of steps) {
    await replayStep(run, step, findings);
    if (findings.stopped) break;
  }
  const stored = steps.flatMap(({ events }) => events).filter(({ type }) => type === "model.replied").length;
  const { changes, reused, stopped } = findings;
  return { run: id, changes, replies: { replayed: run.thread.run.steps, stored }, reused, stopped };
}

async function replayStep(run: Standing, step: Step, findings: Findings): Promise<void> {
  const owed = replayDuties(run, step, findings);
  if (!owed) return;
  if (step.kind === "duties") return replayCalls(run, step, findings);

  const { agent, thread } = run;
  const built = owed.length === 0 && !thread.run.turnedDown ? agent.rules.output?.(thread, step.at) : undefined;
  if (step.kind === "answer") {
    await replayAnswer(run, step, { owed, built }, findings);
    for (const event of step.events) thread.apply(event);
  } else if (built && "value" in built) await replayBuiltAnswer(run, built, step.at, findings);
  else if (findings.parted) findings.stop(findings.parted);
  else await replayCalls(run, step, findings);
}

/** Gives what is left to the model, or nothing if the runtime would not go on as it did. */
function replayDuties(run: Standing, step: Step, findings: Findings): Owed[] | undefined {
  const owed = owedCalls(run);
  if ("error" in owed || step.kind === "stuck") {
    if ("error" in owed && step.kind !== "stuck") {
      findings.add({ subject: "duty" }, { verdict: "none" }, { verdict: "failed", message: owed.error.message });
      findings.stop("The run would end rejected.");
    } else if (!("error" in owed)) {
      findings.add({ subject: "duty" }, { verdict: "failed", message: reasonIn(step) }, { verdict: "none" });
      findings.stop("The run would go on, and nothing further is stored.");
    }
    return undefined;
  }

  const made = step.events.filter((event) => event.type === "call.proposed").filter(({ by }) => by === "runtime");
  const [added, dropped] = [onlyIn(owed.byRuntime, made), onlyIn(made, owed.byRuntime)];
  for (const { tool, args, rule } of added) {
    findings.add({ subject: "duty", tool, args }, { verdict: "none" }, { verdict: "owed", rule });
  }
  for (const { tool, args, rule } of dropped) {
    findings.add({ subject: "duty", tool, args }, { verdict: "owed", rule }, { verdict: "none" });
  }
  if (added.length > 0) findings.stop("The runtime would make a call of its own here, and no result is stored.");
  if (dropped.length > 0) findings.stop("The run would go on without a result that it had then.");
  return findings.stopped ? undefined : owed.byModel;
}

function reasonIn({ events: [event] }: Step): string | undefined {
  return event?.type === "run.ended" && "error" in event.ending ? event.ending.error.message : undefined;
}

type Wanted = { tool: string; args: Json };

function onlyIn<T extends Wanted>(calls: readonly T[], others: readonly Wanted[]): T[] {
  return calls.filter((call) => !others.some(({ tool, args }) => tool === call.tool && equal(args, call.args)));
}
