// Finds the faults in calls of the helpers that name tools.
import type { Catalog } from "../catalog.ts";
import { freshFault } from "../fresh.ts";
import { type CheckContext, checkTexts, report, textOf } from "./check-context.ts";
import type { Node, NodeOf } from "./syntax.ts";
import { neverMatches } from "./type-errors.ts";
import * as types from "./types.ts";
import { ANY, type Type } from "./types.ts";

/** Returns the look-up's result type if the tools' schemas determine it. */
export function checkLookup(
  node: NodeOf<"call">,
  [first = ANY, fields = ANY]: Type[],
  context: CheckContext,
): Type | undefined {
  const { name } = node;
  const catalog = context.tools;
  const [named, match] = node.args as [Node, Node?];
  for (const label of (named.is === "list" ? named.items : [named]).map(textOf)) {
    if (label === undefined) context.reads();
    else for (const tool of catalog.select(label)) context.reads(tool);
  }
  const labels = checkLabels(named, first, catalog, context);
  const tools = labels.flatMap(({ text }) =>
    text === undefined ? [undefined] : catalog.select(text).map((each) => catalog.get(each)),
  );
  const result = types.union(tools.map((tool) => tool?.result ?? ANY));
  const isFind = name === "find" || name === "found";
  const matched = types.union(isFind ? [types.mapsWithin(result)] : tools.map((tool) => tool?.args ?? ANY));
  const label = `the ${isFind ? "results" : "arguments"} of ${types.textsOf(labels).join(" or ")}`;
  if (match) report(neverMatches(matched, label, fields), match, context);
  if (name === "results") return types.listOf(result);
  return name === "last" ? result : name === "find" ? matched : undefined;
}

export function checkExposed(node: NodeOf<"call">, first: Type, context: CheckContext): void {
  checkLabels(node.args[0] as Node, first, context.tools.family, context);
}

/** Returns the type of each name, tag or `$effects` that `node` gives. */
function checkLabels(node: Node, type: Type, catalog: Catalog, context: CheckContext): Type {
  const labels = type.flatMap((variant) => (variant.kind === "list" ? types.itemsOf([variant]) : variant));
  const checkLabel = (label: string): void => {
    const [fault, note] = [catalog.faultIn(label), catalog.noteOn(label)];
    if (fault) throw new Error(fault);
    if (note) context.note(note, node.at);
  };
  checkTexts(node, labels, checkLabel, context);
  return labels;
}

/** Returns the type of the tool's result. */
export function checkFresh(node: NodeOf<"call">, given: Type, context: CheckContext): Type {
  const [named, args] = node.args as [Node, Node?];
  const name = textOf(named);
  const fault =
    name === undefined
      ? 'fresh() needs the name of a tool in quotes, as in fresh("get_order", {"id": args.order}).'
      : freshFault(context.tools, name);
  if (fault) context.fault(fault, named.at);
  const tool = fault || name === undefined ? undefined : context.tools.own.get(name);
  if (!tool) return ANY;
  // A tool with no code is read from the history.
  if (tool.ready?.kind === "external") context.reads(tool.name);

  const misspelt = neverMatches(tool.args, `the arguments of ${name}`, given);
  report(misspelt, args ?? node, context);
  const areKnown = !args || given.every(({ isLiteral, kind }) => isLiteral && kind === "map");
  const written = args ? types.fieldNames(given) : [];
  const missing =
    areKnown && misspelt.length === 0 && types.requiredOf(tool.args).find((key) => !written.includes(key));
  if (missing)
    context.fault(`${name} needs "${missing}". Write fresh("${name}", {"${missing}": …}).`, (args ?? node).at);
  return tool.result;
}
