import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { placeModel } from "../../agent-file/format.ts";
import { messageOf, throwFaults } from "../../base/errors.ts";
import { shellWords } from "../../base/text.ts";
import { packageOf, parsePackageId } from "../../models/ai-sdk/names.ts";
import { FOLDER } from "../../models/ai-sdk/provider.ts";
import { CHECKPOINTS, DEFAULT_MODEL, describeSize } from "../../models/local/checkpoints.ts";
import { checkModel, verifyModel } from "../../models/resolve.ts";
import { EXIT, usageError } from "../exit.ts";
import { commandLine } from "../invocation.ts";
import { agentYaml, GITIGNORE, HOSTED, QUESTION, RULE_TESTS, TOOLS_TS } from "../starter.ts";
import { oneLine, out } from "../terminal.ts";

const ENGINE = "node-llama-cpp@3.21.1";

const PACKAGE = fileURLToPath(new URL("../../..", import.meta.url));
const SCHEMA = "agent.schema.json";

export async function init(folder: string, options: { model?: string }): Promise<number> {
  const chosen = options.model ?? Object.entries(HOSTED).find(([key]) => process.env[key])?.[1];
  const model = placeModel(chosen ?? `local:${DEFAULT_MODEL}`, ".");
  throwFaults(checkModel(model, ["--model"]));
  await writeProject(folder, model);

  out.line(`\nThe model is ${out.bold(oneLine(model))}.`);
  const checkpoint = CHECKPOINTS.get(model.replace(/^local:/, ""));
  if (checkpoint) out.line(`It runs on this machine. Its first run makes ${describeSize(checkpoint)}.`);
  if (!chosen) {
    out.line(
      'No key is set. For a hosted model, put a key such as OPENAI_API_KEY in .env, and change "model" in agent.yaml.',
    );
  }
  const steps = [
    ...(resolve(folder) === resolve(".") ? [] : [shellWords(["cd", folder])]),
    ...(model.startsWith("local:") ? installEngine(folder) : []),
    ...(await installProvider(model, folder)),
    commandLine(["check", "agent.yaml"], folder),
    commandLine(["test", "agent.yaml"], folder),
    commandLine(["run", "agent.yaml", QUESTION], folder),
  ];
  out.line(`\nNext:\n${steps.map((step) => `  ${out.cyan(step)}`).join("\n")}`);
  return EXIT.done;
}

async function writeProject(folder: string, model: string): Promise<void> {
  const exists = (name: string): boolean => existsSync(join(folder, name));
  // An installed copy of the schema stays current.
  const schema = [`node_modules/bylaw/${SCHEMA}`].find(exists) ?? SCHEMA;
  const essential = {
    "agent.yaml": agentYaml(model, `./${schema}`),
    "tools.ts": TOOLS_TS,
    "rules.test.yaml": RULE_TESTS,
  };
  const taken = Object.keys(essential).find(exists);
  if (taken)
    throw usageError(
      `${join(folder, taken)} already exists, so nothing was written. Name a new folder: bylaw init my-agent`,
    );

  await mkdir(folder, { recursive: true }).catch((error: unknown) => {
    throw usageError(`Cannot make the folder ${folder}: ${messageOf(error)}`);
  });
  const files = { ...essential, ".gitignore": GITIGNORE, [schema]: await readFile(join(PACKAGE, SCHEMA), "utf8") };
  for (const [name, text] of Object.entries(files).filter(([name]) => !exists(name))) {
    await writeFile(join(folder, name), text, { flag: "wx" });
    out.line(`${out.green("✓")} ${oneLine(join(folder, name))}`);
  }
}

/** An agent file finds its provider package from its own folder. */
async function installProvider(model: string, folder: string): Promise<string[]> {
  const specifier = parsePackageId(model)?.specifier;
  if (!specifier || (await verifyModel({ id: model, [FOLDER]: folder }, [])).length === 0) return [];
  return [shellWords(["npm", "install", packageOf(specifier)])];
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
