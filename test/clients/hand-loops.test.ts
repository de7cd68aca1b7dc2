// The Python examples, unchanged, against `bylaw serve` with their own agent files and a model that misbehaves.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import type { LoopbackModel, Script } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { ACCEPT, call, reject, upstream } from "../gateway/support.ts";
import { decide } from "./gateway.ts";
import { PYTHON } from "./install.js";
import { openSandbox } from "./sandbox.ts";

/** Returns the server's URL. `env` points the file's model at a loopback server. */
async function bylawServe(file: string, env: Record<string, string>): Promise<string> {
  const cwd = mkdtempSync(join(tmpdir(), "bylaw-serve-"));
  const child = spawn(process.execPath, [resolve("dist/cli/main.js"), "serve", file, "--port", "0"], { cwd, env });
  const closed = once(child, "close");
  const stderr = text(child.stderr);
  onTestFinished(async () => {
    child.kill();
    await closed;
    rmSync(cwd, { recursive: true });
  });
  for await (const line of createInterface({ input: child.stdout })) return line.replace("Listening on ", "");
  throw new Error(await stderr);
}

async function example(script: string, provider: LoopbackModel, steps: Script) {
  const path = resolve("examples", script);
  const model = await upstream(provider, steps);
  const url = await bylawServe(resolve(path, "../agent.yaml"), model.env);
  const sandbox = await openSandbox(url);
  onTestFinished(sandbox.close);
  return {
    url,
    assertDone: model.assertDone,
    /** Returns the lines that the script prints. */
    async run(...args: string[]): Promise<string[]> {
      const printed = await sandbox.run(PYTHON, [path, ...args]);
      expect(sandbox.refused).toEqual([]);
      return printed.trimEnd().split("\n");
    },
  };
}

const calling = (...args: Parameters<typeof call>) => ({ calls: [call(...args)] });
const read = calling("get_home_temperature");
const switchOn = (appliance: string) => calling("control_appliance", { appliance, status: "on" });
const switchedOn = (appliance: string) => `call: control_appliance {'appliance': '${appliance}', 'status': 'on'}`;

test("payroll fetches everyone, and nobody else", async () => {
  const fetch = (id: number) => calling("get_employee_detail", { id });
  const payroll = await example("python-loops/payroll/main.py", "openai", [
    ...["Etwa 100.000.", calling("list_employee_ids")],
    ...[fetch(7), fetch(1)],
    ...["200.000.", fetch(2)],
    "225.000.",
  ]);

  expect(await payroll.run()).toEqual([
    "call: list_employee_ids {}",
    "call: get_employee_detail {'id': 1}",
    "call: get_employee_detail {'id': 2}",
    "225.000.",
  ]);
  payroll.assertDone();
});

test("home cools with both appliances when it is hot, with neither when it is not, and asks about the heater", async () => {
  const home = await example("python-loops/home/main.py", "openai", [
    ...[switchOn("fan"), read, switchOn("oven"), switchOn("air_conditioner"), "好了。", switchOn("fan"), "都打開了。"],
    ...[read, switchOn("air_conditioner"), switchOn("heater"), "不熱，都沒有開。"],
  ]);

  expect(await home.run()).toEqual([
    "call: get_home_temperature {}",
    switchedOn("air_conditioner"),
    switchedOn("fan"),
    "都打開了。",
    "on: ['air_conditioner', 'fan']",
  ]);

  const [mild] = await Promise.all([home.run("24"), decide(home.url, "heater-needs-approval", { deny: "No." })]);
  expect(mild).toEqual(["call: get_home_temperature {}", "不熱，都沒有開。", "on: []"]);
  home.assertDone();
});

test("text-tools counts the input, and then reverses it", async () => {
  const text = "こんにちは世界！";
  const textTools = await example("python-loops/text-tools/main.py", "anthropic:claude-sonnet-5-5", [
    ...["It has 9 characters.", calling("text_revert", { text }), calling("word_count", { text })],
    ...[calling("text_revert", { text: "世界" }), calling("text_revert", { text })],
    "Done.",
  ]);

  expect(await textTools.run()).toEqual(['{"character_count": 8, "reverted_text": "！界世はちにんこ"}']);
  textTools.assertDone();
});

test("code-files answers with the figure that it looked up", async () => {
  const count = (language: string) => calling("get_file_num", { language });
  const codeFiles = await example("python-loops/code-files/main.py", "qianfan-v1:ERNIE-Functions-8K", [
    ...["大约 100 个。", count("Java"), count("Go")],
    ...["有 35 个。", "有 32 个。"],
  ]);

  expect(await codeFiles.run()).toEqual(["call: get_file_num {'language': 'Go'}", "有 32 个。"]);
  codeFiles.assertDone();
});

test("constitution gets no Star Trek joke, as a first draft or as a revision", async () => {
  const starTrek = ["Kirk had three ears: a left, a right and a final front-ear.", reject("It is about Star Trek.")];
  const verdict = (acceptable: boolean, critique: string) => [JSON.stringify({ acceptable, critique }), ACCEPT];
  const first = "A Dalek walks into a bar.";
  const second = "A Dalek would walk into a bar, but there is a step.";
  const constitution = await example("python-loops/constitution/main.py", "openai", [
    ...[...starTrek, first, ACCEPT],
    // The critic's first reply is prose, where the graph asked for JSON.
    ...["I do not like it.", ...verdict(false, "That is no joke.")],
    ...[...starTrek, second, ACCEPT],
    ...verdict(true, ""),
  ]);

  expect(await constitution.run()).toEqual([
    `draft: ${first}`,
    "verdict: That is no joke.",
    `draft: ${second}`,
    "verdict: accepted",
    second,
  ]);
  constitution.assertDone();
});

test("python-client starts the air conditioner only when it is hot", async () => {
  const client = await example("python-client/home.py", "openai", [
    ...[read, switchOn("air_conditioner"), "It is on."],
    ...[read, switchOn("air_conditioner"), "It is not hot."],
  ]);

  const reading = "call: get_home_temperature {}";
  expect(await client.run("26")).toEqual([reading, expect.stringContaining("air_conditioner"), "It is on."]);
  expect(await client.run("24")).toEqual([reading, "It is not hot."]);
  client.assertDone();
});
