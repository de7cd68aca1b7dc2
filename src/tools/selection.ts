// The options that choose among a source's tools and mark them, for MCP servers, modules and schemas alike.
import type { Fault, Path } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { listOf, recordOf, type Shape, text, wholeNumber } from "../base/shape.ts";
import { didYouMean } from "../base/text.ts";
import type { Tool } from "./tool.ts";
import { tagShape } from "./toolbox.ts";

/** Lists hold the source's own names for its tools, without `prefix`. */
export type Selection = {
  readOnly?: readonly string[];
  idempotent?: readonly string[];
  /** The tools that serve only rules. */
  hidden?: readonly string[];
  /** For each tag, the tools that have it. */
  tags?: Readonly<Record<string, readonly string[]>>;
  /** Leaves out the source's other tools. */
  only?: readonly string[];
  /** Put before each tool's name. */
  prefix?: string;
  /** For each call, in place of `limits.toolTimeoutMs`. */
  timeoutMs?: number;
};

const names = listOf(text);
const tags: Shape = (value, path) => [
  ...recordOf(names)(value, path),
  ...Object.keys(isObject(value) ? value : {}).flatMap((tag) => tagShape(tag, [...path, tag])),
];

export const SELECTION = {
  readOnly: names,
  idempotent: names,
  hidden: names,
  tags,
  only: names,
  prefix: text,
  timeoutMs: wholeNumber(1),
};

/** A fault for each name in the lists that is not `known`. */
export function unknownNames(
  selection: Selection,
  known: readonly string[],
  describe = (name: string): string => `there is no tool "${name}".${didYouMean(name, known)}`,
): Fault[] {
  const lists: [Path, readonly string[] | undefined][] = [
    ...(["only", "readOnly", "idempotent", "hidden"] as const).map((key): [Path, Selection["only"]] => [
      [key],
      selection[key],
    ]),
    ...Object.entries(selection.tags ?? {}).map(([tag, list]): [Path, Selection["only"]] => [["tags", tag], list]),
  ];
  return lists.flatMap(([path, list = []]) =>
    list.flatMap((name, i) => (known.includes(name) ? [] : [{ path: [...path, i], message: describe(name) }])),
  );
}

/** What the selection adds to one tool. `own` is the tags that the tool has already. */
export function marksOf(selection: Selection, name: string, own: readonly string[] = []): Partial<Tool> {
  const { timeoutMs } = selection;
  const flags = (["readOnly", "idempotent", "hidden"] as const).filter((flag) => selection[flag]?.includes(name));
  const added = Object.entries(selection.tags ?? {}).flatMap(([tag, list]) => (list.includes(name) ? tag : []));
  return {
    ...Object.fromEntries(flags.map((flag) => [flag, true])),
    ...(added.length > 0 && { tags: [own, added].flat() }),
    ...(timeoutMs !== undefined && { timeoutMs }),
  };
}
