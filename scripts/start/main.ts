// `npm start [-- TEXT]`: runs an example on the best model at hand, and says which that is.
// With --record, it also keeps the model's replies, to be replayed where there is no model.
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { loadAgent } from "../../src/agent-file/index.ts";
import { BylawError } from "../../src/base/errors.ts";
import { loadDotenv } from "../../src/cli/dotenv.ts";
import { exitCodeFor } from "../../src/cli/exit.ts";
import { conclude, follow } from "../../src/cli/follow.ts";
import { clean, err } from "../../src/cli/terminal.ts";
import type { Model } from "../../src/models/model.ts";
import { chooseModel } from "./choose.ts";
import { readRecording, recorder, replayer } from "./recording.ts";

const EXAMPLE = "examples/text-tools/agent.yaml";
const INPUT = "Hello, world!";
const HOW_TO_GO_LIVE =
  "For a live model, set a key such as OPENAI_API_KEY or ANTHROPIC_API_KEY, or BYLAW_MODEL=local:/path/to/model.gguf.";

async function main(): Promise<number> {
  const { values, positionals } = parseArgs({ options: { record: { type: "boolean" } }, allowPositionals: true });
  if (statSync(".env", { throwIfNoEntry: false })?.isFile()) await loadDotenv(".env");
  const input = positionals.join(" ") || INPUT;
  const choice = await chooseModel((why) => err.line(err.dim(clean(why))));
  if (!choice) {
    if (values.record || positionals.length > 0) throw new BylawError("no_model", `No model. ${HOW_TO_GO_LIVE}`);
    return replay();
  }
  err.line(`${err.bold("Live model:")} ${clean(choice.description)}`);
  if (!values.record) return runExample(choice.model, input);
  const { model, save } = recorder(choice.model, input);
  const code = await runExample(model, input);
  if (code === 0) await save();
  return code;
}

async function replay(): Promise<number> {
  const recording = await readRecording();
  err.line(`${err.bold("This is a replay: no model is running.")} Its reply was recorded from ${recording.model}.`);
  err.line(`The rules and tools run live. ${HOW_TO_GO_LIVE}`);
  return runExample(replayer(recording), recording.input);
}

async function runExample(model: Model, input: string): Promise<number> {
  err.line(`${err.bold("Example:")} ${EXAMPLE}, on ${clean(JSON.stringify(input))}\n`);
  // The task needs no thought, which is slow on a CPU. The limit cuts short a small model that rambles.
  const settings = { temperature: 0, reasoning: "none", maxTokens: 256 } as const;
  const file = fileURLToPath(new URL(`../../${EXAMPLE}`, import.meta.url));
  const agent = await loadAgent(file, model.id.startsWith("local:") ? { model, settings } : { model });
  try {
    return conclude(await follow(agent, (signal) => agent.stream(input, { signal }), {}), undefined);
  } finally {
    await agent.close();
  }
}

process.exitCode = await main().catch((error) => {
  if (!(error instanceof BylawError)) throw error;
  err.line(`${err.red("error:")} ${clean(error.message)}`);
  return exitCodeFor(error);
});
