// Published servers, as npm installs them. Their tools are listed, and none is called.
import { execFile } from "node:child_process";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { agent } from "bylaw";
import { mcp } from "bylaw/mcp";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../agent-file/support.ts";
import { MAIN } from "../cli/support.ts";
import { serve as loopback } from "../testing/support.ts";
import { PROVIDERS } from "./support.ts";

const SERVERS = {
  "playwright-mcp": [],
  "notion-mcp-server": [],
  "mcp-server-everything": ["stdio"],
  "mcp-server-filesystem": ["."],
  "mcp-server-memory": [],
  "mcp-server-sequential-thinking": [],
};

test.each(Object.entries(SERVERS))(
  "check loads every tool of %s, and each provider accepts them",
  async (program, args) => {
    const server = { command: resolve("node_modules/.bin", program), args, env: { DO_NOT_TRACK: "1" } };
    const cwd = folderWith({ "agent.json": JSON.stringify({ model: "ollama:qwen3", tools: [{ mcp: server }] }) });
    const [tools, checked] = await Promise.all([
      mcp({ ...server, cwd }),
      promisify(execFile)(process.execPath, [MAIN, "check", join(cwd, "agent.json")]),
    ]);
    onTestFinished(() => Object.values(tools)[0].close());
    const names = Object.keys(tools);
    expect(checked).toEqual({
      stdout: expect.stringContaining(`has no faults (${names.length} tool`),
      stderr: expect.stringMatching(/^(note: .* no guard\..*\n)?$/),
    });

    for (const provider of PROVIDERS) {
      const api = await loopback(provider, [({ tools: offered }) => offered.map(({ name }) => name).join()]);
      const { text } = await agent({ model: api.model, tools }).run("Which tools have you?");
      api.assertDone();
      expect(text).toBe(names.join());
    }
  },
);
