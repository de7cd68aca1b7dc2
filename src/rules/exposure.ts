// `exposed()`: whether a tool's output has been put before the model. It follows tools, and not the values they gave.
import type { CallRecord } from "../log/history.ts";
import { EFFECTS, type Toolbox } from "../tools/toolbox.ts";
import type { Frame } from "./frame.ts";

/** An error's text may come from a stranger as well as a result may. */
function showsOutput({ started, outcome }: CallRecord): boolean {
  return started && (outcome === "ok" || outcome === "error" || outcome === "unknown");
}

/** A model writes all the calls of a reply before it sees the result of any, so those do not count. */
export function isExposed({ moment, setting, meter }: Frame, wanted: readonly string[]): boolean {
  const { history, reply, before } = moment;
  const end = reply?.firstCall ?? before;
  const matches = (labels: readonly string[] = []): boolean => labels.some((label) => wanted.includes(label));
  if (matches(history.run.exposed)) return true;

  // A sub-agent's tool may have got its tag since. Where the log does not say what one saw, it may have seen anything.
  const passesOn = ({ tool, exposed }: CallRecord): boolean =>
    (setting.tools.get(tool)?.within ?? []).some(
      (inner) => matches(inner.labels) && (exposed?.includes(inner.name) ?? true),
    );
  return history.calls.some((call) => {
    meter.spend(1);
    if (call.position >= end || call.withheld === "call") return false;
    return (
      matches(call.exposed) || (showsOutput(call) && (matches(setting.tools.labelsOf(call.tool)) || passesOn(call)))
    );
  });
}

/** The labels of the tools whose output the model has seen from these calls, for another agent's log. */
export function exposureOf(calls: readonly CallRecord[], tools: Toolbox): string[] {
  const labels = new Set<string>();
  for (const call of calls.filter(({ withheld }) => withheld !== "call")) {
    const tool = tools.get(call.tool);
    const own = showsOutput(call) ? (tool?.labels ?? [call.tool, EFFECTS]) : [];
    const passedOn = call.exposed ?? (showsOutput(call) ? labelsWithin(tool?.subTools) : []);
    for (const label of [...own, ...passedOn]) labels.add(label);
  }
  return [...labels];
}

function labelsWithin(tools: Toolbox | undefined): string[] {
  return [...(tools?.values() ?? [])].flatMap(({ labels, subTools }) => [...labels, ...labelsWithin(subTools)]);
}
