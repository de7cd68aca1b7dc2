// Every command's arguments and help. The code of a command is in commands/, and is loaded only when it runs.
import { createRequire } from "node:module";
import { Command, InvalidArgumentError, Option } from "commander";

/** A command gets its arguments, then its options, and gives its exit code. */
type Handler = (...args: never[]) => Promise<number>;

export function createProgram(setExitCode: (code: number) => void): Command {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const program = new Command("bylaw")
    .description("Run tool-calling agents whose rules hold, whatever the model does.")
    .version(version)
    .exitOverride()
    .addHelpText(
      "after",
      `${examples("init my-agent", 'run agent.yaml "Where is order 1042?"', "help run")}\n${EXIT_CODES}`,
    );

  const command = (usage: string, summary: string, load: () => Promise<Handler>, ...shown: string[]): Command =>
    program
      .command(usage)
      .description(summary)
      .addHelpText("after", examples(...shown))
      .action(async (...args) => setExitCode(await (await load())(...(args as never[]))));

  command(
    "check <file>",
    "find the faults in an agent file and its rules; needs no key",
    async () => (await import("./commands/check.ts")).check,
    "check agent.yaml",
  );

  return program;
}

const EXIT_CODES = `
Exit codes:
  0 done or clean, 1 any other ending or breaches found, 2 wrong usage or a faulty file,
  3 paused, 130 interrupted`;

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  bylaw ${line}`).join("\n")}`;
}

function dbOption(): Option {
  return new Option("--db <path-or-url>", "a SQLite file or a Postgres URL (default: .bylaw/runs.db)").env("BYLAW_DB");
}

function modelOption(): Option {
  return new Option("--model <provider:id>", "use this model in place of the file's");
}

function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function positiveInteger(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(value);
}
