import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { throwFaults } from "../../base/errors.ts";
import { checkModel } from "../../models/resolve.ts";
import { EXIT, usageError } from "../exit.ts";
import { shellWords } from "../format.ts";
import { commandLine } from "../invocation.ts";
import { agentYaml, GITIGNORE, QUESTION, TOOLS_TS } from "../starter.ts";
import { oneLine, out } from "../terminal.ts";

/** The model to start with, by the key that is set. */
const HOSTED = {
  OPENAI_API_KEY: "openai:gpt-5.5",
  ANTHROPIC_API_KEY: "anthropic:claude-sonnet-5-5",
};
const EMBEDDED = "local:hf:Qwen/Qwen3-0.6B-GGUF/Qwen3-0.6B-Q8_0.gguf";
const ENGINE = "node-llama-cpp@3.21.1";

const PACKAGE = fileURLToPath(new URL("../../..", import.meta.url));
const SCHEMA = "agent.schema.json";

export async function init(folder: string, options: { model?: string }): Promise<number> {
  const model = options.model ?? Object.entries(HOSTED).find(([key]) => process.env[key])?.[1] ?? EMBEDDED;
  throwFaults(checkModel(model, ["--model"]));
  // An installed copy of the schema stays current.
  const installed = `node_modules/bylaw/${SCHEMA}`;
  const schema = existsSync(join(folder, installed)) ? installed : SCHEMA;
  const files = { "agent.yaml": agentYaml(model, `./${schema}`), "tools.ts": TOOLS_TS };
  const taken = Object.keys(files).find((name) => existsSync(join(folder, name)));
  if (taken)
    throw usageError(
      `${join(folder, taken)} already exists, so nothing was written. Name a new folder: bylaw init my-agent`,
    );

  await mkdir(folder, { recursive: true });
  const optional = { ".gitignore": GITIGNORE, [schema]: await readFile(join(PACKAGE, SCHEMA), "utf8") };
  for (const [name, text] of Object.entries({ ...files, ...optional })) {
    if (existsSync(join(folder, name))) continue;
    await writeFile(join(folder, name), text, { flag: "wx" });
    out.line(`${out.green("✓")} ${oneLine(join(folder, name))}`);
  }

  out.line(`\nThe model is ${out.bold(oneLine(model))}.`);
  if (model === EMBEDDED) out.line("No key is set, so it is a small one that runs here. Its first run downloads it.");
  const steps = [
    ...(resolve(folder) === resolve(".") ? [] : [shellWords(["cd", folder])]),
    ...(model.startsWith("local:") ? installEngine(folder) : []),
    commandLine(["check", "agent.yaml"], folder),
    commandLine(["run", "agent.yaml", QUESTION], folder),
  ];
  out.line(`\nNext:\n${steps.map((step) => `  ${out.cyan(step)}`).join("\n")}`);
  return EXIT.done;
}

/** The engine is an optional peer, so it must be installed beside this copy of Bylaw. */
function installEngine(from: string): string[] {
  try {
    import.meta.resolve("node-llama-cpp");
    return [];
  } catch {
    const [project = PACKAGE] = PACKAGE.split(`${sep}node_modules${sep}`);
    const prefix = relative(from, project);
    const place = existsSync(join(project, "package.json")) ? (prefix ? ["--prefix", prefix] : []) : ["--global"];
    return [shellWords(["npm", "install", ...place, ENGINE])];
  }
}
