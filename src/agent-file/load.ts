// From an agent file to checked options, and from those to an agent.
import { dirname, resolve } from "node:path";
import { BylawError, DefinitionError, describeFault, type Fault, messageOf, type Path } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { agent } from "../index.ts";
import { checkDefinition } from "../run/definition.ts";
import type { Agent, AgentOptions, Tools } from "../run/options.ts";
import { runtimeOf } from "../run/runtime.ts";
import { FileError, type FileFault, readDataFile } from "./document.ts";
import { expandEnvironment } from "./environment.ts";
import { type FileOptions, fileShape, placeModels, placeStore } from "./format.ts";
import { importDefault, isModule } from "./modules.ts";
import { closeTools, loadSource, type Source } from "./sources.ts";
import { openStore } from "./store.ts";

/** An agent file, read and checked. Its tools are loaded and their servers run, but no model has been made. */
export type AgentFile = {
  options: AgentOptions;
  /** The file's `store`: a SQLite path or a Postgres URL. */
  store?: string;
  /** Which results in chat logs and gateway traffic mean failure. */
  toolErrors?: RegExp;
  /** Variables that a run would need, and that are not set. */
  unset: readonly FileFault[];
  /** Makes the models, so it needs their keys. Closing the agent closes the file's tools. */
  createAgent(overrides?: Partial<AgentOptions>): Promise<Agent>;
  /** Stops the tools' servers, where no agent was made. */
  close(): Promise<void>;
};

export type ReadOptions = {
  /** In place of the file's own options. Paths in them are left as they are. */
  overrides?: Partial<AgentOptions>;
  /** "check" lets variables be unset. "rules", for callers that ask no model, also lets `model` be left out. */
  purpose?: "run" | "check" | "rules";
};

/**
 * The agent in a YAML or JSON file, or the default export of a module. `overrides` replace the file's options.
 * A faulty file throws an error with a line for each fault: `file:line:column: message`.
 */
export async function loadAgent(path: string, overrides: Partial<AgentOptions> = {}): Promise<Agent> {
  return (await readAgentFile(path, { overrides })).createAgent();
}

export async function readAgentFile(path: string, how: ReadOptions = {}): Promise<AgentFile> {
  const overrides = Object.fromEntries(Object.entries(how.overrides ?? {}).filter(([, value]) => value !== undefined));
  return isModule(path) ? readModule(path, overrides) : readData(path, overrides, how.purpose ?? "run");
}

async function readModule(path: string, overrides: Partial<AgentOptions>): Promise<AgentFile> {
  const exported = await importDefault(path);
  if (!isObject(exported) || typeof exported.resumeStream !== "function") {
    throw new BylawError("invalid_definition", `${path} must export an agent: export default agent({ ... }).`);
  }
  const original = exported as Agent;
  const options = { ...runtimeOf(original).options, ...overrides };
  return {
    options,
    unset: [],
    createAgent: async (more) => agent({ ...options, ...more }),
    close: () => original.close(),
  };
}

async function readData(
  path: string,
  overrides: Partial<AgentOptions>,
  purpose: ReadOptions["purpose"],
): Promise<AgentFile> {
  const data = await readDataFile(path);
  const origins = new Map<string, number>();
  const written = isObject(data.value) ? data.value : {};
  // A key with nothing after it is as good as absent.
  const { value, unset, redact } = expandEnvironment(
    Object.fromEntries(Object.entries(written).filter(([key, each]) => each !== null && !(key in overrides))),
  );
  const place = (fault: Fault): FileFault => {
    const source =
      fault.path[0] === "tools" && typeof fault.path[1] === "string" ? origins.get(fault.path[1]) : undefined;
    return data.locate(
      source === undefined ? fault : { ...fault, path: ["tools", source] },
      redact(describeFault(fault)),
    );
  };
  const refuse = (faults: readonly Fault[]): void => {
    const own = faults.filter((fault) => !(String(fault.path[0]) in overrides));
    if (own.length > 0) throw new FileError(own.map(place));
    if (faults.length > 0) throw new DefinitionError(faults);
  };
  if (!isObject(data.value))
    refuse([{ path: [], message: "An agent file is a mapping of options, such as: model: openai:gpt-5.5" }]);
  if (purpose === "run") refuse(unset);

  const folder = dirname(path);
  const { $schema: _editor, tools: sources, store, toolErrors, ...rest } = value as FileOptions;
  const formatFaults = fileShape(value, []);
  const unknownKeys = formatFaults
    .filter((fault) => fault.atKey && fault.path.length === 1)
    .map((fault) => fault.path[0]);
  if (formatFaults.length > unknownKeys.length) refuse(formatFaults);
  const { tools, faults: toolFaults } = await loadTools(sources ?? [], folder, origins);
  const known = Object.fromEntries(Object.entries(rest).filter(([key]) => !unknownKeys.includes(key)));
  const options = { ...placeModels(known, folder), tools, ...overrides } as AgentOptions;

  const closingOnError = async <T>(work: () => T | Promise<T>): Promise<T> => {
    try {
      return await work();
    } catch (error) {
      await closeTools(tools);
      if (error instanceof DefinitionError) refuse(error.faults);
      throw error;
    }
  };
  await closingOnError(() => {
    // Without their tools, rules would only report names as unknown.
    if (toolFaults.length > 0)
      refuse([...formatFaults, ...toolFaults, ...unset.filter((fault) => fault.path[0] === "tools")]);
    const excused = (fault: Fault): boolean =>
      unset.some(({ path }) => samePath(path, fault.path)) ||
      (purpose === "rules" && fault.path.length === 0 && fault.message.startsWith('"model"'));
    refuse([...formatFaults, ...checkDefinition(options).filter((fault) => !excused(fault))]);
  });

  const location = store === undefined ? undefined : placeStore(store, folder);
  return {
    options,
    store: location,
    toolErrors: toolErrors === undefined ? undefined : new RegExp(toolErrors),
    unset: unset.map(place),
    createAgent: (more = {}) =>
      closingOnError(async () => {
        refuse(unset);
        return agent({
          ...options,
          ...more,
          store: more.store ?? options.store ?? (location ? await openStore(location) : undefined),
        });
      }),
    close: () => closeTools(tools),
  };
}

/** Loads all sources at once, and notes in `origins` which of them gave each tool. */
async function loadTools(
  sources: readonly Source[],
  folder: string,
  origins: Map<string, number>,
): Promise<{ tools: Tools; faults: Fault[] }> {
  const loads = await Promise.allSettled(sources.map((source) => loadSource(source, folder)));
  const loaded = loads.map((load) => (load.status === "fulfilled" ? load.value : {}));
  const errors = loads.map((load): unknown => (load.status === "rejected" ? load.reason : undefined));
  const faults = errors.flatMap((error, i) => (error === undefined ? [] : faultsOf(error, ["tools", i])));
  for (const [i, tools] of loaded.entries()) {
    for (const name of Object.keys(tools)) {
      const first = origins.get(name);
      if (first === undefined) origins.set(name, i);
      else
        faults.push({
          path: ["tools", i],
          message: `"${name}" also comes from tools[${first}]. Give one source a "prefix", or leave the tool out with "only".`,
        });
    }
  }
  if (faults.length === 0) return { tools: Object.assign({}, ...loaded), faults };
  await Promise.all(loaded.map(closeTools));
  const elsewhere = errors.filter((error) => error instanceof FileError);
  if (elsewhere.length > 0) throw new FileError(elsewhere.flatMap((error) => error.faults));
  return { tools: {}, faults };
}

function faultsOf(error: unknown, source: Path): Fault[] {
  if (!(error instanceof DefinitionError)) return [{ path: source, message: messageOf(error) }];
  return error.faults.map((fault) => ({ ...fault, path: [...source, ...fault.path] }));
}

function samePath(a: Path, b: Path): boolean {
  return a.length === b.length && a.every((key, i) => key === b[i]);
}
