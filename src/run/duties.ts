// Sees that owed calls get made: by the runtime where it has every argument, else by the model.
import { clip } from "../base/text.ts";
import { type Failure, failure } from "../log/result.ts";
import type { CallState } from "../log/thread.ts";
import type { ToolChoice } from "../models/model.ts";
import type { Owed } from "../rules/rulebook.ts";
import { failedAfterActing } from "../tools/invoke.ts";
import type { Tool } from "../tools/tool.ts";
import { MAX_FAILURES } from "./limits.ts";
import type { Run, Standing } from "./run.ts";
import { Schedule } from "./schedule.ts";

/** What is owed now, or the ending if a duty can no longer be met. */
export function owedCalls({ agent, thread }: Standing): { byRuntime: Owed[]; byModel: Owed[] } | Failure {
  const all = agent.rules.owed(thread, Date.now());
  const tries = all.some((owed) => owed.complete) ? triesByDuty(thread.callsOf(thread.run)) : undefined;
  const byRuntime: Owed[] = [];
  const byModel: Owed[] = [];
  for (const owed of all) {
    const tried = (owed.complete && tries?.get(keyOf(owed))) || [];
    const tool = agent.tools.get(owed.tool)?.definition;
    const obstacle = owed.error ?? (tool ? obstacleIn(tried, tool) : `The request does not declare ${owed.tool}.`);
    if (obstacle) return failure("rejected", "duty_failed", `The duty "${owed.rule}" cannot be met. ${obstacle}`);
    // A schema that transforms can leave a duty looking unsettled by the very call that it asked for.
    if (tried.at(-1)?.outcome === "ok") continue;
    // A client runs only what a reply asks for, and providers that sign their replies reject an invented one.
    (owed.complete && tool?.run ? byRuntime : byModel).push(owed);
  }
  return { byRuntime, byModel };
}

function triesByDuty(calls: readonly CallState[]): Map<string, CallState[]> {
  const tries = new Map<string, CallState[]>();
  for (const call of calls.filter(({ by }) => by === "runtime")) {
    const key = keyOf(call.proposal);
    tries.set(key, [...(tries.get(key) ?? []), call]);
  }
  return tries;
}

function obstacleIn(tried: readonly CallState[], tool: Pick<Tool, "readOnly" | "idempotent">): string | undefined {
  const last = tried.at(-1);
  if (!last) return undefined;
  if (last.edited !== undefined) return `A person changed the arguments of its call of ${last.tool}.`;
  if (last.outcome === "ok") return undefined;
  if (last.outcome !== "error") return `Its call of ${last.tool} was ${last.outcome}: ${last.error}`;
  if (failedAfterActing(last) && !tool.readOnly && !tool.idempotent) return `${last.tool}: ${last.error}`;
  return tried.length < MAX_FAILURES ? undefined : `${last.tool} failed ${tried.length} times: ${last.error}`;
}

function keyOf({ rule, trigger, args }: { rule?: string; trigger?: string; args: unknown }): string {
  return JSON.stringify([rule, trigger, args]);
}

export function makeOwedCalls(run: Run, owed: readonly Owed[]): Schedule {
  const schedule = new Schedule(run);
  for (const { tool, args, rule, trigger } of owed) schedule.propose({ tool, args, by: "runtime", rule, trigger });
  schedule.open();
  return schedule;
}

/** Tells the model of each duty once. After that, only a reminder does. */
export function tellOfDuties(run: Run, owed: readonly Owed[]): void {
  const news = owed.filter((each) => !run.thread.run.told.has(keyOf(each)));
  if (news.length === 0) return;
  run.journal.record({ type: "note", reason: "duty", text: describeDuties(run, news), owed: news.map(keyOf) });
}

export function describeDuties(run: Run, owed: readonly Owed[]): string {
  const lines = owed.map(({ tool, args, message = "" }) => {
    const fixed = Object.keys(args).length > 0 ? ` with ${JSON.stringify(args)}` : "";
    return `Before you answer, call ${aliasOf(run, tool)}${fixed}. ${message}`.trimEnd();
  });
  return clip(lines.join("\n"), run.agent.limits.resultChars);
}

/** Forces an owed call. After a failed call any tool will do, since a look-up may have to come first. */
export function choiceFor(run: Run, owed: readonly Owed[]): ToolChoice {
  const { calls, run: state } = run.thread;
  if (calls.length > state.firstCall && calls.at(-1)?.outcome !== "ok") return "required";
  return owed.map(({ tool, args }) => ({ name: aliasOf(run, tool), args }));
}

function aliasOf(run: Run, tool: string): string {
  return run.agent.tools.get(tool)?.alias ?? tool;
}
