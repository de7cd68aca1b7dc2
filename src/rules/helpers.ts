// The helpers that Bylaw adds to CEL. Function rules get the same ones.
import type { CallRecord } from "../log/history.ts";
import { type Builtin, builtin } from "./builtin.ts";
import type { Catalog } from "./catalog.ts";
import { COMPUTATIONS } from "./computations.ts";
import { isExposed } from "./exposure.ts";
import { type Frame, MissingLookup } from "./frame.ts";
import { fresh } from "./fresh.ts";
import { Duration, expect, is, type Kind, type Value, type ValueMap } from "./values.ts";

const TOOLS = ["string", "list"] as const;

/** Throws on an unknown name, which would otherwise look like a tool that was never called. */
function labelsIn({ meter }: Frame, named: string | readonly Value[], catalog: Catalog): string[] {
  const list = is("list", named) ? named : [named];
  meter.spend(list.length);
  return list.map((each) => {
    const label = expect("string", each, "A tool's name");
    const fault = catalog.faultInName(label);
    if (fault) throw new Error(fault);
    return label;
  });
}

/** A group also has the undeclared tools in the history that belong to it. */
export function toolNames(frame: Frame, named: string | readonly Value[]): string[] {
  const { tools } = frame.setting;
  const labels = labelsIn(frame, named, tools);
  if (!labels.some((label) => tools.isGroup(label))) return labels;
  const known = new Set([...tools.names, ...frame.history.toolsCalled()]);
  frame.meter.spend(known.size * labels.length);
  return labels.flatMap((label) => [...known].filter((name) => tools.labelsOf(name).includes(label)));
}

/** A helper of the form `name(tools, argsMatch?)`. */
function callLookup(returns: Kind | "any", run: (frame: Frame, tools: string[], args: ValueMap) => Value): Builtin {
  return builtin({ takes: [TOOLS], optional: "map", returns }, (frame, tools, args = {}) =>
    run(frame, toolNames(frame, tools), args),
  );
}

/** A helper of the form `name(tools, fields)`. */
function objectLookup(returns: Kind, run: (frame: Frame, tools: string[], fields: ValueMap) => Value): Builtin {
  return builtin({ takes: [TOOLS, "map"], returns }, (frame, tools, fields) =>
    run(frame, toolNames(frame, tools), fields),
  );
}

function latest(frame: Frame, tools: string[], args: ValueMap): CallRecord {
  const call = frame.evidence.latest(tools, args);
  if (!call) throw new MissingLookup({ tools, args });
  return call;
}

/** The helpers whose first argument names the tools that they read. */
export const LOOKUPS: Readonly<Record<string, Builtin>> = {
  last: callLookup("any", (frame, tools, args) => latest(frame, tools, args).result ?? null),
  called: callLookup(
    "boolean",
    (frame, tools, args) => frame.evidence.latest(tools, args) !== undefined || frame.miss({ tools, args }),
  ),
  age: callLookup("duration", (frame, tools, args) => {
    const { tool, endedAt } = latest(frame, tools, args);
    if (endedAt === undefined) throw new Error(`It is not known when ${tool} was called.`);
    return Duration.ofMs(frame.moment.now - endedAt);
  }),
  results: callLookup("list", (frame, tools, args) =>
    frame.evidence.successes(tools, args).map((call) => call.result ?? null),
  ),
  count: callLookup(
    "number",
    (frame, tools, args) => frame.evidence.successes(tools, args).length || Number(frame.miss({ tools, args })),
  ),
  attempts: callLookup("number", (frame, tools, args) => frame.evidence.attempts(tools, args)),
  find: objectLookup("map", (frame, tools, fields) => {
    const found = frame.evidence.find(tools, fields);
    if (!found) throw new MissingLookup({ tools, fields });
    return found;
  }),
  found: objectLookup(
    "boolean",
    (frame, tools, fields) => frame.evidence.find(tools, fields) !== undefined || frame.miss({ tools, fields }),
  ),
};

export const HELPERS: Readonly<Record<string, Builtin>> = {
  ...LOOKUPS,
  seen: builtin({ takes: [["string", "number", "boolean", "null"]], returns: "boolean" }, (frame, leaf) =>
    frame.evidence.seen(leaf),
  ),
  said: builtin({ takes: [["string", "number"]], optional: "string", returns: "boolean" }, (frame, value, mode) => {
    frame.requireConversation("said");
    const { evidence } = frame;
    if (mode === undefined) return evidence.said(value);
    checkSaidMode(mode);
    return evidence.saidDigits(value);
  }),
  fresh: builtin({ takes: ["string"], optional: "map", returns: "any" }, (frame, tool, args = {}) =>
    fresh(frame, tool, args),
  ),
  exposed: builtin({ takes: [TOOLS], returns: "boolean" }, (frame, named) =>
    isExposed(frame, labelsIn(frame, named, frame.setting.tools.family)),
  ),
  ...COMPUTATIONS,
};

export function checkSaidMode(mode: string): void {
  if (mode !== "digits") throw new Error('The second argument of said() can only be "digits".');
}
