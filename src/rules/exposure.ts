// `exposed()`: whether a tool's output has been put before the model. It follows tools, and not the values they gave.
import type { CallRecord } from "../log/history.ts";
import { EFFECTS, type Toolbox } from "../tools/toolbox.ts";
import type { Frame } from "./frame.ts";

/** An error's text may come from a stranger as well as a result may. */
function showsOutput({ started, outcome, hidden }: CallRecord): boolean {
  return started && hidden !== "call" && (outcome === "ok" || outcome === "error" || outcome === "unknown");
}

/** A model writes all the calls of a reply before it sees the result of any, so those do not count. */
export function isExposed({ moment, setting, meter }: Frame, wanted: readonly string[]): boolean {
  const { history, reply, before } = moment;
  const end = reply?.firstCall ?? before;
  const matches = (labels: readonly string[] = []): boolean => labels.some((label) => wanted.includes(label));
  if (matches(history.run.exposed)) return true;

  for (const name of history.toolsCalled()) {
    const isWanted = matches(setting.tools.labelsOf(name));
    const within = setting.tools.get(name)?.within ?? [];
    if (!isWanted && within.length === 0) continue;
    // Where the log does not say what a sub-agent saw, it may have seen the output of any of its tools.
    const passesOn = ({ exposed }: CallRecord): boolean =>
      matches(exposed) || within.some((tool) => matches(tool.labels) && (exposed?.includes(tool.name) ?? true));
    for (const call of history.callsTo(name)) {
      meter.spend(1 + within.length);
      if (call.position < end && showsOutput(call) && (isWanted || passesOn(call))) return true;
    }
  }
  return false;
}

/** The labels of the tools whose output the model has seen from these calls, for another agent's log. */
export function exposureOf(calls: readonly CallRecord[], tools: Toolbox): string[] {
  const labels = new Set<string>();
  for (const call of calls.filter(showsOutput)) {
    const tool = tools.get(call.tool);
    for (const label of tool?.labels ?? [call.tool, EFFECTS]) labels.add(label);
    for (const label of call.exposed ?? labelsWithin(tool?.subTools)) labels.add(label);
  }
  return [...labels];
}

function labelsWithin(tools: Toolbox | undefined): string[] {
  return [...(tools?.values() ?? [])].flatMap(({ labels, subTools }) => [...labels, ...labelsWithin(subTools)]);
}
