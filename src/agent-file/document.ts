// Reads a YAML or JSON file, and maps a path in its value to a line and column.
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parse,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
} from "yaml";
import { BylawError, describeFault, type Fault, messageOf } from "../base/errors.ts";
import { readText } from "./read.ts";

/** Lines and columns count from 1. */
export type FileFault = { file: string; line: number; column: number; message: string };

/** All the faults in a file, one per line, as `file:line:column: message`. */
export class FileError extends BylawError {
  override name = "FileError";
  readonly faults: readonly FileFault[];

  constructor(faults: readonly FileFault[]) {
    const sorted = faults.toSorted((a, b) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column);
    super("invalid_definition", sorted.map((f) => `${f.file}:${f.line}:${f.column}: ${f.message}`).join("\n"));
    this.faults = sorted;
  }
}

export type DataFile = {
  value: unknown;
  /** Finds a fault's line and column. If its path is not in the file, uses the nearest ancestor that is. */
  locate(fault: Fault, message?: string): FileFault;
};

/** `hasFreeData` is for a file in which any key may be right, so that no later check would notice a stray one. */
type ParseOptions = { hasFreeData?: boolean };

/** Throws a `FileError` for bad syntax. */
export async function readDataFile(file: string, options?: ParseOptions): Promise<DataFile> {
  return parseData(file, await readText(file), options);
}

/** A fault inside a YAML anchor is found again at each alias, so duplicates are removed. */
export function fileErrorOf({ locate }: DataFile, faults: readonly Fault[]): FileError {
  const byPlace = faults.map((fault) => [JSON.stringify(locate(fault, fault.message)), locate(fault)] as const);
  return new FileError([...new Map(byPlace.reverse()).values()]);
}

/** As `readDataFile`, for text that is at hand. */
export function parseData(file: string, text: string, options: ParseOptions = {}): DataFile {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, stringKeys: true });
  const at = (offset: number, message: string): FileFault => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line: Math.max(line, 1), column: Math.max(col, 1), message };
  };
  if (/^\s*```/.test(text)) throw new FileError([at(text.indexOf("`"), "Remove the Markdown fence around the file.")]);
  if (/^\s*\/\//.test(text)) throw new FileError([at(text.indexOf("/"), 'A comment starts with "#", not "//".')]);
  // One syntax error causes a cascade of others, so only the first is reported.
  const [first] = [...document.errors, ...document.warnings].sort((a, b) => a.pos[0] - b.pos[0]);
  if (first) throw new FileError([at(first.pos[0], explain(first))]);
  const misread = findMisread(document, options);
  if (misread) throw new FileError([at(startOf(misread.node), misread.message)]);
  try {
    return {
      // The library's default limit of 100 aliases is too low for a file of eval cases.
      value: document.toJS({ maxAliasCount: 10_000 }),
      locate: (fault, message = describeFault(fault)) => at(offsetOf(fault, document, text), message),
    };
  } catch (error) {
    throw new FileError([at(0, messageOf(error))]);
  }
}

const QUOTE_IT = "Put the whole value in single quotes.";

function explain({ code, message }: YAMLError): string {
  if (code === "TAG_RESOLVE_FAILED") return `YAML reads a leading "!" as a tag. ${QUOTE_IT}`;
  if (code === "BLOCK_AS_IMPLICIT_KEY")
    return `YAML reads ": " as the end of a key. Check the indentation, or quote the value.`;
  if (code === "MULTILINE_IMPLICIT_KEY") return 'Expected "key: value" here, with a plain space after the colon.';
  if (code === "MULTIPLE_DOCS") return 'The file holds several documents. Remove this "---".';
  const sentence = `${message.replace(/\.$/, "")}.`;
  return code === "BAD_ALIAS" || code === "BAD_SCALAR_START" ? `${sentence} ${QUOTE_IT}` : sentence;
}

/** Valid YAML that would not mean what its author wrote. */
function findMisread(document: Document, { hasFreeData }: ParseOptions): { node: Node; message: string } | undefined {
  let found: ReturnType<typeof findMisread>;
  visit(document, {
    Scalar(_key, node, ancestors) {
      if (node.tag === "!") found ??= { node, message: `YAML drops a leading "!". ${QUOTE_IT}` };
      if (typeof node.value === "number" && /^-?\d+$/.test(node.source ?? "") && !Number.isSafeInteger(node.value)) {
        found ??= { node, message: "This number is too long to keep exactly. Put it in quotes." };
      }
      if (
        typeof node.value !== "string" &&
        node.value !== null &&
        String(node.value) !== node.source &&
        isServerText(ancestors)
      ) {
        found ??= { node, message: `The server would get this as ${node.value}. Put it in quotes.` };
      }
    },
    Pair(_key, { key, value }) {
      if (hasFreeData && value === null && isNode(key)) {
        found ??= {
          node: key,
          message: "YAML reads this as a key with no value. In { }, quote text that has a comma.",
        };
      }
    },
    Alias(_key, node, ancestors) {
      const target = node.resolve(document);
      if (!target) found ??= { node, message: `No anchor is named "${node.source}". If this is text, quote it.` };
      else if (ancestors.includes(target)) found ??= { node, message: "An alias cannot be inside its own anchor." };
    },
  });
  return found;
}

/** Whether a value is under an MCP server's `args`, `env` or `headers`, which are passed on as text. */
function isServerText(ancestors: readonly unknown[]): boolean {
  const keys = ancestors.filter(isPair).map(({ key }) => String(key));
  return (
    keys[0] === "tools" && /^mcp(Servers)?$/.test(keys[1] ?? "") && keys.some((key) => /^(args|env|headers)$/.test(key))
  );
}

function offsetOf({ path, offset, atKey }: Fault, document: Document, text: string): number {
  let node: unknown = document.contents;
  for (const [depth, key] of path.entries()) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
    const child = isSeq(node) ? node.items[Number(key)] : pair?.value;
    if (pair && (!isNode(child) || (atKey && depth === path.length - 1))) return startOf(pair.key);
    if (!isNode(child)) return startOf(node);
    node = isAlias(child) ? child.resolve(document) : child;
  }
  return isScalar(node) && offset !== undefined ? offsetInScalar(node, offset, text) : startOf(node);
}

function startOf(node: unknown): number {
  return (isNode(node) ? node.range?.[0] : undefined) ?? 0;
}

/** Matches the source text of one character, including escapes, in each style of scalar. */
const SOURCE_CHAR = { QUOTE_DOUBLE: /\\(?:x.{2}|u.{4}|U.{8}|.)|./gs, QUOTE_SINGLE: /''|./gs, other: /./gs };

/**
 * Where the character at `offset` of a scalar's value was written. Folding and indentation change only white
 * space, so the value and its source have the same visible characters in the same order.
 */
function offsetInScalar({ type, range, value }: Scalar, offset: number, text: string): number {
  const [start = 0, end = 0] = range ?? [];
  const quoted = type === "QUOTE_DOUBLE" || type === "QUOTE_SINGLE";
  const from = quoted ? start + 1 : type === "PLAIN" ? start : text.indexOf("\n", start) + 1;
  let toSkip = countVisible(String(value).slice(0, offset));
  let afterLast = from;
  for (const { 0: written, index } of text
    .slice(from, quoted ? end - 1 : end)
    .matchAll(SOURCE_CHAR[quoted ? type : "other"])) {
    const visible = countVisible(written.length === 1 ? written : parse(`${text[start]}${written}${text[start]}`));
    if (visible > toSkip) return from + index;
    if (visible > 0) afterLast = from + index + written.length;
    toSkip -= visible;
  }
  return afterLast;
}

function countVisible(text: string): number {
  return text.replace(/\s/g, "").length;
}
