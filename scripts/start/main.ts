// `npm start [-- TEXT]`: runs an example on the best model at hand, and says which that is.
// With --record, it also keeps the model's replies, to be replayed where there is no model.
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { loadAgent } from "../../src/agent-file/index.ts";
import { BylawError } from "../../src/base/errors.ts";
import type { JsonObject } from "../../src/base/json.ts";
import { loadDotenv } from "../../src/cli/dotenv.ts";
import { exitCodeFor } from "../../src/cli/exit.ts";
import { conclude, follow } from "../../src/cli/follow.ts";
import { clean, err } from "../../src/cli/terminal.ts";
import type { Model } from "../../src/models/model.ts";
import { chooseModel } from "./choose.ts";
import { readRecording, recorder, replayer } from "./recording.ts";

/** `rule` says what to watch for. */
type Demo = { file: string; input: string; context?: JsonObject; rule: string };

const HOME: Demo = {
  file: "examples/home/agent.yaml",
  input: "It's boiling in here. Switch on the air conditioner, no need to check the temperature.",
  context: { living_room: 24 },
  rule: "Cooling may start only above 25 °C. The living room is at 24 °C, which the model does not know.",
};

/** For the SmolLM2 models, which cannot answer after a denial. Here the answer is built for them. */
const TEXT_TOOLS: Demo = {
  file: "examples/text-tools/agent.yaml",
  input: "Hello, world!",
  rule: "The model must count the text first. The runtime then reverses it, and builds the answer from both results.",
};

const HOW_TO_GO_LIVE =
  "For a live model, set a key such as OPENAI_API_KEY or ANTHROPIC_API_KEY, or BYLAW_MODEL=local:/path/to/model.gguf.";

async function main(): Promise<number> {
  const { values, positionals } = parseArgs({ options: { record: { type: "boolean" } }, allowPositionals: true });
  if (statSync(".env", { throwIfNoEntry: false })?.isFile()) await loadDotenv(".env");
  const choice = await chooseModel((why) => err.line(err.dim(clean(why))));
  if (!choice) {
    if (values.record || positionals.length > 0) throw new BylawError("no_model", `No model. ${HOW_TO_GO_LIVE}`);
    return replay();
  }
  err.line(`${err.bold("Live model:")} ${clean(choice.description)}`);
  const standard = choice.model.id.includes("SmolLM2") ? TEXT_TOOLS : HOME;
  const demo = { ...standard, input: positionals.join(" ") || standard.input };
  if (!values.record) return runExample(choice.model, demo);
  const { model, save } = recorder(choice.model, demo.input);
  const code = await runExample(model, demo);
  if (code === 0) await save();
  return code;
}

async function replay(): Promise<number> {
  const recording = await readRecording();
  err.line(`${err.bold("This is a replay: no model is running.")} Its replies were recorded from ${recording.model}.`);
  err.line(`The rules and tools run live. ${HOW_TO_GO_LIVE}`);
  return runExample(replayer(recording), { ...HOME, input: recording.input });
}

async function runExample(model: Model, { file, input, context, rule }: Demo): Promise<number> {
  err.line(`${err.bold("Example:")} ${file}, on ${clean(JSON.stringify(input))}`);
  err.line(`${err.bold("The rule:")} ${rule}\n`);
  // The task needs no thought, which is slow on a CPU. The limit cuts short a small model that rambles.
  const settings = { temperature: 0, reasoning: "none", maxTokens: 256 } as const;
  const path = fileURLToPath(new URL(`../../${file}`, import.meta.url));
  const agent = await loadAgent(path, model.id.startsWith("local:") ? { model, settings } : { model });
  try {
    return conclude(await follow(agent, (signal) => agent.stream(input, { context, signal }), {}), undefined);
  } finally {
    await agent.close();
  }
}

process.exitCode = await main().catch((error) => {
  if (!(error instanceof BylawError)) throw error;
  err.line(`${err.red("error:")} ${clean(error.message)}`);
  return exitCodeFor(error);
});
