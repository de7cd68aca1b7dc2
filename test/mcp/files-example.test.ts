import { cp, mkdtemp, readdir, readFile, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadAgent } from "bylaw/agent-file";
import { type ScriptedCall, scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { pathOf } from "./servers.ts";

/** The example, in a copy of the repository's layout so that its notes can be changed. */
async function example(calls: ScriptedCall[]) {
  const root = await mkdtemp(join(tmpdir(), "bylaw-files-"));
  const folder = join(root, "examples/files");
  await cp(pathOf("../../examples/files"), folder, { recursive: true });
  await cp(pathOf("../../package.json"), join(root, "package.json"));
  for (const name of ["node_modules", "dist"]) await symlink(pathOf(`../../${name}`), join(root, name));
  const model = scripted([...calls.map((call) => ({ calls: [call] })), "Done."]);
  const agent = await loadAgent(join(folder, "agent.yaml"), { model });
  onTestFinished(() => agent.close().then(() => rm(root, { recursive: true })));
  const notes = join(folder, "notes");
  return { agent, list: () => readdir(notes), read: (name: string) => readFile(join(notes, name), "utf8") };
}

test("no way of writing changes a file that has not been read in full", async () => {
  const path = "shopping.md";
  const { agent, read } = await example([
    { tool: "write_file", args: { path, content: "" } },
    { tool: "edit_file", args: { path, edits: [{ oldText: "lemons", newText: "" }] } },
    { tool: "create_file", args: { name: path, content: "" } },
    { tool: "read_text_file", args: { path, head: 1 } },
    { tool: "read_text_file", args: { path: "garden.md" } },
    { tool: "write_file", args: { path: `garden.md/../${path}`, content: "" } },
    { tool: "create_file", args: { name: "../outside.md", content: "" } },
  ]);
  const before = await read(path);
  const { calls } = await agent.run("Clear the list.");
  expect(calls.map((call) => call.outcome)).toEqual(["denied", "denied", "error", "denied", "ok", "denied", "invalid"]);
  expect(await read(path)).toBe(before);
});

test("files are made, and changed once read, and a move waits for approval", async () => {
  const { agent, read, list } = await example([
    { tool: "create_file", args: { name: "ideas.md", content: "A pond" } },
    { tool: "read_text_file", args: { path: "shopping.md" } },
    { tool: "write_file", args: { path: "shopping.md", content: "- rice\n" } },
    { tool: "edit_file", args: { path: "shopping.md", edits: [{ oldText: "rice", newText: "wild rice" }] } },
    { tool: "move_file", args: { source: "shopping.md", destination: "groceries.md" } },
  ]);
  const paused = await agent.run("Tidy up.");
  expect(paused).toMatchObject({ status: "paused", pending: [{ rule: "ask-before-moving" }] });
  expect(await list()).toEqual(["garden.md", "ideas.md", "shopping.md"]);

  await agent.resume(paused.id, { decisions: { [paused.calls.at(-1)?.id ?? ""]: { approve: true } } });
  expect(await read("groceries.md")).toBe("- wild rice\n");
});
