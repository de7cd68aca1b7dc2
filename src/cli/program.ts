// Every command's arguments and help. The code of a command is in commands/, and is loaded only when it runs.
import { Command, Option, type OptionValues } from "commander";
import { didYouMean } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { addAccessFlags } from "./flags/access.ts";
import {
  contextOption,
  dbOption,
  modelOption,
  nowOption,
  ownerOption,
  port,
  positiveInteger,
  principleOption,
  repeated,
  settingsOption,
  taskQueueOption,
  temporalOption,
  threadOption,
} from "./flags/common.ts";

/** Takes the command's arguments, then its options, and returns the exit code. */
type Handler = (...args: never[]) => Promise<number>;

export function createProgram(setExitCode: (code: number) => void): Command {
  const program = new Command("bylaw")
    .description("Run tool-calling agents whose rules hold, whatever the model does.")
    .version(VERSION)
    .exitOverride()
    .configureOutput({
      outputError: (text, write) => write(reworded(text)),
    })
    .addHelpText(
      "after",
      `${examples("init my-agent", 'run agent.yaml "Where is order 1042?"', "help run")}\n${EXIT_CODES}`,
    );

  const command = (
    usage: string,
    summary: string,
    load: (flags: OptionValues) => Promise<Handler>,
    ...shown: string[]
  ): Command =>
    program
      .command(usage)
      .description(summary)
      .addHelpText("after", examples(...shown))
      .action(async function (...args) {
        const handler = await load(this.opts());
        setExitCode(await handler(...(args as never[])));
      });

  command(
    "init",
    "write a small working project",
    async () => (await import("./commands/init.ts")).init,
    "init",
    "init my-agent --model ollama:qwen3",
  )
    .argument("[folder]", "where to write it", ".")
    .option("--model <provider:id>", "the project's model (default: by the keys that are set)");

  command(
    "run <file> [input]",
    "run an agent once; the answer goes to stdout, progress to stderr",
    async () => (await import("./commands/run.ts")).run,
    'run agent.yaml "Where is order 1042?"',
    `run agent.yaml "Refund it." --thread ada --context '{"customer": 7}'`,
    'run agent.yaml "What is the total?" --attach invoice.pdf',
    "run agent.yaml --model ollama:qwen3 --json < question.txt",
    `run agent.yaml "Hello" --settings '{"temperature": 0, "reasoning": "none"}'`,
  )
    .addOption(modelOption())
    .addOption(settingsOption())
    .addOption(principleOption())
    .addOption(contextOption())
    .addOption(threadOption())
    .addOption(ownerOption())
    .option("--attach <file>", "send an image or a PDF with the input; repeatable", repeated)
    .addOption(dbOption())
    .addOption(temporalOption("hand the run to the workers of this Temporal server, and follow it"))
    .addOption(taskQueueOption())
    .option("--json", "print the whole result as JSON");

  command(
    "chat <file>",
    "hold a conversation, with confirmations and approvals in place",
    async () => (await import("./commands/chat.ts")).chat,
    "chat agent.yaml",
    "chat agent.yaml --thread ada",
  )
    .addOption(modelOption())
    .addOption(settingsOption())
    .addOption(principleOption())
    .addOption(contextOption())
    .addOption(threadOption())
    .addOption(ownerOption())
    .addOption(dbOption());

  command(
    "check <file>",
    "find the faults in an agent file and its rules; needs no key",
    async () => (await import("./commands/check.ts")).check,
    "check agent.yaml",
    "check agent.yaml --strict",
  ).option("--strict", "exit with 1 if there is a warning");

  command(
    "test <file> [tests...]",
    "run tests of an agent's rules, by default rules.test.yaml beside it; runs no model and no tool",
    async () => (await import("./commands/test.ts")).test,
    "test agent.yaml",
    "test agent.yaml refunds.test.yaml mail.test.yaml --junit report.xml",
  ).option("--junit <file>", "also write a JUnit report");

  command(
    "login <file-or-url> [server]",
    "log in to an agent file's remote MCP servers, or to one by its URL",
    async () => (await import("./commands/login.ts")).login,
    "login agent.yaml",
    "login agent.yaml tickets",
    "login https://mcp.example.com/mcp --client-id my-app --redirect-uri http://127.0.0.1:8765/callback",
  )
    .option("--scope <scopes>", "what to ask for, with spaces between (default: what the server asks for)")
    .option("--client-id <id>", "a client that is registered already (env for its secret: BYLAW_CLIENT_SECRET)")
    .option("--redirect-uri <url>", "where the browser comes back to (default: a free port of 127.0.0.1)");

  command(
    "logout <file-or-url> [server]",
    "revoke and delete the logins to remote MCP servers",
    async () => (await import("./commands/login.ts")).logout,
    "logout agent.yaml",
    "logout https://mcp.example.com/mcp",
  );

  command(
    "audit <file> <logs...>",
    "try an agent's rules on conversations that already happened; runs no tool and needs no key",
    async ({ test }) =>
      test === undefined
        ? (await import("./commands/audit.ts")).audit
        : (await import("./commands/audit-test.ts")).auditTest,
    "audit agent.yaml chats.jsonl",
    "audit agent.yaml logs/*.json --now 2024-05-15T15:00:00Z --json",
    "audit agent.yaml chats.jsonl --test chat-7:2 >> rules.test.yaml",
  )
    .addOption(nowOption())
    .option("--judge", "also put judge rules to the reviewer model")
    .option("--coverage <file>", "also write each rule's counts as JSON")
    .addOption(
      new Option("--test <conversation:call>", "print only this call, as a rule test").conflicts([
        "judge",
        "coverage",
        "json",
      ]),
    )
    .option("--json", "print a line of JSON for each breach");

  command(
    "diff <old> <new> [logs...]",
    "list the verdicts that differ between two agent files, on chat logs or on every stored run",
    async () => (await import("./commands/diff.ts")).diff,
    "diff agent.yaml stricter.yaml chats.jsonl",
    "diff agent.yaml stricter.yaml --db .bylaw/runs.db --json",
  )
    .option("--db <path-or-url>", "a SQLite file or a Postgres URL (default with no logs: BYLAW_DB, or .bylaw/runs.db)")
    .addOption(nowOption())
    .option("--json", "print a line of JSON for each difference");

  command(
    "eval <file> <cases>",
    "run a file of cases on one or more models, and score them; the tools really run",
    async () => (await import("./commands/eval.ts")).evalCases,
    "eval agent.yaml cases.yaml -k 5 --junit report.xml",
    "eval agent.yaml cases.yaml --model openai:gpt-5.5 --model ollama:qwen3",
    "eval agent.yaml cases.yaml --prompt rules.txt --without-rules",
  )
    .option("--model <provider:id>", "use this model in place of the file's; repeatable", repeated)
    .option("-k <count>", "runs of each case, all of which must pass", positiveInteger, 1)
    .option("--case <name>", "run only this case; repeatable", repeated)
    .option("--prompt <file>", "add this text to the instructions; repeat it to compare prompts", repeated)
    .option("--without-rules", "also run with the rules off, to compare; tools then run unguarded")
    .addOption(settingsOption())
    .option("--concurrency <count>", "runs at once", positiveInteger, 1)
    .option("--junit <file>", "also write a JUnit report")
    .option("--json", "print the scores and every run as JSON");

  command(
    "replay <run> [file]",
    "show what today's rules would change in a stored run; calls no model and no tool",
    async () => (await import("./commands/replay.ts")).replay,
    "replay RUN",
    "replay RUN stricter.yaml --json",
  )
    .addOption(dbOption())
    .option("--json", "print the changes as JSON");

  command(
    "resume <run>",
    "go on with a paused or interrupted run",
    async () => (await import("./commands/resume.ts")).resume,
    "resume RUN --approve call_2",
    "resume RUN --approve call_2 --by ada --role finance",
    'resume RUN --deny call_2 --reason "Ask for a receipt first."',
    `resume RUN --edit 'call_2={"amount": 40}'`,
    `resume RUN --result 'call_3={"sent": true}'`,
  )
    .option("--confirm <call>", "say yes to a call's question, as the user", repeated)
    .option("--approve <call>", "let a call run", repeated)
    .option("--edit <call=json>", "let a call run with other arguments", repeated)
    .option("--deny <call>", "refuse a call", repeated)
    .option("--reason <text>", "what the model is told about the denials")
    .option("--result <call=json>", "a call with an unknown outcome worked, and gave this", repeated)
    .option("--error <call=text>", "a call with an unknown outcome failed", repeated)
    .option("--retry <call>", "run a call with an unknown outcome again", repeated)
    .option("--strict", "refuse an edit that the rules would deny, a result that does not fit, or a late decision")
    .option("--by <name>", "who decided (default: your user name)")
    .option("--role <role>", "a role that the approver has; repeatable", repeated)
    .option("--file <file>", "the agent file, if it is not where the run started from")
    .addOption(modelOption())
    .addOption(settingsOption())
    .addOption(dbOption())
    .addOption(temporalOption("hand the run to the workers of this Temporal server, and follow it"))
    .addOption(taskQueueOption())
    .option("--json", "print the whole result as JSON");

  command(
    "runs",
    "list runs, newest first",
    async () => (await import("./commands/runs.ts")).runs,
    "runs --status paused",
    "runs --search refund --json",
  )
    .addOption(new Option("--status <status>", "only runs in this state").choices(STATUSES))
    .option("--thread <name>", "only this thread's runs")
    .option("--conversation <name>", "only the requests of this conversation at the gateway")
    .option("--user <name>", "only the requests that a client of the gateway made for this user")
    .option("--search <text>", "only runs with this in their id, thread or input")
    .option("--limit <count>", "list at most this many", positiveInteger, 100)
    .addOption(dbOption())
    .option("--json", "print an array of runs");

  command(
    "show <run>",
    "show a run's timeline: calls, verdicts, timings and tokens",
    async () => (await import("./commands/show.ts")).show,
    "show RUN",
    "show RUN --json",
  )
    .addOption(dbOption())
    .option("--json", "print the run with its calls and events");

  command(
    "why <run> <call>",
    "show why a call was allowed or not: the version of the rules, what they read, and who approved",
    async ({ test }) =>
      test ? (await import("./commands/why-test.ts")).whyTest : (await import("./commands/why.ts")).why,
    "why RUN call_2",
    "why RUN call_2 --rules",
    "why RUN call_2 --json",
    "why RUN call_2 --test >> rules.test.yaml",
  )
    .option("--rules", "also print that version of the rules")
    .addOption(new Option("--test", "print the call as a rule test instead").conflicts(["rules", "json"]))
    .option("--file <file>", "for --test: the agent file, if it is not where the run started from")
    .addOption(dbOption())
    .option("--json", "print the evidence as JSON");

  command(
    "cancel <run>",
    "end an unfinished run, so that its thread can go on",
    async () => (await import("./commands/cancel.ts")).cancel,
    "cancel RUN",
  )
    .addOption(dbOption())
    .addOption(temporalOption("also end the run's workflow on this Temporal server"))
    .option("--json", "print the whole result as JSON");

  command(
    "prune",
    "delete old threads, but none with an unfinished run",
    async () => (await import("./commands/prune.ts")).prune,
    "prune --older-than 12h",
  )
    .option("--older-than <age>", "time since a thread's last event, in s, m, h, d or w", "30d")
    .addOption(dbOption())
    .option("--json", "print the number of runs deleted");

  command(
    "forget",
    "erase threads for good, with their sub-agents' runs; limits go on counting them",
    async () => (await import("./commands/forget.ts")).forget,
    "forget --thread ticket-1042",
    "forget --owner ada --owner bo",
  )
    .option("--thread <name>", "this thread; repeatable", repeated)
    .option("--owner <name>", "every thread in which this person has a run; repeatable", repeated)
    .addOption(dbOption())
    .option("--json", "print what was erased as JSON");

  command(
    "limits <file>",
    "show how much of each limit is used, or release a call's entry",
    async () => (await import("./commands/limits.ts")).limits,
    "limits agent.yaml",
    "limits agent.yaml --rule daily-refunds --per ada",
    "limits agent.yaml --release RUN.call_2",
  )
    .option("--rule <id>", "only this rule")
    .option("--per <value>", "only the count for this value of the rule's per")
    .option("--release <entry>", "stop counting a call that had no effect; repeatable", repeated)
    .option("--limit <count>", "list at most this many entries of each rule, the latest", positiveInteger, 100)
    .addOption(dbOption())
    .option("--json", "print the counts as JSON");

  const serve = command(
    "serve <files...>",
    "serve the gateway, the Run API, MCP and the inspector, until SIGTERM",
    async () => (await import("./commands/serve.ts")).serve,
    "serve agent.yaml",
    "serve support.yaml billing.yaml --watch",
    "serve agent.yaml --host 0.0.0.0 --operator-token ada:SECRET --caller-token shop:OTHER_SECRET",
  )
    .option("--port <number>", "the port; 0 takes any free one", port, 4800)
    .option("--host <address>", "where to listen; anything but loopback needs tokens", "127.0.0.1")
    .option("--url <url>", "where people reach the server, for links to its inbox (default: where it listens)")
    .option("--watch", "load the files again when they change, as SIGHUP does")
    .option("--max-runs <count>", "runs driven at once (default: 1000)", positiveInteger)
    .option("--max-body <bytes>", "the largest request body (default: 16777216)", positiveInteger)
    .addOption(modelOption())
    .addOption(dbOption())
    .addOption(temporalOption("hand the Run API's runs to the workers of this Temporal server"))
    .addOption(taskQueueOption());
  addAccessFlags(serve);

  command(
    "mcp <file>",
    "serve the file's tools under its rules to an MCP client, over stdio; needs no model",
    async () => (await import("./commands/mcp.ts")).mcp,
    "mcp agent.yaml",
    `mcp agent.yaml --db ~/.bylaw/runs.db --context '{"customer": 7}'`,
  )
    .addOption(contextOption())
    .option("--thread <name>", "keep the calls in this thread, across connections (default: a new one)")
    .addOption(dbOption());

  command(
    "worker <file>",
    "drive the runs that Temporal hands out, until SIGTERM",
    async () => (await import("./commands/worker.ts")).worker,
    "worker agent.yaml --db postgres://bylaw@db/runs --temporal temporal:7233",
  )
    .option("--temporal <address>", "the Temporal server (default: TEMPORAL_ADDRESS, else 127.0.0.1:7233)")
    .addOption(taskQueueOption())
    .option("--concurrency <count>", "runs driven at once (default: 100)", positiveInteger)
    .addOption(modelOption())
    .addOption(dbOption());

  return program;
}

const STATUSES = ["running", "paused", "done", "rejected", "limit", "aborted", "failed"];

const EXIT_CODES = `
Exit codes:
  0 done or clean, 1 any other ending or breaches found, 2 wrong usage or a faulty file,
  3 paused, 130 interrupted`;

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  bylaw ${line}`).join("\n")}`;
}

/** Commander's error, with a cure where one is known. It suggests far names too, such as "init" for "lint". */
function reworded(error: string): string {
  if (error.includes("too many arguments")) return `${error.trimEnd()} Put quotes around one that has spaces.\n`;
  return error.replace(
    /'(.*)'\n\(Did you mean (?:one of )?(.*)\?\)/,
    (_, name: string, names: string) => `'${name}'.${didYouMean(name, names.split(", "))}`,
  );
}
