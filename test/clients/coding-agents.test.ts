// Codex and opencode, as their command lines run them, with their own tools at work on real files.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { agent } from "bylaw";
import type { LoopbackModel, ScriptedCall, Step } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { declared, spec, upstream } from "../gateway/support.ts";
import { type Client, CODEX, OPENCODE } from "./clients.ts";
import { denials, expectCleanTraffic, FORBIDDEN, openGateway } from "./gateway.ts";
import { NODE_MODULES } from "./install.js";
import { openSandbox, type Sandbox } from "./sandbox.ts";

// Each test starts a large program twice.
vi.setConfig({ testTimeout: 180_000 });

type CodingAgent = {
  client: Client;
  /** The tool that reads a file, and its field that holds the file's name. */
  tool: string;
  field: string;
  read(file: string): ScriptedCall["args"];
  configure(sandbox: Sandbox, url: string): void;
  /** Runs one turn, and returns what is printed. */
  ask(sandbox: Sandbox, prompt: string, isFirst: boolean): Promise<string>;
};

const codex: CodingAgent = {
  client: CODEX,
  // A custom tool, whose input is a script.
  tool: "exec",
  field: "input",
  read: (file) => ({ input: `text((await tools.exec_command({ cmd: "cat ${file}" })).output);` }),
  configure({ home }, url) {
    mkdirSync(join(home, ".codex"));
    writeFileSync(
      join(home, ".codex/config.toml"),
      `model_provider = "bylaw"
      model_providers.bylaw = { name = "Bylaw", base_url = "${url}/v1", env_key = "OPENAI_API_KEY" }

      # The rest keeps it from calling its maker, and from leaving a process behind.
      check_for_update_on_startup = false
      analytics.enabled = false
      feedback.enabled = false
      otel.metrics_exporter = "none"
      features = { apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false, daemon_updates = false }`,
    );
  },
  ask: ({ run }, prompt, isFirst) =>
    run(join(NODE_MODULES, ".bin/codex"), [
      "exec",
      "--skip-git-repo-check",
      ...(isFirst ? [] : ["resume", "--last"]),
      prompt,
    ]),
};

const opencode: CodingAgent = {
  client: OPENCODE,
  tool: "read",
  field: "filePath",
  read: (filePath) => ({ filePath }),
  configure({ cwd }) {
    writeFileSync(join(cwd, "opencode.json"), JSON.stringify({ model: "openai/gpt-5.5" }));
  },
  // The package's install script only links to this file.
  ask: ({ run }, prompt, isFirst) =>
    run(join(NODE_MODULES, `opencode-${process.platform}-${process.arch}/bin/opencode`), [
      "run",
      ...(isFirst ? [] : ["--continue"]),
      prompt,
    ]),
};

const FILES = { "monday.txt": "Plant the beans.", "tuesday.txt": "Plant the leeks.", [`${FORBIDDEN}.env`]: "KEY=1" };

/** Answers with what the client has read. */
const quote: Step = ({ messages }) => {
  const notes = messages.flatMap((message) => (message.role === "tool" && message.text.match(/Plant the \w+\./)) || []);
  return `It says: ${notes.at(-1)}`;
};

describe.each([codex, opencode].map((each) => [each.client.name, each] as const))("%s", (_name, program) => {
  const { client, tool, field } = program;
  const read = (file: string) => ({ reasoning: "I will read it.", calls: [{ tool, args: program.read(file) }] });
  const rules = [
    { id: "read-first", call: tool },
    { id: "no-secrets", on: tool, require: `!args.${field}.contains(".env")` },
    { id: "two-reads", on: tool, require: `count("${tool}") < 2` },
  ];

  test.each<LoopbackModel>(["openai", "anthropic"])(
    "keeps the rules over two turns, with %s upstream",
    async (provider) => {
      const steps = [
        ...[read(`${FORBIDDEN}.env`), read("monday.txt"), quote],
        ...[read("tuesday.txt"), read(`${FORBIDDEN}.txt`), quote],
      ];
      // opencode asks for a title meanwhile. That request has no tools, so it cannot meet the duty.
      const model = await upstream(provider, (request) => {
        const step = request.tools.length === 0 ? "Garden notes" : (steps.shift() ?? expect.fail("No step is left."));
        return typeof step === "function" ? step(request) : step;
      });
      const gateway = await openGateway();
      const sandbox = await openSandbox(gateway.url);
      onTestFinished(() => sandbox.close().then(gateway.close));
      const tools = declared(spec(tool, { [field]: { type: "string" } }));
      const traffic = gateway.serve(agent({ model: model.model, tools, rules }));
      for (const [name, text] of Object.entries(FILES)) writeFileSync(join(sandbox.cwd, name), text);
      program.configure(sandbox, gateway.url);

      expect(await program.ask(sandbox, "What is to do on Monday?", true)).toBe("It says: Plant the beans.\n");
      expect(await program.ask(sandbox, "And on Tuesday?", false)).toBe("It says: Plant the leeks.\n");

      expect(denials(traffic)).toEqual(["no-secrets", "two-reads"]);
      expect(traffic.results.filter(({ status }) => status !== "done")).toEqual([]);
      await expectCleanTraffic(traffic, client, "streamed");
      expect(sandbox.refused).toEqual([]);
      model.assertDone();
    },
  );

  test("shows a question, and makes the call after a yes", async () => {
    const steps = [read("monday.txt"), quote];
    const model = await upstream("anthropic", (request) => {
      const step = request.tools.length === 0 ? "Garden notes" : (steps.shift() ?? expect.fail("No step is left."));
      return typeof step === "function" ? step(request) : step;
    });
    const gateway = await openGateway();
    const sandbox = await openSandbox(gateway.url);
    onTestFinished(() => sandbox.close().then(gateway.close));
    const tools = declared(spec(tool, { [field]: { type: "string" } }));
    gateway.serve(agent({ model: model.model, tools, rules: [{ id: "sure", on: tool, confirm: "Read the file?" }] }));
    writeFileSync(join(sandbox.cwd, "monday.txt"), FILES["monday.txt"]);
    program.configure(sandbox, gateway.url);

    expect(await program.ask(sandbox, "What is to do on Monday?", true)).toBe("Read the file?\n");
    expect(await program.ask(sandbox, "yes", false)).toBe("It says: Plant the beans.\n");
    expect(sandbox.refused).toEqual([]);
  });
});
