// `include`: adds other files' `rules` and `let` to an agent file's, and remembers where each came from.
import { realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { type Fault, hasCode, type Path } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { anything, fields, listOf, object, type Shape, text } from "../base/shape.ts";
import { type DataFile, FileError, readDataFile } from "./document.ts";
import { shortPath } from "./read.ts";

type Part = { file: string; data: DataFile; value: Record<string, unknown> };

export type Merged = {
  value: Record<string, unknown>;
  /** The file that a fault in `value` was written in, and its path there. */
  originOf(fault: Fault): { data: DataFile; fault: Fault };
};

const SHARED = { include: listOf(text), rules: listOf(anything), let: object };
const includedFields = fields({ ...SHARED, name: text, description: text, $schema: anything });

/** Whatever else a file holds, such as principles, would be left out without a word. So that is a fault. */
const includedShape: Shape = (value, path) =>
  includedFields(value, path).map((fault) =>
    fault.atKey && !fault.message.includes("Did you mean")
      ? {
          ...fault,
          message: 'An included file may hold only "rules", "let" and "include". Move this to the agent file.',
        }
      : fault,
  );

/** A file's rules come after those that it includes. A file that is reached twice is added once. Throws a `FileError`. */
export async function withIncludes(file: string, data: DataFile, value: Record<string, unknown>): Promise<Merged> {
  const { include, ...rest } = value;
  if (include === undefined) return { value, originOf: (fault) => ({ data, fault }) };
  const root = { file, data, value };
  refuse(root, fields(SHARED)({ include, rules: rest.rules, let: rest.let }, []));
  const parts: Part[] = [];
  await gather(root, new Map([[await realpath(file), file]]), new Set(), parts);

  const rules = parts.flatMap((part) =>
    ((part.value.rules ?? []) as unknown[]).map((rule, index) => ({ part, rule, index })),
  );
  const lets = new Map<string, { part: Part; source: unknown }>();
  for (const part of parts) {
    for (const [name, source] of Object.entries(part.value.let ?? {})) {
      const other = lets.get(name)?.part.file;
      const message = `${other} also defines "${name}", and its rules would change with it. Rename one of them.`;
      if (other) refuse(part, [{ path: ["let", name], atKey: true, message }]);
      lets.set(name, { part, source });
    }
  }
  return {
    value: {
      ...rest,
      rules: rules.map(({ rule }) => rule),
      let: Object.fromEntries([...lets].map(([name, { source }]) => [name, source])),
    },
    originOf(fault) {
      const [section, key, ...within] = fault.path;
      const rule = section === "rules" ? rules[Number(key)] : undefined;
      if (rule) return { data: rule.part.data, fault: { ...fault, path: ["rules", rule.index, ...within] } };
      return { data: (section === "let" && lets.get(String(key))?.part.data) || data, fault };
    },
  };
}

/** `chain` has the files that lead to this one, by their real paths. */
async function gather(part: Part, chain: ReadonlyMap<string, string>, seen: Set<string>, parts: Part[]): Promise<void> {
  for (const [i, written] of ((part.value.include ?? []) as string[]).entries()) {
    const file = shortPath(resolve(dirname(part.file), written));
    // If it does not exist, reading it says so.
    const real = await realpath(file).catch(() => file);
    if (chain.has(real)) {
      const circle = [...chain.values(), file].slice([...chain.keys()].indexOf(real)).join(" → ");
      refuse(part, [
        { path: ["include", i], message: `These files include each other in a circle: ${circle}. Remove one include.` },
      ]);
    }
    if (seen.has(real)) continue;
    seen.add(real);
    await gather(await read(file, part, ["include", i]), new Map(chain).set(real, file), seen, parts);
  }
  parts.push(part);
}

async function read(file: string, from: Part, path: Path): Promise<Part> {
  const data = await readDataFile(file).catch((error) => {
    throw hasCode(error, "unreadable_file")
      ? new FileError([from.data.locate({ path, message: error.message })])
      : error;
  });
  const part = { file, data, value: isObject(data.value) ? withoutEmpty(data.value) : {} };
  refuse(part, includedShape(part.value, []));
  if (!Object.keys(SHARED).some((key) => key in part.value)) {
    refuse(part, [
      { path: [], message: 'An included file is a mapping with "rules", "let" or "include". This one has none.' },
    ]);
  }
  return part;
}

/** A key with no value counts as absent. */
export function withoutEmpty(value: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(value).filter(([, each]) => each !== null));
}

function refuse({ data }: Part, faults: readonly Fault[]): void {
  if (faults.length > 0) throw new FileError(faults.map((fault) => data.locate(fault)));
}
